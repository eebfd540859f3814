"""Apply Gopher's rules on quality and repetition (Rae et al., 2021, appendix A)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    LETTER,
    character_table,
    code_at,
    code_points,
    decode,
    lower_case,
    lower_of,
    room_for_longest,
)
from corpus_assets.kernels.counting import SLOT, slots_for
from corpus_assets.kernels.jit import choose, inlined, kernel, outlined, unsigned
from corpus_assets.kernels.lexing import DOT, HASH, at
from corpus_assets.text.cleaning.gopher_words import WORD, spaced_words, treebank_words
from corpus_assets.text.cleaning.options import GopherOptions
from corpus_assets.text.cleaning.repetition import (
    extend_grams,
    next_line,
    repeated_blocks,
    repeated_gram_characters,
    top_gram_characters,
)
from corpus_assets.text.cleaning.verdicts import KEPT, Verdicts, limits_of
from corpus_assets.util.arrays import Array, Record, allocate, string_buffers

# A reason is the name of the limit that was passed.
_LIMITS = list(GopherOptions.model_fields)
_REASONS = [f"gopher_{name}" for name in _LIMITS]
_Codes = NamedTuple("_Codes", [(name, int) for name in _LIMITS])  # type: ignore[misc]
_DROPPED_BY: Record = _Codes(*range(len(_LIMITS)))
_LONGEST_TOP_GRAM, _LONGEST_GRAM = 4, 10
_ELLIPSIS = 0x2026
_BULLETS = code_points("-*\u2022\u2023\u2043\u25aa\u25cf\u25e6\u00b7")


class _Room(NamedTuple):
    characters: Array
    words: Array
    grams: Array
    slots: Array


class Gopher(NamedTuple):
    """Hold the limits and stop words of Gopher's rules, in the form that the kernel takes."""

    limits: Record
    gram_limits: Array  # from runs of two words up
    stop_words: Array  # a row of code points each, filled up with zeros
    splits_punctuation: bool

    @classmethod
    def of(
        cls, options: GopherOptions, stop_words: Sequence[str], language: str | None
    ) -> "Gopher":
        readable = np.zeros((len(stop_words), max(map(len, stop_words), default=0) + 1), np.int64)
        for row, word in zip(readable, stop_words, strict=True):
            row[: len(word)] = code_points(lower_case(word))
        grams = [float(getattr(options, name)) for name in _LIMITS[_DROPPED_BY.max_top_2_gram :]]
        return cls(limits_of(options), np.array(grams), readable, language in (None, "en"))

    def judge(self, texts: pa.Array) -> Verdicts:
        """Say which texts are dropped, and by which limit. No text is rewritten."""
        characters, codes = room_for_longest(texts), np.empty(len(texts), np.int8)
        words, grams = room_for_longest(texts, WORD), room_for_longest(texts)
        room = _Room(characters, words, grams, allocate(slots_for(len(words)), SLOT))
        _apply(self, character_table(), *string_buffers(texts), room, codes)
        return Verdicts(codes, _REASONS)


@kernel
def _apply(
    rules: Gopher, table: Array, offsets: Array, text: Array, room: _Room, codes: Array
) -> None:
    for row in range(len(codes)):
        length = decode(table, text, at(offsets, row), at(offsets, row + 1), room.characters)
        if rules.splits_punctuation:
            words = treebank_words(room.characters, length, room.words)
        else:
            words = spaced_words(room.characters, length, room.words)
        lines, code = _judge_lines(rules.limits, room.characters, length)
        of_words = _judge_words(rules, room, length, words)
        if of_words != KEPT:
            code = of_words
        if code == KEPT:
            code = _judge_blocks(rules.limits, room, length, lines)
        if code == KEPT:
            code = _judge_grams(rules, room, length, words)
        codes[row] = code


@outlined
def _judge_words(rules: Gopher, room: _Room, length: int, count: int) -> int:
    limits, words, letters, with_letter = rules.limits, 0, 0, 0
    for index in range(count):
        word = room.words[unsigned(index)]
        is_word = word.classes & ALPHANUMERIC != 0
        words, letters = words + is_word, letters + is_word * (word.end - word.start)
        with_letter += word.classes & LETTER != 0
    hashes, ellipses = _count_symbols(room.characters, length)
    if words < limits.min_words:
        return int(_DROPPED_BY.min_words)
    if words > limits.max_words:
        return int(_DROPPED_BY.max_words)
    if letters / words < limits.min_mean_word_length:
        return int(_DROPPED_BY.min_mean_word_length)
    if letters / words > limits.max_mean_word_length:
        return int(_DROPPED_BY.max_mean_word_length)
    if hashes / count > limits.max_hashes_per_word:
        return int(_DROPPED_BY.max_hashes_per_word)
    if ellipses / count > limits.max_ellipses_per_word:
        return int(_DROPPED_BY.max_ellipses_per_word)
    if with_letter / count < limits.min_words_with_letter:
        return int(_DROPPED_BY.min_words_with_letter)
    return KEPT if _has_stop_words(rules, room, count) else int(_DROPPED_BY.min_stop_words)


@inlined
def _count_symbols(characters: Array, length: int) -> tuple[int, int]:
    hashes = ellipses = dots = 0
    for position in range(length):
        code = code_at(characters, position)
        dots = choose(code == DOT, choose(dots == 3, 1, dots + 1), 0)
        hashes += code == HASH
        ellipses += (dots == 3) | (code == _ELLIPSIS)
    return hashes, ellipses


@inlined
def _has_stop_words(rules: Gopher, room: _Room, count: int) -> bool:
    """Tell whether the text has at least `min_stop_words` different stop words."""
    found = 0
    for stop_word in range(len(rules.stop_words)):
        for index in range(count if found < rules.limits.min_stop_words else 0):
            if _is_spelt(rules.stop_words[stop_word], room.characters, room.words[unsigned(index)]):
                found += 1
                break
    return bool(found >= rules.limits.min_stop_words)


@inlined
def _is_spelt(codes: Array, characters: Array, word: Record) -> bool:
    length = word.end - word.start
    if length >= len(codes) or at(codes, length):
        return False
    for index in range(length):
        if lower_of(at(characters, word.start + index)) != at(codes, index):
            return False
    return True


@outlined
def _judge_lines(limits: Record, characters: Array, length: int) -> tuple[int, int]:
    """Return the number of lines that are not blank, and the verdict on bullets and ellipses."""
    position = lines = bullets = ellipses = 0
    while position < length:
        start, end, position = next_line(characters, position, length)
        if start == end:
            continue
        lines += 1
        for index in range(len(_BULLETS)):
            bullets += code_at(characters, start) == _BULLETS[index]
        dots = 0
        while dots < min(3, end - start) and code_at(characters, end - 1 - dots) == DOT:
            dots += 1
        ellipses += dots == 3 or code_at(characters, end - 1) == _ELLIPSIS
    if bullets / lines > limits.max_bullet_lines:
        return lines, int(_DROPPED_BY.max_bullet_lines)
    if ellipses / lines > limits.max_ellipsis_lines:
        return lines, int(_DROPPED_BY.max_ellipsis_lines)
    return lines, KEPT


@outlined
def _judge_blocks(limits: Record, room: _Room, length: int, lines: int) -> int:
    by_count, by_size = repeated_blocks(room.characters, length, lines, room.slots, True)
    if by_count > limits.max_repeated_paragraphs:
        return int(_DROPPED_BY.max_repeated_paragraphs)
    if by_size > limits.max_repeated_paragraph_characters:
        return int(_DROPPED_BY.max_repeated_paragraph_characters)
    by_count, by_size = repeated_blocks(room.characters, length, lines, room.slots, False)
    if by_count > limits.max_repeated_lines:
        return int(_DROPPED_BY.max_repeated_lines)
    if by_size > limits.max_repeated_line_characters:
        return int(_DROPPED_BY.max_repeated_line_characters)
    return KEPT


@outlined
def _judge_grams(rules: Gopher, room: _Room, length: int, count: int) -> int:
    extend_grams(room.words, count, room.grams, 1)
    for size in range(2, _LONGEST_GRAM + 1):
        extend_grams(room.words, count, room.grams, size)
        if size <= _LONGEST_TOP_GRAM:
            repeated = top_gram_characters(room.words, count, room.grams, size, room.slots)
        else:
            repeated = repeated_gram_characters(room.words, count, room.grams, size, room.slots)
        if not repeated:  # so no longer run repeats either
            break
        if repeated / length > rules.gram_limits[size - 2]:
            return int(_DROPPED_BY.max_top_2_gram) + size - 2
    return KEPT
