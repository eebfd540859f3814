"""Hash words and their runs. A word is a run of letters and digits, in lower case.

Without spaces, each ideograph or kana is a word, and in Thai and its like a vowel sign ends one.
"""

from typing import NamedTuple

import pyarrow as pa

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    ENDS_WORD,
    STARTS_WORD,
    character_table,
    lower_of,
    mixed,
    next_character,
    room_for_longest,
)
from corpus_assets.kernels.jit import choose, inlined, outlined, unsigned
from corpus_assets.kernels.lexing import append, at
from corpus_assets.util.arrays import Array, string_buffers


class Texts(NamedTuple):
    """Hold a batch of texts as arrays for a kernel, with room for one text's word hashes."""

    table: Array
    offsets: Array
    text: Array
    words: Array  # room for those of any one text

    @classmethod
    def of(cls, texts: pa.Array) -> "Texts":
        return cls(character_table(), *string_buffers(texts), room_for_longest(texts))


@outlined
def hash_words(texts: Texts, row: int) -> int:
    """Hash the words of one text into `texts.words`, and return their number."""
    position, end = at(texts.offsets, row), at(texts.offsets, row + 1)
    count = key = 0
    was_inside = False
    while position < end:
        character, position = next_character(texts.table, texts.text, position)
        if character & ENDS_WORD:
            if was_inside and character & STARTS_WORD:
                count, key = append(texts.words, count, key), 0
            count = append(texts.words, count, mixed(key, lower_of(character)))
            key, was_inside = 0, False
            continue
        is_inside = character & ALPHANUMERIC != 0
        texts.words[unsigned(count)] = key
        count += was_inside & (not is_inside)
        key, was_inside = choose(is_inside, mixed(key, lower_of(character)), 0), is_inside
    texts.words[unsigned(count)] = key
    return count + was_inside


@inlined
def shingle(words: Array, first: int, size: int) -> int:
    """Return the hash of the run of `size` words from `first` on."""
    key = 0
    for index in range(first, first + size):
        key = mixed(key, at(words, index))
    return key
