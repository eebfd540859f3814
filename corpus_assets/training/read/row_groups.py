"""Read the row groups of a pinned table."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.domains import domains
from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.part_files import PartFile
from corpus_assets.lake.unstored import UnstoredPartition, with_labels
from corpus_assets.spec.columns import LABELS, schema_of
from corpus_assets.training.plan.columns import SOURCE_COLUMN
from corpus_assets.training.plan.row_ranges import RowRanges
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.read.collectors import collector, joined, picked
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.util.arrays import (
    REPEATED,
    Array,
    booleans,
)
from corpus_assets.util.arrow_types import conformed
from corpus_assets.util.messages import listed
from corpus_assets.util.s3 import S3Path

_REPEATING = ("file", *LABELS)
_FOOTERS_KEPT = 32


def in_memory(schema: pa.Schema) -> pa.Schema:
    """Return the schema with dictionaries for the long strings that every row repeats."""
    return pa.schema(
        f.with_type(REPEATED) if f.name in _REPEATING and f.type == pa.string() else f
        for f in schema
    )


class RowGroups:
    """Read ranges of rows from a snapshot's row groups. Only one thread may use an instance."""

    def __init__(self, table: TableSnapshot, schema: pa.Schema, encoding: Encoding) -> None:
        self._table, self._schema = table, in_memory(schema)
        self._declared = table.declared
        labels = [column.name for column in self._declared.stored_columns if column.is_label]
        self._types = {column.name: column.type for column in self._declared.stored_columns}
        self._narrower = {c.name: c.narrower for c in self._declared.stored_columns if c.narrower}
        # Of a mix's tables, only some need have a column `source`.
        lacked = {SOURCE_COLUMN}.difference(self._types)
        unowned = set(schema.names).difference(self._types)
        self._stand_ins = {
            name: own for name, own in domains().stand_ins.items() if name in unowned
        }
        names = (self._stand_ins[n].reads if n in self._stand_ins else n for n in schema.names)
        self._own = [name for name in dict.fromkeys(names) if name not in (*labels, *lacked)]
        replay = self._declared.replayed
        self._reads = self._own
        if replay and self._own:
            self._reads = list(dict.fromkeys([*replay.reads(self._own), *replay.choosing_reads]))
        self._added = added = encoding.added_column(table)
        if added:
            self._reads = list({*self._own, *added.reads} - {added.name})
        self._footers: dict[str, pq.FileMetaData] = {}  # by checksum
        self._last: tuple[int, list[pa.Array]] = (-1, [])

    def columns(self, ranges: RowRanges) -> list[pa.Array]:
        """Read the rows of some ranges end to end, as an array for each column.

        A column that is stored in a narrower type may stay so, until `taken` picks from it.
        """
        columns = [collector(f, len(ranges), f.name in self._narrower) for f in self._schema]
        for group, start, length in ranges:
            if self._last[0] != group:
                self._last = group, self._read(group)
            for column, values in zip(columns, self._last[1], strict=True):
                column.add(values, start, length)
        return [columns.pop(0).finish() for _ in self._schema]

    def taken(self, columns: list[pa.Array], picks: Array) -> list[pa.Array]:
        """Pick rows from what `columns` returned, in the types of the schema."""
        return [
            picked(values, picks, field)
            for values, field in zip(columns, self._schema, strict=True)
        ]

    def _read(self, group: int) -> list[pa.Array]:
        partition, number, place = self._table.place_of(group)
        manifest = self._table.manifests[partition]
        part = self._table.parts_in(manifest)[number]
        file = self._table.lake.part_file(manifest, part)
        try:
            rows = self._read_file(file, part, place, manifest.columns)
        except FileNotFoundError:
            raise self._missing(manifest, file) from None
        except (OSError, pa.ArrowException) as error:
            raise _damaged(file, str(error).strip()) from None
        mask, replay = self._table.mask_of(group), self._declared.replayed
        if (published := self._table.published) and (
            manifest.schema_key == published.key or (replay and not replay.row_bytes)
        ):
            # Partitions that were built alike may still lack a column, or its type.
            every = in_memory(schema_of(self._declared.stored_columns))
            rows = conformed(rows, pa.schema(map(every.field, self._reads)))
        lacking = {*self._reads}.difference(rows.column_names)
        if manifest.recipe.code_version < self._declared.version and not replay:
            for column in self._declared.stored_columns:  # A later release may have added it.
                if not column.required and column.name in lacking:
                    rows = rows.append_column(column.name, pa.nulls(len(rows), column.type))
        if lacking := lacking.difference(rows.column_names):
            raise _outdated(manifest, [name for name in self._reads if name in lacking])
        columns = {name: joined(rows[name].chunks) for name in self._reads}
        if replay and self._own:
            made = UnstoredPartition(self._table.lake, self._declared, manifest).made(
                part, pa.record_batch(columns), mask, self._own
            )
            columns = {name: joined(made[name].chunks) for name in self._own}
        elif mask is not None:
            columns = {name: values.filter(booleans(mask)) for name, values in columns.items()}
        if self._added:
            columns[self._added.name] = self._added.of(partition, part, columns)
        count = int(self._table.rows_by_group[group])
        columns = with_labels(columns, self._schema.names, manifest, part, count)
        return [self._as_delivered(field, columns, manifest, count) for field in self._schema]

    def _as_delivered(
        self, field: pa.Field, columns: Mapping[str, pa.Array], manifest: Manifest, rows: int
    ) -> pa.Array:
        """Give a column the reader's type, which in a mix may be wider than its table's."""
        values, own = columns.get(field.name), self._types.get(field.name)
        if stand_in := self._stand_ins.get(field.name):
            return stand_in.make(columns[stand_in.reads]).cast(field.type)
        if values is None and own is None:
            return pa.nulls(rows, field.type)
        if values is not None and values.type in self._narrower.get(field.name, ()):
            return values
        if values is None or values.type not in (field.type, own, REPEATED):
            raise _outdated(manifest, [field.name])
        return values if values.type == field.type else values.cast(field.type)

    def _read_file(self, path: PartFile, part: Part, place: int, stored: list[str]) -> pa.Table:
        coded = [name for name in _REPEATING if name in stored and self._is_coded(name)]
        with path.open() as file:
            if file.size() != part.bytes:
                raise _damaged(path, f"it has {file.size():,} bytes, and not {part.bytes:,}")
            parquet = pq.ParquetFile(
                file,
                metadata=self._footers.get(part.checksum),
                read_dictionary=[name for name in self._reads if name in coded] or None,
                pre_buffer=isinstance(self._table.lake.root, S3Path),  # This joins requests.
            )
            if len(self._footers) == _FOOTERS_KEPT:
                self._footers.clear()
            self._footers[part.checksum] = parquet.metadata
            rows = parquet.read_row_group(place, self._reads, use_threads=False)
        if rows.num_rows != part.row_groups[place]:
            raise _damaged(path, "its row groups are not those of its manifest")
        return rows

    def _is_coded(self, name: str) -> bool:
        return name in self._schema.names and self._schema.field(name).type == REPEATED

    def _missing(self, manifest: Manifest, file: PartFile) -> DataError:
        lake = self._table.lake
        known = [lake.manifest(manifest.address), *lake.replaced(manifest.address).values()]
        if any(own and own.parts == manifest.parts for own in known):
            return _damaged(file, "it is missing")
        if any(own and own.forgotten and own.built_at == manifest.built_at for own in known):
            return DataError(
                f"`corpus forget` has removed rows of {manifest.address} since this loader was "
                "made. Make a new loader, and start the epoch again."
            )
        return DataError(
            f"The version of {manifest.address} that this loader reads has expired. Make a new "
            "loader. `corpus pin` or a larger `keep_days` keeps a version for longer."
        )


def _outdated(manifest: Manifest, names: list[str]) -> DataError:
    return DataError(
        f"{manifest.address} was not built with {listed(names)} as declared. Run `corpus build`."
    )


def _damaged(path: PartFile, cause: str) -> DataError:
    return DataError(f"{path} cannot be read: {cause}. Run `corpus verify`, then `corpus build`.")
