"""Apply C4's rules (Raffel et al., 2020), in the order of its reference code."""

from typing import NamedTuple

import pyarrow as pa

from corpus_assets.kernels.characters import (
    CLOSER,
    DIGIT,
    LINE_BREAK,
    TERMINAL,
    code_at,
    code_points,
    decode,
    encode,
    find_code,
    find_far,
    is_a,
    skip_all,
    trimmed,
)
from corpus_assets.kernels.jit import inlined, kernel, outlined, unsigned
from corpus_assets.kernels.lexing import (
    CLOSE_TAG,
    DOT,
    NEWLINE,
    OPEN_COMMENT,
    OPEN_TAG,
    append,
)
from corpus_assets.kernels.scripts import LATIN
from corpus_assets.text.cleaning.main_script import HAS_END_MARKS, main_script
from corpus_assets.text.cleaning.options import C4Options
from corpus_assets.text.cleaning.phrases import Phrases, has_phrase
from corpus_assets.text.cleaning.sentences import count_sentences, count_words, has_word_over
from corpus_assets.text.cleaning.verdicts import (
    KEPT,
    Rewriting,
    Verdicts,
    failed,
    limits_of,
    rewritten,
)
from corpus_assets.util.arrays import Array, Record

_REASONS = ("c4_lorem_ipsum", "c4_curly_bracket", "c4_too_few_sentences")
_LOREM_IPSUM, _CURLY_BRACKET, _TOO_FEW_SENTENCES = range(len(_REASONS))
_EDIT, _CITATION_NEEDED = code_points("[edit]"), code_points("[citation needed]")
_DIRECTION_MARKS = 0x200E, 0x200F, 0x202C


class C4(NamedTuple):
    """Hold the limits and phrases of C4's rules, in the form that the kernel takes."""

    limits: Record
    end_marks: Array
    all_phrases: Phrases  # the phrases that drop a line, and "lorem ipsum", which drops the text
    lorem_ipsum: Phrases
    is_latin: bool
    has_own_marks: bool  # whether the user set `end_marks`, which then hold for every script

    @classmethod
    def of(cls, options: C4Options, is_latin: bool = False) -> "C4":
        lorem_ipsum = ["lorem ipsum"] if options.drop_lorem_ipsum else []
        phrases = Phrases.of([*options.line_phrases, *lorem_ipsum]), Phrases.of(lorem_ipsum)
        marks = code_points(options.end_marks)
        return cls(limits_of(options), marks, *phrases, is_latin, options.has_own_marks)

    def judge(self, texts: pa.Array) -> Verdicts:
        """Remove the bad lines of each text, and say which texts are dropped and why."""
        return rewritten(texts, _REASONS, lambda work: _apply(self, work))


@kernel
def _apply(rules: C4, work: Rewriting) -> None:
    size = 0
    for row in range(len(work.codes)):
        characters, length = work.texts.room, decode(work.texts, row)
        script = main_script(work.texts, row, length, rules.is_latin)
        work.codes[row], length = _keep_good_lines(
            rules, characters, length, script, work.measures[row]
        )
        size = encode(characters, length, work.out, size)
        work.out_offsets[row + 1] = size


@inlined
def _keep_good_lines(
    rules: C4, characters: Array, length: int, script: int, measure: Record
) -> tuple[int, int]:
    """Move the good lines to the front. Return the verdict and their length."""
    limits, line_end, size, sentences = rules.limits, -1, 0, 0
    while line_end + 1 < length:
        line_start = line_end + 1
        line_end = find_far(LINE_BREAK, characters, line_start, length)
        if count_words(characters, line_start, line_end, script) < max(limits.min_line_words, 1):
            continue
        if has_word_over(int(limits.max_word_length), characters, line_start, line_end, script):
            continue
        start, end = trimmed(characters, line_start, line_end)
        end, has_bracket = _move_line(characters, start, end, size, limits.strip_citations != 0)
        if not _ends_well(rules, characters, size, end, script):
            continue
        if has_phrase(rules.all_phrases, characters, size, end):
            if has_phrase(rules.lorem_ipsum, characters, size, end):
                return _LOREM_IPSUM, 0
            continue
        if has_bracket and limits.drop_curly_bracket:
            return _CURLY_BRACKET, 0
        if sentences < limits.min_sentences:
            sentences += count_sentences(characters, size, end, script)
        size = append(characters, end, NEWLINE)
    if sentences < limits.min_sentences:
        return failed(_TOO_FEW_SENTENCES, measure, sentences, limits.min_sentences), 0
    return KEPT, max(size - 1, 0)


@inlined
def _move_line(
    characters: Array, position: int, end: int, start: int, strips_citations: bool
) -> tuple[int, bool]:
    """Move a line to `start`. Return its new end, and whether it has a curly bracket."""
    size, has_bracket = start, find_code(OPEN_COMMENT, characters, position, end) < end
    while position < end:
        if strips_citations and code_at(characters, position) == OPEN_TAG:
            after = _citation_end(characters, position, end)
            if after > position:
                position = after if size > start else trimmed(characters, after, end)[0]
                continue
        run = find_code(OPEN_TAG, characters, position + 1, end) - position
        for index in range(run if size < position else 0):
            characters[unsigned(size + index)] = characters[unsigned(position + index)]
        size, position = size + run, position + run
    return trimmed(characters, start, size)[1], has_bracket


@outlined
def _citation_end(characters: Array, start: int, end: int) -> int:
    """Return the position after `[12]`, `[edit]` or `[citation needed]`, or else `start`."""
    after = skip_all(DIGIT, characters, start + 1, end)
    if after < end and code_at(characters, after) == CLOSE_TAG:
        return after + 1
    return max(_after(_EDIT, characters, start), _after(_CITATION_NEEDED, characters, start))


@inlined
def _after(codes: Array, characters: Array, start: int) -> int:
    for index in range(len(codes)):
        if code_at(characters, start + index) != codes[index]:
            return start
    return start + len(codes)


@inlined
def _ends_well(rules: C4, characters: Array, start: int, end: int, script: int) -> bool:
    marks, is_marked = rules.end_marks, False
    if end == start:
        return False
    if script != LATIN and not rules.has_own_marks:
        while end - 1 > start and code_at(characters, end - 1) in _DIRECTION_MARKS:
            end -= 1
        mark = end - 1
        while mark > start and is_a(CLOSER, characters, mark):
            mark -= 1
        is_marked = is_a(TERMINAL, characters, mark) or not HAS_END_MARKS[script]
    last = code_at(characters, end - 1)
    for index in range(len(marks)):
        is_marked |= last == marks[index]
    is_ellipsis = (
        end - start >= 3
        and last == code_at(characters, end - 2) == code_at(characters, end - 3) == DOT
    )
    return len(marks) == 0 or (is_marked and not is_ellipsis)
