"""Show DuckDB a table that is not stored, as a dataset that makes only what a query asks for."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain
from operator import and_
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.unstored import UnstoredPartition
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.replay import ROWS_PER_DICTIONARY
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import REPEATED, as_arrow, numbers_of
from corpus_assets.util.arrow_types import as_duckdb_reads
from corpus_assets.util.sql import identifier, literal

_MOST_BRANCHES = 256  # Each branch adds a millisecond to every query.
_BATCH_BYTES = 4 << 20  # With smaller batches, Python takes much of a narrow query's time.
# Cutting a batch pays off only with more dictionary entries, and no more columns, than these.
_FEW_ENTRIES, _FEW_COLUMNS = 1024, 4


class StoredPart(NamedTuple):
    """Name one part of the stored table, by its place in a partition."""

    manifest: Manifest
    place: int

    @property
    def labels(self) -> dict[str, str]:
        """Give the values of `month` and `shard`, if the table has these dimensions."""
        return self.manifest.address.partition.labels


class _Scan(NamedTuple):
    reader: pa.RecordBatchReader

    def to_reader(self) -> pa.RecordBatchReader:
        return self.reader


class _Replayed(ds.Dataset):  # type: ignore[misc]
    """DuckDB hands a dataset's `scanner` the columns and the simple filters of each query."""

    def __init__(
        self,
        schema: pa.Schema,
        parts: Sequence[StoredPart],
        partition_of: Callable[[Manifest], UnstoredPartition],
    ) -> None:
        self._schema, self._parts, self._partition_of = schema, parts, partition_of
        labels = (p.labels | {"split": p.manifest.parts[p.place].split} for p in parts)
        guarantees = [
            reduce(and_, (pc.field(name) == text for name, text in own.items())) for own in labels
        ]
        # This index opens no file. It only tells which parts a filter rules out.
        self._index = ds.FileSystemDataset.from_paths(
            [str(number) for number in range(len(parts))],
            schema=schema,
            format=ds.IpcFileFormat(),
            filesystem=LocalFileSystem(),
            partitions=guarantees,
        )

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(
        self, columns: list[str] | None = None, filter: pc.Expression | None = None
    ) -> _Scan:
        wanted = self._schema if columns is None else self._some(columns)
        return _Scan(pa.RecordBatchReader.from_batches(wanted, self._batches(wanted, filter)))

    def _some(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema(map(self._schema.field, dict.fromkeys(names)))

    def _batches(
        self, wanted: pa.Schema, condition: pc.Expression | None
    ) -> Iterator[pa.RecordBatch]:
        made = wanted if condition is None else self._some([*wanted.names, *self._in(condition)])
        partition = None
        for fragment in self._index.get_fragments(condition):
            manifest, place = self._parts[int(fragment.path)]
            if partition is None or partition.stored is not manifest:
                partition = self._partition_of(manifest)
            batches = partition.batches(place, made, least_bytes=_BATCH_BYTES)
            if condition is None:
                yield from chain.from_iterable(map(_with_small_dictionaries, batches))
                continue
            for batch in batches:
                own = ds.InMemoryDataset(batch).get_fragments()
                options = {"columns": wanted.names, "filter": condition, "use_threads": False}
                yield from next(own).to_batches(made, **options)

    def _in(self, condition: pc.Expression) -> Iterator[str]:
        """Yield the columns that a condition reads: those without which it cannot be bound."""
        for place, name in enumerate(self._schema.names):
            try:
                ds.InMemoryDataset([], self._schema.remove(place)).scanner(filter=condition)
            except pa.ArrowInvalid:
                yield name


def _with_small_dictionaries(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cut a batch that has a large dictionary into ones that each have just their own entries."""
    columns, schema = batch.columns, batch.schema
    if len(columns) > _FEW_COLUMNS or not (len(batch) and any(map(_has_large_dictionary, columns))):
        yield batch
        return
    starts = range(0, len(batch), ROWS_PER_DICTIONARY)
    pieces = [
        _cut_dictionary(own, starts)
        if _has_large_dictionary(own)
        else [own.slice(start, starts.step) for start in starts]
        for own in columns
    ]
    yield from [
        pa.RecordBatch.from_arrays([*some], schema=schema) for some in zip(*pieces, strict=True)
    ]


def _has_large_dictionary(values: pa.Array) -> bool:
    is_coded = values.type == REPEATED and not values.null_count
    return bool(is_coded and len(values.dictionary) > _FEW_ENTRIES)


def _cut_dictionary(values: pa.DictionaryArray, starts: range) -> list[pa.DictionaryArray]:
    indices, entries = numbers_of(values.indices), values.dictionary
    firsts, lasts = (end.reduceat(indices, starts) for end in (np.minimum, np.maximum))
    own = as_arrow(indices - firsts.repeat(starts.step)[: len(indices)])
    return [
        pa.DictionaryArray.from_arrays(
            own.slice(start, starts.step), entries.slice(first, last + 1 - first), safe=False
        )
        for start, first, last in zip(starts, firsts.tolist(), lasts.tolist(), strict=True)
    ]


def select_unstored(
    connection: duckdb.DuckDBPyConnection,
    table: Table,
    parts: Sequence[StoredPart],
    partition_of: Callable[[Manifest], UnstoredPartition],
) -> str:
    """Write a query for the rows that some stored parts give. `table` has all its columns."""
    assert table.storage.replay
    coded = {
        *table.storage.replay.dictionaries,
        *(c.name for c in table.stored_columns if c.is_repeated),
    }
    schema = pa.schema(
        pa.field(field.name, REPEATED if field.name in coded else as_duckdb_reads(field.type))
        for field in schema_of(table.stored_columns)
    )
    name = f"_unstored_{table.source}_{table.name}"
    connection.from_arrow(_Replayed(schema, parts, partition_of)).create_view(name)
    scan = f"memory.main.{identifier(name)}"
    partitions = {tuple(part.labels.items()): None for part in parts}
    if not 1 < len(partitions) <= _MOST_BRANCHES:
        return f"SELECT * FROM {scan}"
    # With constants in a branch each, any condition on them skips partitions, not only simple ones,
    # and DuckDB's threads replay several at once.
    branches = (
        f"SELECT * REPLACE ({', '.join(f'{literal(text)} AS {key}' for key, text in labels)}) "
        f"FROM {scan} WHERE {' AND '.join(f'{key} = {literal(text)}' for key, text in labels)}"
        for labels in partitions
    )
    return " UNION ALL ".join(branches)
