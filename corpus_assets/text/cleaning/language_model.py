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
from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.util.arrays import Array, string_buffers
from corpus_assets.util.messages import unknown

_UNKNOWN = -1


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


def identify(texts: pa.Array, sample_bytes: int) -> Array:
    """Return each text's language code, or "" if nothing tells.

    The sample comes from the middle of the text, where there is least boilerplate.
    """
    model, names = _load()
    is_shouted = pc.utf8_is_upper(texts)
    texts = pc.replace_with_mask(texts, is_shouted, pc.utf8_lower(texts.filter(is_shouted)))
    counts, seen = np.zeros(len(model.weights), np.int32), np.empty(sample_bytes, np.int64)
    found = np.empty(len(texts), np.int64)
    _identify(model, *string_buffers(texts), counts, seen, model.priors.copy(), found)
    return np.where(found == _UNKNOWN, "", names[found])


class LanguageFilter:
    """Drop the documents that are not in one given language."""

    def __init__(self, code: str, sample_bytes: int) -> None:
        if code not in (names := sorted(set(_load()[1].tolist()))):
            raise ConfigError(
                f"the language filter has an {unknown('language', code, names)} Set `language` to "
                "an ISO 639 code, or check_language = false in the `clean` section."
            )
        self._code, self._sample_bytes = code, sample_bytes

    def judge(self, texts: pa.Array) -> Verdicts:
        """Drop each text that is identified as another language, or as none."""
        return Verdicts.dropping(identify(texts, self._sample_bytes) != self._code, "language")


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
        best = _likeliest(model, counts, seen, distinct, scores)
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
