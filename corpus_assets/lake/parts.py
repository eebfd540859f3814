"""Write one Parquet file of a partition."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.lake.manifest import Part, Tallies, added_up, encoded_schema
from corpus_assets.lake.row_digest import RowDigest
from corpus_assets.spec.columns import Column, schema_of
from corpus_assets.spec.display import Chart
from corpus_assets.util.arrays import REPEATED, repeated
from corpus_assets.util.arrow_types import size_of
from corpus_assets.util.disk import DurableFile

_LABEL = pa.dictionary(pa.int8(), pa.string())  # Narrow indices speed up the statistics.
_FIRST_ROWS = 256
_BUFFERED_BYTES = 1 << 20  # Writes are buffered, since each one takes the GIL.


class Written(NamedTuple):
    """Hold a part that was written, with the digest of its rows and their tallies."""

    part: Part
    row_digest: str
    tallies: Tallies
    default_digest: str | None = None  # without the columns on request, if there are any


def write_part(
    path: Path,
    columns: Sequence[Column],
    labels: Mapping[str, str],
    groups: Iterable[pa.Table],
    charts: Sequence[Chart] = (),
    records_types: bool = False,
) -> Written:
    """Write each table as a row group. `labels` give the part's split, month and shard."""
    declared = schema_of(columns)
    schema = pa.schema(
        field.with_type(_LABEL if column.is_label else REPEATED) if column.is_repeated else field
        for column, field in zip(columns, declared, strict=True)
    )
    constants = {column.name: labels[column.name] for column in columns if column.is_label}
    own = pa.schema([field for field in schema if field.name not in constants])
    digest, row_groups, tallies, memory_bytes = RowDigest(), list[int](), [], 0
    on_request, aside = [column.name for column in columns if column.is_on_request], RowDigest()
    path.parent.mkdir(parents=True, exist_ok=True)
    with DurableFile(path) as file:
        sink = pa.output_stream(file, compression=None, buffer_size=_BUFFERED_BYTES)
        with pq.ParquetWriter(sink, schema, **writer_options(columns)) as writer:
            for group in filter(len, groups):
                rows = pa.table(group.select(own.names).columns, schema=own).unify_dictionaries()
                digest.update(rows.drop(on_request) if own else group.select(list(constants)))
                aside.update(rows.select(on_request))
                tallies.append({chart.name: chart.tally(rows) for chart in charts})
                arrays = [
                    repeated(constants[name], len(group), np.int8)
                    if name in constants
                    else rows[name]
                    for name in schema.names
                ]
                labelled = pa.table(arrays, schema=schema)
                # A page can end with a chunk, so a preview need not unpack megabytes of text.
                chunks = (
                    [labelled] if row_groups else [labelled[:_FIRST_ROWS], labelled[_FIRST_ROWS:]]
                )
                writer.write_table(pa.concat_tables(chunks), row_group_size=len(group))
                usual = labelled.drop(on_request)  # This size decides a loader's order.
                memory_bytes += size_of(usual) if records_types else usual.nbytes
                row_groups.append(len(group))
            if records_types:  # Parquet alone loses some types: a duration becomes an integer.
                writer.add_key_value_metadata({"ARROW:schema": encoded_schema(declared)})
        sink.flush()
        checksum = file.finish()
    part = Part(
        name=path.name,
        split=labels["split"],
        row_groups=row_groups,
        bytes=file.size,
        memory_bytes=memory_bytes,
        checksum=checksum,
    )
    default_digest = digest.hexdigest() if on_request else None
    return Written(part, digest.hexdigest(aside), added_up(tallies), default_digest)


def _leaves(column: Column) -> list[str]:
    if pa.types.is_struct(column.type):
        return [f"{column.name}.{field.name}" for field in column.type]
    return [f"{column.name}.list.element" if pa.types.is_list(column.type) else column.name]


def writer_options(columns: Sequence[Column]) -> dict[str, object]:
    """Return the options with which pyarrow writes these columns to Parquet."""
    paths = {path: column for column in columns for path in _leaves(column)}
    return {
        # LZ4 and Snappy write faster, but text is 40% larger and positions twice as large.
        "compression": "zstd",
        "compression_level": 1,
        "write_batch_size": 8192,
        # Pages that fit the CPU's cache, and no smaller ones: each costs a zstd context.
        "data_page_size": 1 << 18,
        "max_rows_per_page": 1 << 20,
        "use_dictionary": [path for path, c in paths.items() if c.encoding == "DICTIONARY"],
        "column_encoding": {p: c.encoding for p, c in paths.items() if c.encoding != "DICTIONARY"},
        "write_statistics": [path for path, column in paths.items() if column.indexed],
        # Without Arrow's own schema in the file, the labels read back as plain strings.
        "store_schema": False,
    }
