"""Read removals: rows of one table that each name a row of another, by its place in its file."""

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.spec.batches import UPSTREAM_ROW
from corpus_assets.util.arrays import numbers_of

_NONE = pa.table({UPSTREAM_ROW: pa.nulls(0, pa.int32())})


def removal_parts(lake: Lake, removals: Manifest, upstream: Manifest) -> list[Part | None]:
    """Find the part with the removals of each upstream part. Refuse stale removals."""
    parts: list[Part | None] = [*removals.parts]
    made_from = removals.recipe.upstream.get(upstream.table)
    if removals.slices:  # Slices record the digest of the table that the removals were found in.
        (name,) = (name for name in removals.recipe.upstream if "." not in name)
        own = removals.slices.get(upstream.address.partition.key)
        between = lake.manifest(upstream.address._replace(table=name))
        made_from = None
        if between and own and own.upstream == between.digest:
            parts = [None if number is None else removals.parts[number] for number in own.parts]
            made_from = between.recipe.upstream.get(upstream.table, between.digest)
    if made_from != upstream.digest:
        raise DataError(f"{removals.address} is older than {upstream.address}. Build that first.")
    return parts


def read_removals(
    lake: Lake, removals: Manifest | None, part: Part | None, columns: set[str]
) -> pa.Table:
    """Read one part's removals, with these columns beside `upstream_row`."""
    if not (removals and part and part.rows):
        return _NONE
    batches = lake.batches(removals, part, sorted({UPSTREAM_ROW, *columns}))
    return pa.Table.from_batches(batches).combine_chunks()


def removals_among(removals: pa.Table, first_row: int, rows: int) -> pa.Table:
    """Return the removals that name one of these rows."""
    places = numbers_of(removals[UPSTREAM_ROW].chunk(0))
    start, end = np.searchsorted(places, [first_row, first_row + rows]).tolist()
    return removals.slice(start, end - start)
