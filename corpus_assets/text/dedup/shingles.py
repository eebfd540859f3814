"""Hash words and their runs. A word is a run of letters and digits, in lower case.

In scripts without spaces, each ideograph or kana is a word, or a vowel sign ends a word (Thai).
"""

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    ENDS_WORD,
    STARTS_WORD,
    Texts,
    lower_of,
    mixed,
    next_character,
)
from corpus_assets.kernels.jit import choose, inlined, outlined, unsigned
from corpus_assets.kernels.lexing import append, at
from corpus_assets.util.arrays import Array


@outlined
def hash_words(texts: Texts, row: int) -> int:
    """Hash the words of one text into `texts.room`, and return their number."""
    position, end = at(texts.offsets, row), at(texts.offsets, row + 1)
    count = key = 0
    was_inside = False
    while position < end:
        character, position = next_character(texts.table, texts.text, position)
        if character & ENDS_WORD:
            if was_inside and character & STARTS_WORD:
                count, key = append(texts.room, count, key), 0
            count = append(texts.room, count, mixed(key, lower_of(character)))
            key, was_inside = 0, False
            continue
        is_inside = character & ALPHANUMERIC != 0
        texts.room[unsigned(count)] = key
        count += was_inside & (not is_inside)
        key, was_inside = choose(is_inside, mixed(key, lower_of(character)), 0), is_inside
    texts.room[unsigned(count)] = key
    return count + was_inside


@inlined
def shingle(words: Array, first: int, size: int) -> int:
    """Return the hash of the run of `size` words from `first` on."""
    key = 0
    for index in range(first, first + size):
        key = mixed(key, at(words, index))
    return key
