"""Split text into words as Gopher's rules count them.

The usual limits were tuned on English split by a treebank tokenizer, for which each punctuation
mark is a word. That drops ordinary articles in other languages, which split on white space here.
"""

import numpy as np

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    DIGIT,
    LETTER,
    UNSPACED,
    WHITE,
    code_at,
    find_any,
    is_a,
    mixed,
    skip_all,
)
from corpus_assets.kernels.jit import inlined, outlined, unsigned
from corpus_assets.kernels.lexing import COLON, COMMA, DOT, MINUS, SLASH, at
from corpus_assets.kernels.scripts import LATIN
from corpus_assets.text.cleaning.main_script import LETTERS_PER_WORD
from corpus_assets.text.cleaning.sentences import is_abbreviation, is_run_on
from corpus_assets.util.arrays import Array

# `classes` is the union of the classes of the word's characters.
WORD = np.dtype([("key", np.int64), ("classes", np.int64), ("start", np.int32), ("end", np.int32)])
_APOSTROPHE, _CURLY_APOSTROPHE, _AMPERSAND, _AT, _UNDERSCORE = map(ord, "'\u2019&@_")


@outlined
def split_words(characters: Array, length: int, words: Array, script: int, is_english: bool) -> int:
    """Split a text into `words` in the way that suits its script and language, and count them."""
    if script == LATIN and is_english:
        return _treebank_words(characters, length, words)
    return _spaced_words(characters, length, words, UNSPACED * (LETTERS_PER_WORD[script] > 1))


@outlined
def _spaced_words(characters: Array, length: int, words: Array, alone: int) -> int:
    """Split on white space, less the punctuation at the ends of words.

    Each letter of the classes in `alone` is a word by itself, and their punctuation is skipped.
    """
    count, start = 0, skip_all(WHITE, characters, 0, length)
    while start < length:
        end = last = max(find_any(WHITE | alone, characters, start, length), start + 1)
        if is_a(alone, characters, start) and not is_a(ALPHANUMERIC, characters, start):
            start = skip_all(WHITE, characters, end, length)
            continue
        first = find_any(ALPHANUMERIC, characters, start, end)
        while first < last and not is_a(ALPHANUMERIC, characters, last - 1):
            last -= 1
        word = words[unsigned(count)]
        word.key = word.classes = 0
        word.start, word.end = first if first < end else start, last
        for position in range(word.start, last):
            word.key = mixed(word.key, code_at(characters, position))
            word.classes |= at(characters, position)
        count, start = count + 1, skip_all(WHITE, characters, end, length)
    return count


@outlined
def _treebank_words(characters: Array, length: int, words: Array) -> int:
    """Split into `words` as a treebank tokenizer does, punctuation included, and count them."""
    count, start = 0, skip_all(WHITE, characters, 0, length)
    while start < length:
        key = classes = 0
        position = start
        while is_a(ALPHANUMERIC, characters, position):
            key = mixed(key, code_at(characters, position))
            classes |= at(characters, position)
            position += 1
        if not is_a(WHITE, characters, position):
            end = _word_end(characters, start, length)
            while position < end:
                key = mixed(key, code_at(characters, position))
                classes |= at(characters, position)
                position += 1
        word = words[unsigned(count)]
        word.key, word.classes, word.start, word.end = key, classes, start, position
        count, start = count + 1, skip_all(WHITE, characters, position, length)
    return count


@outlined
def _word_end(characters: Array, start: int, length: int) -> int:
    position, code = start + 1, code_at(characters, start)
    if not is_a(ALPHANUMERIC, characters, start) and not _starts_word(characters, start):
        while code in (DOT, MINUS, _UNDERSCORE) and code_at(characters, position) == code:
            position += 1
        return position
    while True:
        position = skip_all(ALPHANUMERIC, characters, position, length)
        code = code_at(characters, position)
        if code == COLON and code_at(characters, position + 1) == SLASH:  # a URL
            return find_any(WHITE, characters, position, length)
        if position == length or not is_a(ALPHANUMERIC, characters, position + 1):
            return position + (code == DOT and is_abbreviation(characters, start, position))
        if not _joins(characters, position):
            return position
        position += 1


@inlined
def _starts_word(characters: Array, position: int) -> bool:
    """Tell whether a mark starts a word, as in `@name` and `-5`, and the `'s` of `it's`."""
    code = code_at(characters, position)
    is_inside = position > 0 and is_a(ALPHANUMERIC, characters, position - 1)
    if code in (_APOSTROPHE, _CURLY_APOSTROPHE):
        return is_inside and is_a(LETTER, characters, position + 1)
    return code in (_AT, MINUS) and not is_inside and is_a(ALPHANUMERIC, characters, position + 1)


@inlined
def _joins(characters: Array, position: int) -> bool:
    """Tell whether a character between two letters or digits joins them into one word."""
    code = code_at(characters, position)
    if code == DOT:
        return not is_run_on(characters, position)
    if code in (COMMA, COLON, SLASH):
        return is_a(DIGIT, characters, position + 1)
    if code == MINUS:
        return is_a(LETTER, characters, position - 1) and is_a(DIGIT, characters, position + 1)
    return code in (_AMPERSAND, _AT, _UNDERSCORE)
