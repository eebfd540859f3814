"""Export positions as SPLIT.txt for bullet, with `FEN | score | result` for White on each line."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.exports.scores import on_one_scale
from corpus_assets.chess.positions.columns import lack_of_positions, score_columns
from corpus_assets.chess.positions.rows import boards_of, fens_of
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.exports.job import Export
from corpus_assets.util.arrays import (
    Array,
    as_arrow,
    as_table,
    booleans,
    is_present,
    numbers_of,
    string_buffers,
    texts_of,
)
from corpus_assets.util.arrow_types import conformed

_POINTS, _SEPARATOR = texts_of(["0.0\n", "0.5\n", "1.0\n"]), texts_of([" | "])[0]


def write_bullet(export: Export) -> None:
    counts = Counter[str]()
    for split, scan in export.splits.items():
        cp, mate = _score_names(export, scan.schema.names)
        schema = pa.schema([(cp, pa.int64()), (mate, pa.int64()), ("result", pa.int64())])
        with (export.folder / f"{split}.txt").open("wb") as file:
            for batch in export.batches(split):
                lines = _lines(export, batch, conformed(as_table(batch), schema), counts)
                export.left_out[split] += len(batch) - len(lines)
                offsets, data = string_buffers(lines)
                file.write(data[offsets[0] : offsets[-1]].data)
    written = counts.pop("written")
    left_out = " and ".join(f"{count:,} without {what}" for what, count in counts.items() if count)
    if not written:
        raise DataError(
            f"{export.name} has only positions that bullet cannot take: {left_out}. An `analysis` "
            "gives scores, and a query can give a `result`."
        )
    if left_out:
        export.notes.append(f"some positions are left out: {left_out}.")


def _score_names(export: Export, names: list[str]) -> tuple[str, str]:
    scores = score_columns(names)
    lacks = [lack_of_positions(names), "has no `result`" * ("result" not in names)]
    lacks.append("has no score in `cp`, `eval_cp` or `score`" * (not scores))
    if any(lacks) or not scores:
        raise ConfigError(
            "--format bullet is for positions with a score and a result, and "
            f"{export.name} {', and '.join(filter(None, lacks))}."
        )
    return scores


def _lines(
    export: Export, batch: pa.RecordBatch, labels: pa.Table, counts: Counter[str]
) -> pa.Array:
    cp, mate, result = (own.combine_chunks() for own in labels.columns)
    has_mate = is_present(mate) & (numbers_of(mate) != 0)  # A mate in 0 does not say who is mated.
    has_score: Array = is_present(cp) | has_mate
    is_kept = has_score & is_present(result)
    counts["a score"] += int((~has_score).sum())
    counts["a result"] += int((has_score & ~is_kept).sum())
    counts["written"] += int(is_kept.sum())
    results = numbers_of(result)[is_kept]
    if (np.abs(results) > 1).any():
        raise DataError(f"`result` in {export.name} has to be 1, 0 or -1, for the mover.")
    rows = batch if is_kept.all() else batch.filter(booleans(is_kept))
    boards = boards_of(dict(zip(rows.schema.names, rows.columns, strict=True)))
    signs = np.where(numbers_of(boards["white_to_move"]), 1, -1)
    scores = signs * on_one_scale(numbers_of(cp), numbers_of(mate), has_mate)[is_kept]
    points = _POINTS.take(as_arrow(signs * results + 1))
    return pc.binary_join_element_wise(
        fens_of(boards), as_arrow(scores).cast(pa.string()), points, _SEPARATOR
    )
