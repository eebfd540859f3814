"""Apply the rules on the card of the cleaned Dutch mC4, which judge sentences and not lines."""

from typing import NamedTuple

import pyarrow as pa

from corpus_assets.kernels.characters import (
    CLOSER,
    LINE_BREAK,
    TERMINAL,
    WHITE,
    code_at,
    decode,
    encode,
    find_any,
    is_a,
    skip_all,
    trimmed,
)
from corpus_assets.kernels.jit import inlined, kernel
from corpus_assets.kernels.lexing import NEWLINE, OPEN_COMMENT, append, at
from corpus_assets.text.cleaning.main_script import main_script
from corpus_assets.text.cleaning.options import Mc4NlOptions
from corpus_assets.text.cleaning.phrases import Phrases, has_phrase
from corpus_assets.text.cleaning.sentences import count_words, has_word_over, sentence_end
from corpus_assets.text.cleaning.verdicts import (
    KEPT,
    Rewriting,
    Verdicts,
    failed,
    limits_of,
    rewritten,
)
from corpus_assets.util.arrays import Array, Record

_REASONS = ("mc4_nl_too_few_sentences", "mc4_nl_too_short", "mc4_nl_too_long")
_TOO_FEW_SENTENCES, _TOO_SHORT, _TOO_LONG = range(len(_REASONS))


class Mc4Nl(NamedTuple):
    """Hold the limits and phrases of the mc4_nl rules, in the form that the kernel takes."""

    limits: Record
    phrases: Phrases
    is_latin: bool

    @classmethod
    def of(cls, options: Mc4NlOptions, is_latin: bool = False) -> "Mc4Nl":
        return cls(limits_of(options), Phrases.of(options.sentence_phrases), is_latin)

    def judge(self, texts: pa.Array) -> Verdicts:
        """Remove the bad sentences of each text, and say which texts are dropped and why."""
        return rewritten(texts, _REASONS, lambda work: _apply(self, work))


@kernel
def _apply(rules: Mc4Nl, work: Rewriting) -> None:
    size = 0
    for row in range(len(work.codes)):
        characters, length = work.texts.room, decode(work.texts, row)
        script = main_script(work.texts, row, length, rules.is_latin)
        sentences, length = _keep_good_sentences(rules, characters, length, script)
        work.codes[row] = _judge(rules.limits, sentences, length, work.measures[row])
        size = encode(characters, length, work.out, size)
        work.out_offsets[row + 1] = size


@inlined
def _judge(limits: Record, sentences: int, length: int, measure: Record) -> int:
    if sentences < limits.min_sentences:
        return failed(_TOO_FEW_SENTENCES, measure, sentences, limits.min_sentences)
    if length < limits.min_characters:
        return failed(_TOO_SHORT, measure, length, limits.min_characters)
    if length > limits.max_characters:
        return failed(_TOO_LONG, measure, length, limits.max_characters)
    return KEPT


@inlined
def _keep_good_sentences(
    rules: Mc4Nl, characters: Array, length: int, script: int
) -> tuple[int, int]:
    """Move the good sentences to the front, line by line. Return their number and length."""
    line_end, size, sentences = -1, 0, 0
    while line_end + 1 < length:
        line_start = line_end + 1
        line_end, first = find_any(LINE_BREAK, characters, line_start, length), size
        start, last = trimmed(characters, line_start, line_end)
        while start < last:
            end = sentence_end(characters, start, last)
            following = skip_all(WHITE, characters, end, last)
            if _is_good(rules, characters, start, end, script):
                sentences += 1
                for position in range(start, following):
                    size = append(characters, size, at(characters, position))
            start = following
        if size > first:
            size = append(characters, trimmed(characters, first, size)[1], NEWLINE)
    return sentences, max(size - 1, 0)


@inlined
def _is_good(rules: Mc4Nl, characters: Array, start: int, end: int, script: int) -> bool:
    mark, has_bracket = end - 1, False
    while mark > start and is_a(CLOSER, characters, mark):
        mark -= 1
    for position in range(start, end):
        has_bracket |= code_at(characters, position) == OPEN_COMMENT
    return bool(
        count_words(characters, start, end, script) >= rules.limits.min_sentence_words
        and not has_word_over(int(rules.limits.max_word_length), characters, start, end, script)
        and is_a(TERMINAL, characters, mark)
        and not has_bracket
        and not has_phrase(rules.phrases, characters, start, end)
    )
