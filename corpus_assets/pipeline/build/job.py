"""Hold what building one partition of one table is given, and describe the result."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Source
from corpus_assets.config.row_filter import RowFilter
from corpus_assets.inputs.files import Advance, Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import Manifest, Part, Recipe, added_up, encoded_schema
from corpus_assets.lake.parts import Written, write_part
from corpus_assets.lake.unstored import part_batches
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.spec.columns import Column, columns_of, reject_columns, schema_of
from corpus_assets.spec.partitions import NO_SPLIT
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array
from corpus_assets.util.arrow_types import agreed_schema, conformed
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.workers import Workers

_OF_ONE_PARTITION = ("split", "holdout", "cut_into")  # settings that leave the columns alone


@dataclass(frozen=True)
class Job:
    """A job holds all that building one partition of one table is given."""

    inputs: Inputs
    lake: Lake
    source: Source
    table: Table
    partition: Partition
    recipe: Recipe
    upstream: Sequence[Manifest]  # in the order of the table's dependencies
    prepared: Any  # what the table's `prepare` made
    staged: Folders[Path]
    journal: Journal
    workers: Workers
    advance: Advance

    def row_filter(self) -> AbstractContextManager[RowFilter | None]:
        """Open the table's `where`, if it has one."""
        table = self.table
        return RowFilter(table.where_table, table.where) if table.where else nullcontext()

    def batches(
        self,
        manifest: Manifest,
        part: Part,
        columns: Sequence[str],
        most_rows: int | None = None,
        spans_groups: bool = False,
        only: Array | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Read a part of an upstream table, whether or not that is stored."""
        config, lake = self.source.config, self.lake
        return part_batches(config, lake, manifest, part, columns, most_rows, spans_groups, only)

    def labels(self, split: str) -> dict[str, str]:
        """Give the values of `split`, `month` and `shard` for the rows of one split."""
        return {"split": split, **self.partition.id.labels}

    def joined(self, blocks: Sequence[pa.Table]) -> pa.Table:
        """Put blocks of rows end to end. A user's function may have left some types open."""
        if self.table.infers_columns:
            schema = self._agreed([block.schema for block in blocks])
            blocks = [conformed(block, schema) for block in blocks]
        return pa.concat_tables(blocks)

    def write_rows(self, split: str, number: int, groups: Iterable[pa.Table]) -> Written:
        """Write one part to staging, with a row group for each of these tables."""
        columns = self.table.stored_columns
        if self.table.infers_columns and (groups := list(filter(len, groups))):
            schema = self._agreed([group.schema for group in groups])
            columns, groups = self._inferred(schema), [conformed(g, schema) for g in groups]
        return self._write(split, number, columns, groups)

    def write_rejects(self, number: int, rejects: pa.Table) -> Part:
        """Write one part of rejects to staging."""
        split, columns = self.partition.split, reject_columns(self.partition.id.dimensions)
        path = self.staged.rejects / f"{split}-{number:05d}.parquet"
        return write_part(path, columns, self.labels(split), [rejects]).part

    def manifest(self, if_empty: pa.Schema | None = None) -> Manifest:
        """Describe the journal's steps. A partition without rows gets a file, for its schema."""
        table, steps, counts = self.table, self.journal.steps, self.journal.counts
        written, columns = [file for step in steps for file in step.written], table.stored_columns
        if not written:
            columns = columns if if_empty is None else self._inferred(if_empty)
            split = self.partition.split if table.has_splits else NO_SPLIT
            written = [self._write(split, 0, columns, [])]
        elif table.infers_columns:
            written, columns = self._with_one_schema(written)
        schema = encoded_schema(schema_of(columns)) if table.is_custom else None
        digests = [(file.part.split, file.row_digest) for file in written]
        described = [[column.name, str(column.type)] for column in columns]
        return Manifest(
            source=table.source,
            table=table.name,
            month=self.partition.id.month,
            shard=self.partition.id.shard,
            recipe=self.recipe,
            digest=digest_of([described, digests] if schema else digests),
            columns=[column.name for column in columns],
            arrow_schema=schema,
            schema_key=schema and self._schema_key(),
            partitioned_by=None if table.partitioned_by == table.source else table.partitioned_by,
            counts=counts.model_copy(update={"rows": sum(file.part.rows for file in written)}),
            tallies=added_up(file.tallies for file in written),
            parts=[file.part for file in written],
            reject_parts=[part for step in steps for part in step.reject_parts],
            warnings=[warning for step in steps for warning in step.warnings.values()],
        )

    def _write(
        self, split: str, number: int, columns: Sequence[Column], groups: Iterable[pa.Table]
    ) -> Written:
        path, table = self.staged.rows / f"{split}-{number:05d}.parquet", self.table
        labels, charts = self.labels(split), table.display.charts
        return write_part(path, columns, labels, groups, charts, records_types=table.is_custom)

    def _inferred(self, schema: pa.Schema) -> tuple[Column, ...]:
        added = (
            self.table.stored_columns[len(self.table.columns) :] if self.table.has_labels else ()
        )
        own = pa.schema([field for field in schema if all(field.name != c.name for c in added)])
        return (*columns_of(own, like=self.table.columns), *added)

    def _agreed(self, schemas: Sequence[pa.Schema]) -> pa.Schema:
        return agreed_schema(self.table.inferred_from, schemas, is_lenient=self.table.reads_files)

    def _with_one_schema(self, written: list[Written]) -> tuple[list[Written], tuple[Column, ...]]:
        """Write those parts again in which a column was missing, or had no type yet."""
        paths = [self.staged.rows / file.part.name for file in written]
        schemas = [pq.read_schema(path).remove_metadata() for path in paths]
        filled = [schema for schema, file in zip(schemas, written, strict=True) if file.part.rows]
        columns = self._inferred(self._agreed(filled or schemas))
        for place, (path, own) in enumerate(zip(paths, schemas, strict=True)):
            if own != (schema := schema_of(columns)):
                old, part = pq.ParquetFile(pa.BufferReader(path.read_bytes())), written[place].part
                groups = (
                    conformed(old.read_row_group(g), schema) for g in range(old.num_row_groups)
                )
                written[place] = self._write(part.split, part.number, columns, groups)
        return written, columns

    def _schema_key(self) -> str:
        settings = {k: v for k, v in self.recipe.settings.items() if k not in _OF_ONE_PARTITION}
        read = {manifest.schema_key or str(manifest.columns) for manifest in self.upstream}
        return digest_of([self.recipe.code_version, sorted(settings.items()), sorted(read)])
