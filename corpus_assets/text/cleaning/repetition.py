"""Measure how much of a text repeats itself, in lines, paragraphs and runs of words."""

import numpy as np

from corpus_assets.kernels.characters import LINE_BREAK, code_at, find_far, mixed, trimmed
from corpus_assets.kernels.counting import count_once_more, emptied
from corpus_assets.kernels.jit import inlined, leading_zeros, outlined, unsigned
from corpus_assets.kernels.lexing import NEWLINE, RETURN
from corpus_assets.util.arrays import Array

GRAM = np.dtype([("key", np.int64), ("first", np.int64)])  # a run of words: hash and first word
TALLIES = 1 << 16


@inlined
def next_line(characters: Array, start: int, length: int) -> tuple[int, int, int]:
    """Return a line's start and end without white space, and where the next line starts."""
    end = find_far(LINE_BREAK, characters, start, length)
    is_pair = code_at(characters, end) == RETURN and code_at(characters, end + 1) == NEWLINE
    first, last = trimmed(characters, start, end)
    return first, last, end + 1 + is_pair


@outlined
def repeated_blocks(
    characters: Array, length: int, lines: int, slots: Array, by_paragraph: bool
) -> tuple[float, float]:
    """Return the share of lines or paragraphs seen before, and their share of the characters."""
    by_outline = _repeats(characters, length, lines, slots, by_paragraph, False)
    if by_outline[0] == 0:  # as in most texts, which then need not be hashed
        return by_outline
    return _repeats(characters, length, lines, slots, by_paragraph, True)


@outlined
def _repeats(
    characters: Array, length: int, lines: int, slots: Array, by_paragraph: bool, is_exact: bool
) -> tuple[float, float]:
    """Count repeats. Without `is_exact`, compare blocks only by first character and length."""
    mask, position = emptied(slots, lines), 0
    blocks = repeats = repeated_size = key = size = 0
    while position < length:
        start, end, position = next_line(characters, position, length)
        for place in range(start, end if is_exact else min(end, start + (size == 0))):
            key = mixed(key, code_at(characters, place))
        key += 0 if is_exact else end - start << 20
        size += end - start + (size > 0 and end > start)
        if size and (start == end or position >= length or not by_paragraph):
            blocks += 1
            if count_once_more(slots, mask, key) > 1:
                repeats, repeated_size = repeats + 1, repeated_size + size
            key = size = 0
    return repeats / max(blocks, 1), repeated_size / max(length, 1)


@outlined
def extend_grams(words: Array, count: int, grams: Array, held: int, size: int) -> int:
    """Extend the first `held` grams to runs of `size` words, and count the grams that fit."""
    while held and grams[unsigned(held - 1)].first + size > count:
        held -= 1
    for index in range(held):
        gram = grams[unsigned(index)]
        gram.key = mixed(gram.key + size, words[unsigned(gram.first + size - 1)].key)
    return held


@outlined
def without_most_singles(grams: Array, held: int, tallies: Array) -> int:
    """Drop grams that surely occur once, since no longer run that starts with them can repeat."""
    mask, kept = min(16 << 64 - leading_zeros(held), len(tallies)) - 1, 0
    for place in range(mask + 1):
        tallies[unsigned(place)] = 0
    for index in range(held):
        place = grams[unsigned(index)].key >> 20 & mask
        tallies[unsigned(place)] = min(tallies[unsigned(place)] + 1, 2)
    for index in range(held):
        gram, target = grams[unsigned(index)], grams[unsigned(kept)]
        target.key, target.first = gram.key, gram.first
        kept += tallies[unsigned(gram.key >> 20 & mask)] > 1
    return kept


@inlined
def _letters(words: Array, first: int, size: int) -> int:
    total = 0
    for index in range(first, first + size):
        total += words[unsigned(index)].end - words[unsigned(index)].start
    return total


@outlined
def top_gram_characters(
    words: Array, grams: Array, held: int, size: int, slots: Array, has_spaces: bool
) -> int:
    """Count the characters in all copies of the commonest run of words, or 0 if none repeats."""
    mask, most, commonest = emptied(slots, held), 1, 0
    for index in range(held):
        times = count_once_more(slots, mask, grams[unsigned(index)].key)
        if times > most:
            most, commonest = times, grams[unsigned(index)].first
    return most * (_letters(words, commonest, size) + has_spaces * (size - 1)) if most > 1 else 0


@outlined
def repeated_gram_characters(words: Array, grams: Array, held: int, size: int, slots: Array) -> int:
    """Count the characters in the runs of words that were seen before, taking no word twice."""
    mask, untaken, total = emptied(slots, held), 0, 0
    for index in range(held):
        gram = grams[unsigned(index)]
        if gram.first >= untaken and count_once_more(slots, mask, gram.key) > 1:
            total, untaken = total + _letters(words, gram.first, size), gram.first + size
    return total
