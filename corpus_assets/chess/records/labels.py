"""Hold what a file says of some positions, and read that from the fields of records."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.scan import NULL_8, NULL_16, NULL_32, Refusal
from corpus_assets.chess.records.blocks import Block
from corpus_assets.chess.records.layouts import named
from corpus_assets.chess.records.options import PositionFields
from corpus_assets.errors import DataError
from corpus_assets.util.arrays import Array, is_present, numbers_of, texts_of
from corpus_assets.util.messages import listed

_LICHESS_FIELDS = {"fen", "line", "cp", "mate", "depth"}  # of its evaluations, as flat records
_NULLS = texts_of(["", "-", "?", "*", "na", "n/a", "nan", "null", "none", "(none)", "\\n"])
_NUMBER = r"^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$"
_MATE = r"^(?P<before>[-+]?)(?:#|m|mate ?)(?P<after>[-+]?)(?P<moves>\d{1,4})$"
_WHITES_RESULTS = {"1-0": 1, "0-1": -1, "1/2-1/2": 0, "½-½": 0, "0.5-0.5": 0, "1/2": 0}


class Labels(NamedTuple):
    """Hold a value for each record, with null markers. A refused record's are of no account."""

    fens: pa.Array
    moves: pa.Array
    cp: Array
    mate: Array
    result: Array
    depth: Array
    scores_are_whites: Array  # and not the mover's
    results_are_whites: Array
    tags: pa.Array

    @classmethod
    def of(cls, fens: pa.Array) -> "Labels":
        """Make the labels of positions of which nothing is known yet."""
        count = len(fens)
        kinds = (NULL_32, np.int32), (NULL_16, np.int16), (NULL_8, np.int8), (NULL_16, np.int16)
        cp, mate, result, depth = (np.full(count, null, kind) for null, kind in kinds)
        whose = np.ones(count, np.bool_), np.ones(count, np.bool_)
        moves, tags = pa.nulls(count, pa.string()), pa.repeat(texts_of(["{}"])[0], count)
        return cls(fens, moves, cp, mate, result, depth, whose[0], whose[1], tags)


def deepest(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Flatten one of Lichess's evaluations to the first line of its deepest search."""
    if not isinstance(record.get("evals"), list) or "fen" not in record:
        return record
    search: Mapping[str, Any] = max(record["evals"], key=lambda own: own["depth"], default={})
    best = (search.get("pvs") or [{}])[0]
    scores = {key: best.get(key) for key in ("line", "cp", "mate")}
    return {"fen": record["fen"], "depth": search.get("depth"), **scores}


def labels_of(options: PositionFields, block: Block) -> Labels:
    """Read the fields that the options name. Any others are kept in `tags`."""
    fields, keys = dict(block.fields), ("fen_field", "move_field", "score_field", "result_field")

    def taken(key: str, default: str | None = None) -> pa.Array:
        if (name := named(fields, wanted := getattr(options, key) or default)) is not None:
            return fields.pop(name)
        problem = f"its records have no {wanted!r}, only {listed(block.fields):.300}. Set `{key}`."
        if wanted and block.has_header:
            raise DataError(problem)
        if wanted and block.fields and key != "fen_field":
            block.doubts[key] = 1, f"from here on, some of {problem}"
        return pa.nulls(block.size, pa.string())

    is_lichess = fields.keys() >= _LICHESS_FIELDS and not any(getattr(options, k) for k in keys[1:])
    labels = Labels.of(taken("fen_field", "fen"))
    missing = Refusal("missing_fen", f"it has no {options.fen_field or 'fen'}; see `fen_field`")
    for row in np.flatnonzero(~is_present(labels.fens)).tolist():
        block.refusals.setdefault(row, missing)
    if is_lichess:
        moves = fields.pop("line")
        for name in ("cp", "mate", "depth"):
            _fill(getattr(labels, name), _numbers(_cleaned(fields.pop(name)), name, block), block)
    else:
        moves = taken("move_field")
        labels.scores_are_whites[:] = labels.results_are_whites[:] = options.score_for == "white"
        _read_scores(options, _cleaned(taken("score_field")), labels, block)
        if (options.score_field or "").lower() == "cp" and (mate := named(fields, "mate")):
            _fill(labels.mate, _numbers(_cleaned(fields.pop(mate)), "mate", block), block)
        _read_results(options, _cleaned(taken("result_field")), labels, block)
    first_words = pc.list_element(pc.ascii_split_whitespace(pc.utf8_trim_whitespace(moves)), 0)
    moves = pc.if_else(_cleaned(first_words).is_valid(), first_words, None)
    others = pa.table(fields).to_pylist()
    return labels._replace(moves=moves, tags=as_tags(others) if others else labels.tags)


def as_tags(records: list[dict[str, Any]]) -> pa.Array:
    """Write each record's texts as a JSON object."""
    present = ({name: text for name, text in own.items() if text is not None} for own in records)
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    return pa.array(map(encode, present), pa.string())


def _cleaned(texts: pa.Array) -> pa.Array:
    """Trim and lower the texts, and make null those that mean a missing value."""
    texts = pc.ascii_lower(pc.utf8_trim(texts, " \t\u00a0\ufeff"))
    texts = pc.replace_substring_regex(texts, "[\u2010-\u2014\u2212]", "-")
    return pc.if_else(pc.is_in(texts, _NULLS), None, texts)


def _refuse(block: Block, flags: Array, reason: str, texts: pa.Array, problem: str) -> None:
    for row in np.flatnonzero(flags).tolist():
        block.refusals.setdefault(row, Refusal(reason, f"{texts[row].as_py()!r:.50} {problem}"))


def _numbers(texts: pa.Array, what: str, block: Block) -> Array:
    """Read decimal numbers, with NaN for a null, and refuse the records that have other text."""
    is_number = pc.match_substring_regex(texts, _NUMBER).fill_null(False)
    reason = "bad_result" if what == "result" else "bad_score"
    _refuse(block, is_present(texts) & ~numbers_of(is_number), reason, texts, f"is no {what}")
    unsigned = pc.utf8_ltrim(pc.if_else(is_number, texts, "nan"), "+")
    return numbers_of(unsigned.cast(pa.float64()))


def _fill(out: Array, numbers: Array, block: Block) -> None:
    is_large = np.abs(numbers) > np.iinfo(out.dtype).max
    _refuse(block, is_large, "bad_score", pa.array(numbers), "is too large")
    is_known = ~(np.isnan(numbers) | is_large)
    out[is_known] = np.round(numbers[is_known])


def _read_scores(options: PositionFields, texts: pa.Array, labels: Labels, block: Block) -> None:
    mates = pc.extract_regex(texts, _MATE)
    is_mate, (before, after, moves) = is_present(mates), mates.drop_null().flatten()
    is_lost = numbers_of(pc.or_(pc.equal(before, "-"), pc.equal(after, "-")))
    labels.mate[is_mate] = np.where(is_lost, -1, 1) * numbers_of(moves.cast(pa.int16()))
    numbers = _numbers(pc.if_else(mates.is_valid(), None, texts), "score", block)
    is_fraction = np.modf(np.nan_to_num(numbers))[0] != 0
    if is_fraction.any() and "score_unit" not in options.model_fields_set:
        raise DataError(
            f"the score {texts[is_fraction.argmax()].as_py()} is no whole number of centipawns. "
            'Set score_unit = "pawns", or "centipawns" to have it rounded.'
        )
    _fill(labels.cp, numbers * (100 if options.score_unit == "pawns" else 1), block)


def _read_results(options: PositionFields, texts: pa.Array, labels: Labels, block: Block) -> None:
    """Read results as PGN writes them, or as numbers, of which 0 may be a loss or a draw."""
    spelt = pc.index_in(texts, pa.array(_WHITES_RESULTS))
    is_spelt = is_present(spelt)
    labels.result[is_spelt] = np.array([*_WHITES_RESULTS.values()])[numbers_of(spelt)[is_spelt]]
    labels.results_are_whites[is_spelt] = True
    numbers, loss = (
        _numbers(pc.if_else(spelt.is_valid(), None, texts), "result", block),
        options.loss_result,
    )
    if loss is None:
        has_half, has_minus = (numbers == 0.5).any(), (numbers == -1).any()
        if has_half == has_minus and (has_half or (numbers == 0).any()):
            raise DataError(
                "its results do not show which number is a loss. Set loss_result = 0 if they are "
                "1, 0.5 and 0, or loss_result = -1 if they are 1, 0 and -1."
            )
        loss = -1 if has_minus else 0
    results = numbers if loss else 2 * numbers - 1
    is_known = np.isin(results, [-1, 0, 1])
    _refuse(block, ~is_known & ~np.isnan(results), "bad_result", texts, "is no result")
    labels.result[is_known] = results[is_known]
