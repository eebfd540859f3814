"""Read the rows of a partition, whether or not it is stored."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.unstored import unstored_partition
from corpus_assets.spec.columns import schema_of
from corpus_assets.util.arrays import REPEATED, Array, booleans


def part_batches(
    config: Config,
    lake: Lake,
    manifest: Manifest,
    part: Part,
    columns: Sequence[str],
    most_rows: int | None = None,
    spans_groups: bool = False,
    only: Array | None = None,
    is_verified: bool = True,
) -> Iterator[pa.RecordBatch]:
    """Read a part as `Lake.batches` does, whether or not it is a file.

    If `only` flags some of its rows, the others are left out, and are not made again.
    """
    if not manifest.unstored_parts:
        for batch in lake.batches(manifest, part, columns, most_rows, spans_groups, is_verified):
            if only is not None:
                batch, only = batch.filter(booleans(only[: len(batch)])), only[len(batch) :]
            if only is None or len(batch):
                yield batch
        return
    partition = unstored_partition(config, lake, manifest)
    fields = map(schema_of(partition.table.stored_columns).field, columns)
    schema = pa.schema(f.with_type(REPEATED) if f.name == "file" else f for f in fields)
    place = manifest.unstored_parts.index(part)
    for batch in partition.batches(place, schema, is_verified, only):
        yield from pa.table(batch).to_batches(most_rows)
