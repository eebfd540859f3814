"""Look for a few phrases anywhere in a text, whatever their case."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.characters import code_points, lower_case, lower_of
from corpus_assets.kernels.jit import outlined, unsigned
from corpus_assets.kernels.lexing import at
from corpus_assets.util.arrays import Array, offsets_of

# Phrases are compared only where the low bits of the last three characters fit a phrase's ending.
_BITS_EACH = 5
_LOW_BITS, _ENDINGS = (1 << _BITS_EACH) - 1, 1 << 3 * _BITS_EACH


class Phrases(NamedTuple):
    """Hold phrases in lower case, with a table of their endings for a quick search."""

    codes: Array
    offsets: Array
    is_ending: Array

    @classmethod
    def of(cls, phrases: Sequence[str]) -> "Phrases":
        """Prepare phrases for `has_phrase`. Each must have three characters or more."""
        codes = code_points(lower_case("".join(phrases)))
        offsets = offsets_of(np.array([len(phrase) for phrase in phrases], np.int32))
        is_ending = np.zeros(_ENDINGS, np.bool_)
        endings = (
            (codes[offsets[1:] - 1 - back] & _LOW_BITS) << _BITS_EACH * back for back in range(3)
        )
        is_ending[sum(endings)] = True
        return cls(codes, offsets, is_ending)


@outlined
def has_phrase(phrases: Phrases, characters: Array, start: int, end: int) -> bool:
    """Tell whether characters[start:end] holds one of the phrases."""
    ending = 0
    for position in range(start, end):
        ending = ending << _BITS_EACH | lower_of(at(characters, position)) & _LOW_BITS
        if phrases.is_ending[unsigned(ending & _ENDINGS - 1)] and ends_in_phrase(
            phrases, characters, start, position + 1
        ):
            return True
    return False


@outlined
def ends_in_phrase(phrases: Phrases, characters: Array, start: int, end: int) -> bool:
    for phrase in range(len(phrases.offsets) - 1):
        first, place, position = at(phrases.offsets, phrase), at(phrases.offsets, phrase + 1), end
        while place > first and position > start:
            if at(phrases.codes, place - 1) != lower_of(at(characters, position - 1)):
                break
            place, position = place - 1, position - 1
        if place == first:
            return True
    return False
