"""Measure how much of a text repeats itself, in lines, paragraphs and runs of words."""

from corpus_assets.kernels.characters import LINE_BREAK, code_at, find_any, mixed, trimmed
from corpus_assets.kernels.counting import count_once_more, emptied
from corpus_assets.kernels.jit import inlined, outlined, unsigned
from corpus_assets.kernels.lexing import NEWLINE, RETURN, at
from corpus_assets.util.arrays import Array


@inlined
def next_line(characters: Array, start: int, length: int) -> tuple[int, int, int]:
    """Return a line's start and end without white space, and where the next line starts."""
    end = find_any(LINE_BREAK, characters, start, length)
    is_pair = code_at(characters, end) == RETURN and code_at(characters, end + 1) == NEWLINE
    first, last = trimmed(characters, start, end)
    return first, last, end + 1 + is_pair


@outlined
def repeated_blocks(
    characters: Array, length: int, lines: int, slots: Array, by_paragraph: bool
) -> tuple[float, float]:
    """Return the share of lines or paragraphs seen before, and their share of the characters."""
    mask, position = emptied(slots, lines), 0
    blocks = repeats = repeated_size = key = size = 0
    while position < length:
        start, end, position = next_line(characters, position, length)
        for place in range(start, end):
            key = mixed(key, code_at(characters, place))
        size += end - start + (size > 0 and end > start)
        if size and (start == end or position >= length or not by_paragraph):
            blocks += 1
            if count_once_more(slots, mask, key) > 1:
                repeats, repeated_size = repeats + 1, repeated_size + size
            key = size = 0
    return repeats / max(blocks, 1), repeated_size / max(length, 1)


@outlined
def extend_grams(words: Array, count: int, grams: Array, size: int) -> None:
    """Extend each key in `grams` by one word, so that it is the key of a run of `size` words."""
    for first in range(count - size + 1):
        before = at(grams, first) if size > 1 else 0
        grams[unsigned(first)] = mixed(mixed(before, size), words[unsigned(first + size - 1)].key)


@inlined
def _letters(words: Array, first: int, size: int) -> int:
    total = 0
    for index in range(first, first + size):
        total += words[unsigned(index)].end - words[unsigned(index)].start
    return total


@outlined
def top_gram_characters(
    words: Array, count: int, grams: Array, size: int, slots: Array, has_spaces: bool
) -> int:
    """Count the characters in all copies of the commonest run of words, or 0 if none repeats."""
    mask, most, commonest = emptied(slots, count), 1, 0
    for first in range(count - size + 1):
        times = count_once_more(slots, mask, at(grams, first))
        if times > most:
            most, commonest = times, first
    return most * (_letters(words, commonest, size) + has_spaces * (size - 1)) if most > 1 else 0


@outlined
def repeated_gram_characters(
    words: Array, count: int, grams: Array, size: int, slots: Array
) -> int:
    """Count the characters in the runs of words that were seen before, taking no word twice."""
    mask, first, total = emptied(slots, count), 0, 0
    while first <= count - size:
        if count_once_more(slots, mask, at(grams, first)) > 1:
            total += _letters(words, first, size)
            first += size
        else:
            first += 1
    return total
