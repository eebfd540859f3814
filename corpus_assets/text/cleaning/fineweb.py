"""Apply the rules on lines that FineWeb added to C4's and Gopher's (Penedo et al., 2024)."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import (
    TERMINAL,
    Texts,
    code_at,
    decode,
    is_a,
    room_for_longest,
)
from corpus_assets.kernels.counting import SLOT, slots_for
from corpus_assets.kernels.jit import inlined, kernel
from corpus_assets.kernels.lexing import NEWLINE
from corpus_assets.text.cleaning.gopher_words import WORD, split_words
from corpus_assets.text.cleaning.languages import is_english, is_latin
from corpus_assets.text.cleaning.main_script import (
    HAS_END_MARKS,
    LETTERS_PER_WORD,
    WEIGHT,
    main_script,
)
from corpus_assets.text.cleaning.options import FinewebOptions
from corpus_assets.text.cleaning.repetition import next_line, repeated_blocks
from corpus_assets.text.cleaning.sentences import count_words
from corpus_assets.text.cleaning.verdicts import KEPT, Verdicts, failed, limits_of, no_measures
from corpus_assets.util.arrays import Array, Record, allocate

_REASONS = (
    *("fineweb_min_end_mark_lines", "fineweb_max_short_lines"),
    *("fineweb_max_repeated_line_characters", "fineweb_max_line_breaks_per_word"),
)
_FEW_END_MARKS, _SHORT_LINES, _REPEATED_LINES, _LINE_BREAKS = range(len(_REASONS))


class _Room(NamedTuple):
    characters: Array
    words: Array
    slots: Array


class Fineweb(NamedTuple):
    """Hold the limits of FineWeb's rules, in the form that the kernel takes."""

    limits: Record
    is_english: bool
    is_latin: bool

    @classmethod
    def of(cls, options: FinewebOptions, language: str | None) -> "Fineweb":
        return cls(limits_of(options), is_english(language), is_latin(language))

    def judge(self, texts: pa.Array) -> Verdicts:
        """Say which texts are dropped, and by which limit. No text is rewritten."""
        given, words = Texts.of(texts), room_for_longest(texts, WORD)
        codes, measures = np.empty(len(texts), np.int8), no_measures(len(texts))
        room = _Room(given.room, words, allocate(slots_for(len(words)), SLOT))
        _apply(self, given, room, codes, measures)
        return Verdicts(codes, _REASONS, measures=measures)


@kernel
def _apply(rules: Fineweb, texts: Texts, room: _Room, codes: Array, measures: Array) -> None:
    for row in range(len(codes)):
        length = decode(texts, row)
        script = main_script(texts, row, length, rules.is_latin)
        codes[row] = _judge(rules, room, length, script, measures[row])


@inlined
def _judge(rules: Fineweb, room: _Room, length: int, script: int, measure: Record) -> int:
    limits, characters = rules.limits, room.characters
    position = lines = ended = short = breaks = 0
    while position < length:
        start, end, position = next_line(characters, position, length)
        breaks += position <= length and code_at(characters, position - 1) == NEWLINE
        if start < end:
            lines += 1
            ended += is_a(TERMINAL, characters, end - 1) or not HAS_END_MARKS[script]
            short += (end - start) * WEIGHT[script] <= limits.short_line_length
    if ended / max(lines, 1) < limits.min_end_mark_lines:
        return failed(_FEW_END_MARKS, measure, ended / max(lines, 1), limits.min_end_mark_lines)
    if short / lines > limits.max_short_lines:
        return failed(_SHORT_LINES, measure, short / lines, limits.max_short_lines)
    share = repeated_blocks(characters, length, lines, room.slots, False)[1]
    share = share * length / (length - breaks)
    if share > limits.max_repeated_line_characters:
        return failed(_REPEATED_LINES, measure, share, limits.max_repeated_line_characters)
    # `count_words` is quick and never exceeds `split_words`, so it settles most texts.
    if breaks <= limits.max_line_breaks_per_word * count_words(characters, 0, length, script):
        return KEPT
    words = split_words(characters, length, room.words, script, rules.is_english)
    per_word = breaks * LETTERS_PER_WORD[script] / words
    if per_word > limits.max_line_breaks_per_word:
        return failed(_LINE_BREAKS, measure, per_word, limits.max_line_breaks_per_word)
    return KEPT
