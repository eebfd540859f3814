"""Identify languages with py3langid's model, run in a kernel.

Its own Python loop would take most of the time of the whole cleaning chain.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from corpus_assets.errors import ConfigError
from corpus_assets.kernels.jit import inlined, kernel, unsigned
from corpus_assets.kernels.lexing import append, at
from corpus_assets.text.cleaning.languages import usual_code
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.util.arrays import Array, string_buffers
from corpus_assets.util.messages import unknown

_UNKNOWN = -1
_TEXTS_AT_ONCE = 4096
# The model tells these apart, and mC4 does not.
_VARIETIES = {"zh": ("wuu", "yue"), "ar": ("ary", "arz")}


class _Model(NamedTuple):
    """The model is naive Bayes on byte n-grams, which an automaton finds."""

    moves: Array  # by a state's row and a byte
    rows: Array  # by state
    features: Array  # by state; negative for none
    weights: Array  # by feature and language
    priors: Array


@cache
def _load() -> tuple[_Model, Array]:
    model = LanguageIdentifier.from_model_file(MODEL_FILE)
    moves, rows, features = (
        np.asarray(table) for table in (model.tk_nextmove, model.tk_row, model.tk_output)
    )
    weights = model.nb_ptc.astype(np.float32)
    return _Model(moves, rows, features, weights, model.nb_pc), np.array(model.nb_classes)


def identify(texts: pa.Array, sample_bytes: int, code: str = "") -> tuple[Array, Array]:
    """Return each text's language code, or "" if nothing tells, and the probability of `code`.

    The sample comes from the middle of the text, where there is least boilerplate.
    """
    model, names = _load()
    is_shouted = pc.utf8_is_upper(texts)
    texts = pc.replace_with_mask(texts, is_shouted, pc.utf8_lower(texts.filter(is_shouted)))
    counts, seen = np.zeros(len(model.weights), np.int32), np.empty(sample_bytes, np.int64)
    found, scores = np.empty(len(texts), np.int64), np.empty((len(texts), len(names)), np.float32)
    _identify(model, *string_buffers(texts), counts, seen, scores, found)
    # As in py3langid, the sample's length sets the temperature.
    sizes = np.clip(np.diff(string_buffers(texts)[0]), 1, sample_bytes).astype(np.float32)
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / np.sqrt(sizes)[:, None])
    own = odds[:, np.isin(names, [code, *_VARIETIES.get(code, ())])].sum(axis=1)
    return np.where(found == _UNKNOWN, "", names[found]), own / odds.sum(axis=1)


class LanguageFilter:
    """Drop the documents that are not in one given language."""

    def __init__(self, code: str, options: CleanOptions) -> None:
        code = usual_code(code)
        if code not in (names := sorted(set(_load()[1].tolist()))):
            raise ConfigError(
                f"the language filter has an {unknown('language', code, names)} Set `language` to "
                "an ISO 639 code, or check_language = false in the `clean` section."
            )
        self._code, self._options = code, options

    def judge(self, texts: pa.Array) -> Verdicts:
        """Drop each text that is identified as another language or as none, or too unsurely."""
        is_kept, options = np.empty(len(texts), np.bool_), self._options
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = slice(start, start + _TEXTS_AT_ONCE)
            found, scores = identify(texts[some], options.language_sample_bytes, self._code)
            is_own = np.isin(found, [self._code, *_VARIETIES.get(self._code, ())])
            is_kept[some] = is_own & (scores >= options.min_language_score)
        return Verdicts.dropping(~is_kept, "language")


@kernel
def _identify(
    model: _Model,
    offsets: Array,
    text: Array,
    counts: Array,
    seen: Array,
    scores: Array,
    found: Array,
) -> None:
    for row in range(len(found)):
        start, end = at(offsets, row), at(offsets, row + 1)
        start += max(end - start - len(seen), 0) // 2
        state = distinct = 0
        for position in range(start, min(end, start + len(seen))):
            state = at(model.moves, at(model.rows, state) << 8 | at(text, position))
            feature = at(model.features, state)
            if feature >= 0:
                if not counts[feature]:
                    distinct = append(seen, distinct, feature)
                counts[feature] += 1
        best = _likeliest(model, counts, seen, distinct, scores[row])
        found[row] = best if distinct else _UNKNOWN


@inlined
def _likeliest(model: _Model, counts: Array, seen: Array, distinct: int, scores: Array) -> int:
    """Return the index of the likeliest language, and set the counts back to zero."""
    for language in range(len(scores)):
        scores[language] = model.priors[language]
    for index in range(distinct):
        feature = unsigned(seen[index])
        times, weights = np.float32(math.log1p(counts[feature])), model.weights[feature]
        counts[feature] = 0
        for language in range(len(scores)):
            scores[language] += times * weights[language]
    best = 0
    for language in range(len(scores)):
        if scores[language] > scores[best]:
            best = language
    return best
