"""Marks: rows of one table that each name a row of another, by its place in its Parquet file."""

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext
from corpus_assets.util.arrays import numbers_of

NO_MARKS = pa.table({UPSTREAM_ROW: pa.nulls(0, pa.int32())})


def parts_about(lake: Lake, marks: Manifest, upstream: Manifest) -> list[Part | None]:
    """For each of the upstream's parts, the one with its marks. Stale ones would hit other rows."""
    direct: Manifest | None = marks
    parts: list[Part | None] = [*marks.parts]
    if not marks.address.partition.parts:
        (between,), own = marks.recipe.upstream, marks.slices.get(upstream.address.partition.key)
        direct = lake.manifest(upstream.address._replace(table=between))
        if direct and own and own.upstream == direct.digest:
            parts = [None if number is None else marks.parts[number] for number in own.parts]
        else:
            direct = None
    if not direct or direct.recipe.upstream.get(upstream.table) != upstream.digest:
        raise DataError(f"{marks.address} is older than {upstream.address}. Build that first.")
    return parts


def read_marks(lake: Lake, marks: Manifest, part: Part | None, columns: set[str]) -> pa.Table:
    batches = list(lake.batches(marks, part, sorted({UPSTREAM_ROW, *columns}))) if part else []
    return pa.Table.from_batches(batches).combine_chunks() if batches else NO_MARKS


def context_of(marks: pa.Table, first_row: int, rows: int) -> BatchContext:
    places = numbers_of(marks[UPSTREAM_ROW].chunk(0))
    start, end = np.searchsorted(places, [first_row, first_row + rows]).tolist()
    return BatchContext(first_row, marks.slice(start, end - start))
