"""Count the different stop words in a text. Without spaces, one may span several letters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import (
    UNSPACED,
    character_table,
    lower_of,
    mixed,
    next_character,
    script_of,
)
from corpus_assets.kernels.counting import SLOT, raise_to, slots_for, value_of
from corpus_assets.kernels.jit import kernel, outlined, unsigned
from corpus_assets.kernels.lexing import at
from corpus_assets.kernels.scripts import LATIN, SCRIPTS
from corpus_assets.text.cleaning.main_script import LETTERS_PER_WORD
from corpus_assets.util.arrays import Array, string_buffers

_BEGINS_ONE = 1  # the value for a stop word's prefix; greater values number the stop words


class StopWords(NamedTuple):
    """Hold stop words as a hash table, in which `is_by_script` keeps the scripts apart."""

    slots: Array
    size: int  # the length of `found_in` in `count_stop_words`
    is_by_script: bool
    has_any: Array  # by script

    @classmethod
    def of(cls, words: Sequence[str], is_by_script: bool) -> "StopWords":
        slots = np.zeros(slots_for(sum(map(len, words))), SLOT)
        has_any = np.full(len(SCRIPTS), not is_by_script)
        made = cls(slots, _BEGINS_ONE + 1 + len(words), is_by_script, has_any)
        _enter(made, character_table(), *string_buffers(pa.array(words, pa.string())))
        return made


@kernel
def _enter(stop_words: StopWords, table: Array, offsets: Array, text: Array) -> None:
    for row in range(len(offsets) - 1):
        position, end = at(offsets, row), at(offsets, row + 1)
        script = script_of(next_character(table, text, position)[0])
        key = mixed(script if stop_words.is_by_script else LATIN, 1)
        stop_words.has_any[script] = True
        while position < end:
            character, position = next_character(table, text, position)
            key = mixed(key, lower_of(character))
            if character & UNSPACED:
                raise_to(stop_words.slots, key, _BEGINS_ONE)
        raise_to(stop_words.slots, key, _BEGINS_ONE + 1 + row)


@outlined
def count_stop_words(
    stop_words: StopWords,
    least: float,
    characters: Array,
    words: Array,
    script: int,
    found_in: Array,
    text_number: int,
) -> float:
    """Count the different stop words up to `least`, which a script without a list always gets.

    `found_in` notes for each stop word the number of the last text that had it, from 1.
    """
    found, seed = 0, mixed(script if stop_words.is_by_script else LATIN, 1)
    for first in range(len(words) if stop_words.has_any[script] else 0):
        key, index, value = seed, first, _BEGINS_ONE
        while value and index < len(words) and found < least:
            word = words[unsigned(index)]
            for position in range(word.start, word.end):
                key = mixed(key, lower_of(at(characters, position)))
            value = value_of(stop_words.slots, key)
            if value > _BEGINS_ONE and found_in[value] != text_number:
                found_in[value], found = text_number, found + 1
            index = index + 1 if LETTERS_PER_WORD[script] > 1 else len(words)
        if found >= least:
            break
    return found if stop_words.has_any[script] else least
