"""Read the row groups of a pinned table."""

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.paths import LakePath, open_for_arrow
from corpus_assets.lake.unstored import with_labels
from corpus_assets.spec.columns import HISTORY, LABELS, schema_of
from corpus_assets.training.plan.row_ranges import RowRanges
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.read.histories import StoredHistories
from corpus_assets.util.arrays import REPEATED, allocate, booleans, numbers_of
from corpus_assets.util.arrow_types import conformed
from corpus_assets.util.messages import listed
from corpus_assets.util.s3 import S3Path

_REPEATING = ("file", *LABELS)
_FOOTERS_KEPT = 32


def in_memory(schema: pa.Schema) -> pa.Schema:
    """Return the schema with dictionaries for the long strings that every row repeats."""
    return pa.schema(
        [
            f.with_type(REPEATED) if f.name in _REPEATING and f.type == pa.string() else f
            for f in schema
        ]
    )


class _Slices:
    def __init__(self) -> None:
        self._arrays: list[pa.Array] = []

    def add(self, values: pa.Array, start: int, length: int) -> None:
        # A part of a row group is copied, or it would keep the whole in memory.
        is_whole = length == len(values)
        self._arrays.append(values if is_whole else pa.concat_arrays([values.slice(start, length)]))

    def finish(self) -> pa.Array:
        return joined(self._arrays)


class _Filled:
    """Collect a column of known size in place, since joining slices would hold it twice."""

    def __init__(self, kind: pa.DataType, rows: int) -> None:
        self._kind, self._data, self._size = kind, allocate(rows, f"V{kind.byte_width}"), 0

    def add(self, values: pa.Array, start: int, length: int) -> None:
        data = numbers_of(values.slice(start, length)).view(self._data.dtype)
        self._data[self._size : self._size + length] = data
        self._size += length

    def finish(self) -> pa.Array:
        return pa.Array.from_buffers(self._kind, self._size, [None, pa.py_buffer(self._data)])


def _collector(field: pa.Field, rows: int) -> _Slices | _Filled:
    is_plain = pa.types.is_fixed_size_binary(field.type) or pa.types.is_integer(field.type)
    return _Filled(field.type, rows) if is_plain and not field.nullable else _Slices()


class RowGroups:
    """Read ranges of rows from a snapshot's row groups. Only one thread may use an instance."""

    def __init__(self, table: TableSnapshot, schema: pa.Schema) -> None:
        self._table, self._schema = table, in_memory(schema)
        self._declared = table.declared
        labels = [column.name for column in self._declared.stored_columns if column.is_label]
        self._own = [name for name in schema.names if name not in labels]
        replay = self._declared.replayed
        self._reads = self._own
        if replay and self._own:
            self._reads = list(dict.fromkeys([*replay.reads(self._own), *replay.choosing_reads]))
        self._histories = None
        if HISTORY.name in self._own and not replay:
            self._histories = StoredHistories(table)
            self._reads = list({*self._own, *StoredHistories.READS} - {HISTORY.name})
        self._manifests = list(table.manifests)
        self._footers: dict[LakePath, pq.FileMetaData] = {}
        self._last: tuple[int, list[pa.Array]] = (-1, [])

    def columns(self, ranges: RowRanges) -> list[pa.Array]:
        """Read the rows of some ranges end to end, as an array for each column."""
        columns = [_collector(field, len(ranges)) for field in self._schema]
        for group, start, length in ranges:
            if self._last[0] != group:
                self._last = group, self._read(group)
            for column, values in zip(columns, self._last[1], strict=True):
                column.add(values, start, length)
        return [columns.pop(0).finish() for _ in self._schema]

    def _read(self, group: int) -> list[pa.Array]:
        partition, number, place = self._table.place_of(group)
        while True:
            manifest = self._manifests[partition]
            part = self._table.parts_in(manifest)[number]
            path = self._table.lake.folders(manifest.address).rows / part.name
            try:
                rows = self._read_file(path, part, place, manifest.columns)
                break
            except FileNotFoundError:
                self._follow_rebuild(partition, path)
            except (OSError, pa.ArrowException) as error:
                raise _damaged(path, str(error).strip()) from None
        mask, replay = self._table.mask_of(group), self._declared.replayed
        if (published := self._table.published) and (
            manifest.schema_key == published.key or (replay and not replay.row_bytes)
        ):
            # Partitions that were built alike may still lack a column, or its type.
            every = in_memory(schema_of(self._declared.stored_columns))
            rows = conformed(rows, pa.schema(map(every.field, self._reads)))
        if lacking := [name for name in self._reads if name not in rows.column_names]:
            raise _outdated(manifest, lacking)
        columns = {name: joined(rows[name].chunks) for name in self._reads}
        for column in self._declared.stored_columns:
            if column.name in columns and columns[column.name].type in column.narrower:
                columns[column.name] = columns[column.name].cast(column.type)
        if replay and self._own:
            made = replay.chosen_columns(pa.record_batch(columns), self._own, mask)
            columns = {name: own.cast(self._schema.field(name).type) for name, own in made.items()}
        elif mask is not None:
            columns = {name: values.filter(booleans(mask)) for name, values in columns.items()}
        if self._histories:
            columns[HISTORY.name] = self._histories.of(partition, part, columns)
        count = int(self._table.rows_by_group[group])
        columns = with_labels(columns, self._schema.names, manifest, part, count)
        if wrong := [
            f.name for f in self._schema if f.name not in columns or columns[f.name].type != f.type
        ]:
            raise _outdated(manifest, wrong)
        return [columns[name] for name in self._schema.names]

    def _read_file(self, path: LakePath, part: Part, place: int, stored: list[str]) -> pa.Table:
        coded = [name for name in _REPEATING if name in stored and self._is_coded(name)]
        with open_for_arrow(path, part.bytes) as file:
            if file.size() != part.bytes:
                raise _damaged(path, f"it has {file.size():,} bytes, and not {part.bytes:,}")
            parquet = pq.ParquetFile(
                file,
                metadata=self._footers.get(path),
                read_dictionary=[name for name in self._reads if name in coded] or None,
                pre_buffer=isinstance(path, S3Path),  # one request for neighbouring columns
            )
            if len(self._footers) == _FOOTERS_KEPT:
                self._footers.clear()
            self._footers[path] = parquet.metadata
            rows = parquet.read_row_group(place, self._reads, use_threads=False)
        if rows.num_rows != part.row_groups[place]:
            raise _damaged(path, "its row groups are not those of its manifest")
        return rows

    def _is_coded(self, name: str) -> bool:
        return name in self._schema.names and self._schema.field(name).type == REPEATED

    def _follow_rebuild(self, partition: int, missing: LakePath) -> None:
        """Switch to a rebuilt partition, if it has the same rows in files of other names."""
        table, pinned = self._table, self._manifests[partition]
        current = table.lake.manifest(pinned.address)
        if current is None or table.layout_of(current) != table.layout_of(pinned):
            raise DataError(
                f"The rows of {pinned.address} have changed since this loader pinned them. Make a "
                "new loader, and start the epoch again."
            )
        if current.parts == pinned.parts:
            raise _damaged(missing, "it is missing")
        self._manifests[partition] = current


def joined(arrays: list[pa.Array]) -> pa.Array:
    """Concatenate arrays, without a copy if there is only one."""
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def _outdated(manifest: Manifest, names: list[str]) -> DataError:
    return DataError(
        f"{manifest.address} was not built with {listed(names)} as declared. Run `corpus build`."
    )


def _damaged(path: LakePath, cause: str) -> DataError:
    return DataError(f"{path} cannot be read: {cause}. Run `corpus verify`, then `corpus build`.")
