"""Identify languages with py3langid's model, run in a kernel.

py3langid's own Python loop would take most of the time of the whole cleaning chain. So would its
weights, which no CPU's cache holds. Most texts are therefore judged by a small table of bounds, and
only the doubtful texts by the weights. The verdicts are the same.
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
from corpus_assets.kernels.lexing import at
from corpus_assets.text.cleaning.languages import usual_code
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.util.arrays import Array, allocate, as_arrow, string_buffers
from corpus_assets.util.messages import unknown

_TEXTS_AT_ONCE = 4096
_SIDE_BY_SIDE = 16  # texts in the automaton, so that their waits for memory overlap
_GROUPS, _STEPS_PER_UNIT = 32, 256  # 32 bounds of 16 bits fill one cache line per feature
_ROUNDING = 4e-6  # the most that float32 can lose of a score, per feature and unit of weight
# The model tells these varieties from their language, and mC4 does not.
_VARIETIES = {"zh": ("wuu", "yue"), "ar": ("ary", "arz")}


class _Automaton(NamedTuple):
    """The model is naive Bayes on byte n-grams, which this automaton finds."""

    moves: Array  # by a state's row and a byte
    rows: Array  # by state
    features: Array  # by state; one past the last for none


class _Weights(NamedTuple):
    """Hold a column for each language, or for each group of languages."""

    by_feature: Array
    priors: Array


class _Room(NamedTuple):
    states: Array  # the state of each text that goes side by side, after each byte
    starts: Array
    lengths: Array
    counts: Array  # by feature
    seen: Array
    logarithms: Array  # log(1 + count), by count


@cache
def _load() -> tuple[_Automaton, _Weights, Array]:
    model = LanguageIdentifier.from_model_file(MODEL_FILE)
    features = np.array(model.tk_output, np.int32)
    features[features < 0] = len(model.nb_ptc)
    automaton = _Automaton(np.asarray(model.tk_nextmove), np.asarray(model.tk_row), features)
    weights = _Weights(model.nb_ptc.astype(np.float32), model.nb_pc)
    return automaton, weights, np.array(model.nb_classes)


def _scores(texts: pa.Array, sample_bytes: int, weights: _Weights) -> tuple[Array, Array]:
    """Weigh the middle of each text, where there is least boilerplate. Also count its features."""
    automaton, every, _ = _load()
    longest = min(sample_bytes, int(np.diff(string_buffers(texts)[0]).max(initial=0)))
    room = _Room(
        np.zeros((longest + 1, _SIDE_BY_SIDE), np.uint32),
        np.zeros(_SIDE_BY_SIDE, np.int64),
        np.zeros(_SIDE_BY_SIDE, np.int64),
        np.zeros(len(every.by_feature) + 1, np.int32),
        np.empty(longest + 1, np.int32),
        np.log1p(np.arange(longest + 1)).astype(np.float32),
    )
    scores, distinct = np.tile(weights.priors, (len(texts), 1)), np.empty(len(texts), np.int64)
    _weigh(automaton, weights.by_feature, *string_buffers(texts), room, scores, distinct)
    return scores, distinct


def _unshouted(texts: pa.Array) -> pa.Array:
    if not (is_shouted := pc.utf8_is_upper(texts)).true_count:
        return texts
    return pc.replace_with_mask(texts, is_shouted, pc.utf8_lower(texts.filter(is_shouted)))


def _temperatures(texts: pa.Array, sample_bytes: int) -> Array:
    """Return each text's softmax temperature: as in py3langid, the root of the sample's length."""
    return np.sqrt(np.clip(np.diff(string_buffers(texts)[0]), 1, sample_bytes).astype(np.float32))


def identify(texts: pa.Array, sample_bytes: int, code: str = "") -> tuple[Array, Array]:
    """Return each text's language code, or "" if nothing tells, and the probability of `code`."""
    return _identified(texts, sample_bytes, code)[:2]


def _identified(texts: pa.Array, sample_bytes: int, code: str) -> tuple[Array, Array, Array]:
    """Identify the texts, and also give the probability of each one's likeliest language."""
    (_, weights, names), texts = _load(), _unshouted(texts)
    scores, distinct = _scores(texts, sample_bytes, weights)
    behind = scores - scores.max(axis=1, keepdims=True)
    odds = np.exp(behind / _temperatures(texts, sample_bytes)[:, None])
    own = odds[:, np.isin(names, [code, *_VARIETIES.get(code, ())])].sum(axis=1)
    found, total = np.where(distinct > 0, names[scores.argmax(axis=1)], ""), odds.sum(axis=1)
    return found, own / total, 1 / total


@cache
def _bounds(code: str) -> _Weights:
    """Give each feature the most that it can add to a group of rivals' lead over one language.

    The rivals that are most like the language are each a group alone.
    """
    _, (weights, priors), names = _load()
    own = names.tolist().index(code)
    nearest = np.argsort(-(np.exp(weights[:, own]) @ weights))
    rivals = nearest[~np.isin(names[nearest], [code, *_VARIETIES.get(code, ())])]
    groups = np.arange(_GROUPS + 1)
    edges = groups + (len(rivals) - _GROUPS) * groups**2 // _GROUPS**2
    bounds = allocate(len(weights) * _GROUPS, np.int16).reshape(-1, _GROUPS)
    _fill_bounds(weights, own, rivals, edges, bounds)
    leads = np.maximum.reduceat(priors[rivals], edges[:-1]) - priors[own]
    return _Weights(bounds, _STEPS_PER_UNIT * leads)


class LanguageFilter:
    """Drop the documents that are not in one given language."""

    def __init__(self, code: str, options: CleanOptions) -> None:
        code = usual_code(code)
        if code not in (names := sorted(set(_load()[2].tolist()))):
            raise ConfigError(
                f"the language filter has an {unknown('language', code, names)} Set `language` to "
                "an ISO 639 code, or leave `language` out of `clean.steps`."
            )
        self._code, self._options, self._bounds = code, options, _bounds(code)

    def judge(self, texts: pa.Array) -> Verdicts:
        """Drop each text that is identified as another language or as none, or too unsurely."""
        is_kept, options = self._is_surely_kept(_unshouted(texts)), self._options
        doubtful, least = np.flatnonzero(~is_kept), options.min_language_score
        values, limits = np.full((2, len(texts)), np.nan)
        for start in range(0, len(doubtful), _TEXTS_AT_ONCE):
            rows = doubtful[start : start + _TEXTS_AT_ONCE]
            some = texts.take(as_arrow(rows))
            found, scores, best = _identified(some, options.language_sample_bytes, self._code)
            is_own = np.isin(found, [self._code, *_VARIETIES.get(self._code, ())])
            is_kept[rows] = is_own & (scores >= least)
            # A text that meets `min_language_score` still has to beat every other language.
            values[rows], limits[rows] = scores, np.where(scores < least, np.float64(least), best)
        return Verdicts.dropping(~is_kept, "language").measured(values, limits)

    def _is_surely_kept(self, texts: pa.Array) -> Array:
        sample_bytes, least = self._options.language_sample_bytes, self._options.min_language_score
        scores, distinct = _scores(texts, sample_bytes, self._bounds)
        lead = scores.max(axis=1) / _STEPS_PER_UNIT + 1 + _ROUNDING * sample_bytes * distinct
        odds = len(_load()[2]) * np.exp(np.minimum(lead, 0) / _temperatures(texts, sample_bytes))
        return np.asarray((distinct > 0) & (lead < 0) & (0.999 / (1 + odds) >= least))


@kernel
def _fill_bounds(weights: Array, own: int, rivals: Array, edges: Array, bounds: Array) -> None:
    for feature in range(len(weights)):
        row = weights[feature]
        for group in range(_GROUPS):
            most = row[unsigned(rivals[edges[group]])]
            for place in range(edges[group] + 1, edges[group + 1]):
                most = max(most, row[unsigned(rivals[unsigned(place)])])
            bounds[feature, group] = math.ceil(_STEPS_PER_UNIT * (most - row[own]))


@kernel
def _weigh(
    automaton: _Automaton,
    weights: Array,
    offsets: Array,
    text: Array,
    room: _Room,
    scores: Array,
    distinct: Array,
) -> None:
    for first in range(0, len(scores), _SIDE_BY_SIDE):
        lanes = min(_SIDE_BY_SIDE, len(scores) - first)
        for lane in range(lanes):
            start, end = at(offsets, first + lane), at(offsets, first + lane + 1)
            room.lengths[lane] = min(end - start, len(room.states) - 1)
            room.starts[lane] = start + (end - start - room.lengths[lane]) // 2
        _run_automaton(automaton, text, room, lanes)
        for lane in range(lanes):
            distinct[first + lane] = count = _count_features(automaton, room, lane)
            _add_weights(weights, room, count, scores[first + lane])


@inlined
def _run_automaton(automaton: _Automaton, text: Array, room: _Room, lanes: int) -> None:
    for step in range(len(room.states) - 1):
        before, after = room.states[step], room.states[step + 1]
        for lane in range(lanes):
            if step < room.lengths[lane]:
                byte = at(text, room.starts[lane] + step)
                after[lane] = at(automaton.moves, at(automaton.rows, before[lane]) << 8 | byte)


@inlined
def _count_features(automaton: _Automaton, room: _Room, lane: int) -> int:
    """Count a text's features, and list the distinct features in `seen`. Return their number."""
    distinct, none = 0, len(room.counts) - 1
    room.counts[none] = 1
    for step in range(1, room.lengths[lane] + 1):
        feature = unsigned(automaton.features[room.states[unsigned(step), unsigned(lane)]])
        room.seen[unsigned(distinct)] = feature
        distinct += room.counts[feature] == 0
        room.counts[feature] += 1
    return distinct


@inlined
def _add_weights(weights: Array, room: _Room, distinct: int, scores: Array) -> None:
    """Add the weights of the features in `seen`, and set their counts back to zero."""
    for index in range(distinct):
        feature = unsigned(room.seen[index])
        times, own = room.logarithms[unsigned(room.counts[feature])], weights[feature]
        room.counts[feature] = 0
        for column in range(len(scores)):
            scores[column] += times * np.float32(own[column])
