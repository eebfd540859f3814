"""Find where sentences end, and count the words of a line or a sentence."""

import numpy as np

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    CLOSER,
    LETTER,
    TERMINAL,
    UNSPACED,
    UPPER,
    WHITE,
    code_at,
    find_far,
    is_a,
    lower_of,
    skip_all,
    where_none,
)
from corpus_assets.kernels.jit import inlined, outlined, popcount
from corpus_assets.kernels.lexing import DOT, FIRST_NON_ASCII, SPACE, at
from corpus_assets.kernels.scripts import LATIN
from corpus_assets.kernels.vectors import WINDOW
from corpus_assets.text.cleaning.main_script import HAS_END_MARKS, LETTERS_PER_WORD
from corpus_assets.util.arrays import Array

_ABBREVIATIONS = """
mr mrs ms dr prof st mt jr sr gen gov rep rev sen inc ltd corp co bros vs
feb apr aug sep sept oct okt nov dec
dhr mevr mw drs ir ing bijv bv nr blz ca resp incl excl evt zgn
bzw vgl ggf mme mlle sra"""
_PACKED_ABBREVIATIONS = np.array([int.from_bytes(w.encode()) for w in _ABBREVIATIONS.split()])
_LONGEST_ABBREVIATION = max(map(len, _ABBREVIATIONS.split()))


@outlined
def sentence_end(characters: Array, start: int, end: int) -> int:
    """Return where the sentence from `start` ends: after its mark and closing quotes, or `end`."""
    position = start
    while position < end:
        mark = find_far(TERMINAL, characters, position, end)
        position = skip_all(TERMINAL | CLOSER, characters, mark, end)
        if position == end or is_a(UNSPACED, characters, mark):
            return position
        if is_a(WHITE, characters, position):
            if code_at(characters, mark) != DOT or _is_full_stop(characters, start, mark):
                return position
        elif mark > start and position == mark + 1 and _joins_sentences(characters, mark):
            return position
    return end


@inlined
def _joins_sentences(characters: Array, mark: int) -> bool:
    is_unspaced = is_a(UNSPACED, characters, mark - 1) and is_a(UNSPACED, characters, mark + 1)
    return is_unspaced or is_run_on(characters, mark)


@inlined
def is_run_on(characters: Array, mark: int) -> bool:
    """Tell whether a mark joins two sentences as in `ended.Next`, which web text often has."""
    is_after_small = at(characters, mark - 1) & (LETTER | UPPER) == LETTER
    return is_after_small and is_a(UPPER, characters, mark + 1)


@inlined
def _is_full_stop(characters: Array, start: int, dot: int) -> bool:
    return code_at(characters, dot + 1) != DOT and not is_abbreviation(characters, start, dot)


@outlined
def is_abbreviation(characters: Array, start: int, dot: int) -> bool:
    """Tell whether the dot follows one letter, as in `J.` and `e.g.`, or a listed word."""
    packed, first = 0, dot
    while first > start and is_a(ALPHANUMERIC, characters, first - 1):
        if dot - first == _LONGEST_ABBREVIATION:
            return False
        packed |= min(lower_of(at(characters, first - 1)), FIRST_NON_ASCII) << 8 * (dot - first)
        first -= 1
    if dot - first == 1:
        is_alone = first == start or not is_a(CLOSER, characters, first - 1)  # not as in `it's.`
        return is_alone and is_a(LETTER, characters, first) and not _is_last_word(characters, first)
    for index in range(len(_PACKED_ABBREVIATIONS)):
        if packed == _PACKED_ABBREVIATIONS[index]:
            return True
    return False


@inlined
def _is_last_word(characters: Array, letter: int) -> bool:
    """Tell whether one letter is a sentence's last word, as in the Dutch `Dank u. Tot ziens.`"""
    if is_a(UPPER, characters, letter) or letter == 0 or code_at(characters, letter - 1) != SPACE:
        return False
    return code_at(characters, letter + 2) == SPACE and is_a(UPPER, characters, letter + 3)


@outlined
def count_sentences(characters: Array, start: int, end: int, script: int) -> int:
    """Count the sentences in characters[start:end], an unfinished last one included."""
    if not HAS_END_MARKS[script]:  # in such a script, a space ends a sentence
        return count_words(characters, start, end, LATIN)
    count = 0
    while start < end:
        start = sentence_end(characters, start, end)
        count += 1
    return count


@outlined
def count_words(characters: Array, start: int, end: int, script: int) -> int:
    """Count the words between white space. In a script without spaces, go by the letters."""
    width, words, letters, was_inside = LETTERS_PER_WORD[script], 0, 0, 0
    for position in range(start, end, WINDOW):
        inside = where_none(_between_words(script), characters, position, end)
        words += popcount(inside & ~(inside << 1 | was_inside))
        was_inside = inside >> WINDOW - 1 & 1
    for position in range(start, end if width > 1 else start):
        letters += at(characters, position) & (UNSPACED | LETTER) == UNSPACED | LETTER
    return int(words + (letters + width - 1) // width)


@outlined
def has_word_over(limit: int, characters: Array, start: int, end: int, script: int) -> bool:
    """Tell whether a word is longer than `limit`, looking only where such a word would end."""
    while end - start > limit:
        gap = start + limit
        while gap >= start and not is_a(_between_words(script), characters, gap):
            gap -= 1
        if gap < start:
            return True
        start = gap + 1
    return False


@inlined
def _between_words(script: int) -> int:
    return WHITE | UNSPACED if LETTERS_PER_WORD[script] > 1 else WHITE
