"""Find listed words and phrases, matched whole and whatever their case.

A text is read in units: a word, a run of white space, or any other character. In scripts without
spaces each character is a unit, so that a listed word is found inside others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    UNSPACED,
    WHITE,
    Texts,
    decode,
    is_a,
    lower_of,
    mixed,
    skip_all,
)
from corpus_assets.kernels.counting import SLOT, raise_to, slots_for, value_of
from corpus_assets.kernels.jit import inlined, kernel
from corpus_assets.kernels.lexing import SPACE, at
from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.util.arrays import Array

_BEGINS_ONE, _IS_LISTED = 1, 2  # a slot's value: the start of an entry, or a whole entry


class BadWords(NamedTuple):
    """Drop the documents that hold a listed word or phrase."""

    slots: Array  # by the hash of each entry's first units

    @classmethod
    def of(cls, entries: Sequence[str]) -> "BadWords":
        slots = np.zeros(slots_for(sum(map(len, entries))), SLOT)
        _enter(slots, Texts.of(pa.array(entries, pa.string())))
        return cls(slots)

    def judge(self, texts: pa.Array) -> Verdicts:
        """Drop each text that holds an entry of the list."""
        found = np.zeros(len(texts), np.bool_)
        _search(self.slots, Texts.of(texts), found)
        return Verdicts.dropping(found, "bad_word")


@inlined
def _is_in_word(characters: Array, position: int) -> bool:
    return is_a(ALPHANUMERIC, characters, position) and not is_a(UNSPACED, characters, position)


@inlined
def _with_unit(key: int, characters: Array, position: int, length: int) -> tuple[int, int]:
    """Add one unit of the text to a hash. Return the hash and the position after that unit."""
    if is_a(WHITE, characters, position):
        return mixed(key, SPACE), skip_all(WHITE, characters, position, length)
    if not _is_in_word(characters, position):
        return mixed(key, lower_of(at(characters, position))), position + 1
    while _is_in_word(characters, position):
        key = mixed(key, lower_of(at(characters, position)))
        position += 1
    return key, position


@kernel
def _enter(slots: Array, texts: Texts) -> None:
    for row in range(len(texts.offsets) - 1):
        characters, length = texts.room, decode(texts, row)
        key = position = 0
        while position < length:
            key, position = _with_unit(key, characters, position, length)
            raise_to(slots, key, _BEGINS_ONE if position < length else _IS_LISTED)


@kernel
def _search(slots: Array, texts: Texts, found: Array) -> None:
    for row in range(len(found)):
        characters, length = texts.room, decode(texts, row)
        start = 0
        while start < length and not found[row]:
            key, start = _with_unit(0, characters, start, length)
            position = start
            while value_of(slots, key) == _BEGINS_ONE and position < length:
                key, position = _with_unit(key, characters, position, length)
            found[row] = value_of(slots, key) == _IS_LISTED
            start = skip_all(WHITE, characters, start, length)
