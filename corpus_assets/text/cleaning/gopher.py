"""Apply Gopher's rules on quality and repetition (Rae et al., 2021, appendix A)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import (
    ALPHANUMERIC,
    LETTER,
    Texts,
    code_at,
    code_points,
    decode,
    find_code,
    mixed,
    room_for_longest,
    where_code,
)
from corpus_assets.kernels.counting import SLOT, slots_for
from corpus_assets.kernels.jit import inlined, kernel, outlined, popcount, unsigned
from corpus_assets.kernels.lexing import DOT, HASH
from corpus_assets.kernels.vectors import WINDOW
from corpus_assets.text.cleaning.gopher_words import WORD, split_words
from corpus_assets.text.cleaning.languages import is_english, is_latin
from corpus_assets.text.cleaning.main_script import IS_ALPHABET, LETTERS_PER_WORD, main_script
from corpus_assets.text.cleaning.options import GopherOptions
from corpus_assets.text.cleaning.repetition import (
    GRAM,
    TALLIES,
    extend_grams,
    next_line,
    repeated_blocks,
    repeated_gram_characters,
    top_gram_characters,
    without_most_singles,
)
from corpus_assets.text.cleaning.stop_word_search import StopWords, count_stop_words
from corpus_assets.text.cleaning.verdicts import KEPT, Verdicts, failed, limits_of, no_measures
from corpus_assets.util.arrays import Array, Record, allocate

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
    tallies: Array
    slots: Array
    found_in: Array


class Gopher(NamedTuple):
    """Hold the limits and stop words of Gopher's rules, in the form that the kernel takes."""

    limits: Record
    gram_limits: Array  # the limit for each length of run, from two words up
    stop_words: StopWords
    is_english: bool
    is_latin: bool

    @classmethod
    def of(
        cls,
        options: GopherOptions,
        stop_words: Sequence[str],
        language: str | None,
        is_by_script: bool = False,
    ) -> "Gopher":
        listed = StopWords.of(stop_words, is_by_script)
        grams = [float(getattr(options, name)) for name in _LIMITS[_DROPPED_BY.max_top_2_gram :]]
        return cls(
            limits_of(options), np.array(grams), listed, is_english(language), is_latin(language)
        )

    def judge(self, texts: pa.Array) -> Verdicts:
        """Say which texts are dropped, and by which limit. No text is rewritten."""
        given, codes = Texts.of(texts), np.empty(len(texts), np.int8)
        words, grams = room_for_longest(texts, WORD), room_for_longest(texts, GRAM)
        slots = allocate(slots_for(len(words)), SLOT)
        tallies, found_in = np.empty(TALLIES, np.int8), np.zeros(self.stop_words.size, np.int64)
        room = _Room(given.room, words, grams, tallies, slots, found_in)
        measures = no_measures(len(texts))
        _apply(self, given, room, codes, measures)
        return Verdicts(codes, _REASONS, measures=measures)


@kernel
def _apply(rules: Gopher, texts: Texts, room: _Room, codes: Array, measures: Array) -> None:
    for row in range(len(codes)):
        length, measure = decode(texts, row), measures[row]
        script = main_script(texts, row, length, rules.is_latin)
        words = split_words(room.characters, length, room.words, script, rules.is_english)
        lines, code = _judge_lines(rules.limits, room.characters, length, measure)
        of_words = _judge_words(rules.limits, room, length, words, script, measure)
        if of_words != KEPT:
            code = of_words
        else:
            least, listed = rules.limits.min_stop_words, rules.stop_words
            found = count_stop_words(
                listed, least, room.characters, room.words[:words], script, room.found_in, row + 1
            )
            if found < least:
                code = failed(_DROPPED_BY.min_stop_words, measure, found, least)
        if code == KEPT:
            code = _judge_blocks(rules.limits, room, length, lines, measure)
        if code == KEPT:
            code = _judge_grams(rules, room, length, words, LETTERS_PER_WORD[script], measure)
        codes[row] = code


@outlined
def _judge_words(
    limits: Record, room: _Room, length: int, count: int, script: int, measure: Record
) -> int:
    width, words, letters, with_letter = LETTERS_PER_WORD[script], 0, 0, 0
    for index in range(count):
        word = room.words[unsigned(index)]
        is_word = word.classes & ALPHANUMERIC != 0
        words, letters = words + is_word, letters + is_word * (word.end - word.start)
        with_letter += word.classes & LETTER != 0
    hashes, ellipses = _count_symbols(room.characters, length)
    mean_length, hashed, elided = letters / words, width * hashes / count, width * ellipses / count
    if words < width * limits.min_words:
        return failed(_DROPPED_BY.min_words, measure, words / width, limits.min_words)
    if words > width * limits.max_words:
        return failed(_DROPPED_BY.max_words, measure, words / width, limits.max_words)
    if IS_ALPHABET[script] and mean_length < limits.min_mean_word_length:
        return failed(
            _DROPPED_BY.min_mean_word_length, measure, mean_length, limits.min_mean_word_length
        )
    if IS_ALPHABET[script] and mean_length > limits.max_mean_word_length:
        return failed(
            _DROPPED_BY.max_mean_word_length, measure, mean_length, limits.max_mean_word_length
        )
    if hashed > limits.max_hashes_per_word:
        return failed(_DROPPED_BY.max_hashes_per_word, measure, hashed, limits.max_hashes_per_word)
    if elided > limits.max_ellipses_per_word:
        return failed(
            _DROPPED_BY.max_ellipses_per_word, measure, elided, limits.max_ellipses_per_word
        )
    if with_letter / count < limits.min_words_with_letter:
        return failed(
            _DROPPED_BY.min_words_with_letter,
            measure,
            with_letter / count,
            limits.min_words_with_letter,
        )
    return KEPT


@inlined
def _count_symbols(characters: Array, length: int) -> tuple[int, int]:
    hashes = ellipses = 0
    for position in range(0, length, WINDOW):
        hashes += popcount(where_code(HASH, characters, position, length))
        ellipses += popcount(where_code(_ELLIPSIS, characters, position, length))
    position = find_code(DOT, characters, 0, length)
    while position < length:
        first = position
        while code_at(characters, position) == DOT:
            position += 1
        ellipses += (position - first) // 3
        position = find_code(DOT, characters, position, length)
    return hashes, ellipses


@outlined
def _judge_lines(
    limits: Record, characters: Array, length: int, measure: Record
) -> tuple[int, int]:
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
        return lines, failed(
            _DROPPED_BY.max_bullet_lines, measure, bullets / lines, limits.max_bullet_lines
        )
    if ellipses / lines > limits.max_ellipsis_lines:
        return lines, failed(
            _DROPPED_BY.max_ellipsis_lines, measure, ellipses / lines, limits.max_ellipsis_lines
        )
    return lines, KEPT


@outlined
def _judge_blocks(limits: Record, room: _Room, length: int, lines: int, measure: Record) -> int:
    by_count, by_size = repeated_blocks(room.characters, length, lines, room.slots, True)
    if by_count > limits.max_repeated_paragraphs:
        return failed(
            _DROPPED_BY.max_repeated_paragraphs, measure, by_count, limits.max_repeated_paragraphs
        )
    if by_size > limits.max_repeated_paragraph_characters:
        return failed(
            _DROPPED_BY.max_repeated_paragraph_characters,
            measure,
            by_size,
            limits.max_repeated_paragraph_characters,
        )
    by_count, by_size = repeated_blocks(room.characters, length, lines, room.slots, False)
    if by_count > limits.max_repeated_lines:
        return failed(_DROPPED_BY.max_repeated_lines, measure, by_count, limits.max_repeated_lines)
    if by_size > limits.max_repeated_line_characters:
        return failed(
            _DROPPED_BY.max_repeated_line_characters,
            measure,
            by_size,
            limits.max_repeated_line_characters,
        )
    return KEPT


@outlined
def _judge_grams(
    rules: Gopher, room: _Room, length: int, count: int, width: int, measure: Record
) -> int:
    """Judge the runs of two to ten words. Without spaces, `width` letters make a word."""
    words, grams, held, extended = room.words, room.grams, count, 1
    for first in range(count):
        grams[unsigned(first)].key = mixed(1, words[unsigned(first)].key)
        grams[unsigned(first)].first = first
    for size in range(2, _LONGEST_GRAM + 1):
        while extended < size * width:
            extended += 1
            held = extend_grams(words, count, grams, held, extended)
        held = without_most_singles(grams, held, room.tallies)
        if size <= _LONGEST_TOP_GRAM:
            repeated = top_gram_characters(words, grams, held, extended, room.slots, width == 1)
        else:
            repeated = repeated_gram_characters(words, grams, held, extended, room.slots)
        if not repeated:  # so no longer run repeats either
            break
        if repeated / length > rules.gram_limits[size - 2]:
            code = _DROPPED_BY.max_top_2_gram + size - 2
            return failed(code, measure, repeated / length, rules.gram_limits[size - 2])
    return KEPT
