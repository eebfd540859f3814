"""Hold what building one partition of one table is given, and describe the result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Source
from corpus_assets.config.conditions import Condition, where_of
from corpus_assets.inputs.files import Advance, Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.forgetting import what_stays_out
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import Manifest, Part, Recipe, added_up, encoded_schema
from corpus_assets.lake.matching import Matching
from corpus_assets.lake.parts import Written, write_part
from corpus_assets.lake.reading import part_batches
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.spec.columns import Column, columns_of, reject_columns, schema_of
from corpus_assets.spec.partitions import NO_SPLIT
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, booleans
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

    @cached_property
    def where(self) -> Condition | None:
        """Give the table's `where`, if it has one."""
        return where_of(self.source.config.tables, self.table)

    @cached_property
    def forgotten(self) -> Matching:
        """Give what finds the records that have to stay out of the lake."""
        return what_stays_out(self.source.config, self.lake)

    def without_forgotten(self, rows: pa.Table) -> pa.Table:
        """Leave out the rows of records that were forgotten."""
        if not (
            len(rows) and (names := self.forgotten.columns(self.source.name, rows.column_names))
        ):
            return rows
        batches = rows.select(names).to_batches()
        flags = np.concatenate([self.forgotten.flags(batch, self.source.name) for batch in batches])
        return rows.filter(booleans(~flags)) if flags.any() else rows

    @property
    def columns_to_read(self) -> list[str]:
        """List the columns of the first upstream that the method and its `where` need."""
        every = self.upstream[0].columns
        filtered_by = self.where.columns(every) if self.where else []
        return list(dict.fromkeys([*(self.table.method.reads or every), *filtered_by]))

    def batches(
        self,
        manifest: Manifest,
        part: Part,
        columns: Sequence[str],
        most_rows: int | None = None,
        spans_groups: bool = False,
        only: Array | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Read a part of an upstream table as `part_batches` does, once it is verified."""
        how = most_rows, spans_groups, only
        return part_batches(self.source.config, self.lake, manifest, part, columns, *how)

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
        schema = encoded_schema(schema_of(columns)) if table.origin.is_custom else None
        usual = [column for column in columns if not column.is_on_request]

        def digest(hashes: Iterable[str | None], named: Sequence[Column]) -> str:
            digests = [(file.part.split, own) for file, own in zip(written, hashes, strict=True)]
            return digest_of(
                [[[c.name, str(c.type)] for c in named], digests] if schema else digests
            )

        return Manifest(
            source=table.source,
            table=table.name,
            month=self.partition.id.month,
            shard=self.partition.id.shard,
            recipe=self.recipe,
            digest=digest((file.row_digest for file in written), columns),
            default_digest=digest((f.default_digest or f.row_digest for f in written), usual)
            if len(usual) < len(columns)
            else None,
            files=[file.name for raw in self.upstream for file in raw.inputs],
            side_files=[file.name for file in table.side_files],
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
        return write_part(path, columns, labels, groups, charts, table.origin.is_custom)

    def _inferred(self, schema: pa.Schema) -> tuple[Column, ...]:
        table = self.table
        added = table.stored_columns[len(table.columns) :] if table.origin.has_labels else ()
        own = pa.schema([field for field in schema if all(field.name != c.name for c in added)])
        return (*columns_of(own, like=self.table.columns), *added)

    def _agreed(self, schemas: Sequence[pa.Schema]) -> pa.Schema:
        origin = self.table.origin
        return agreed_schema(
            origin.inferred_from, schemas, self.table.reads_files or origin.has_gaps
        )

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
        # A reader's new version spares some partitions, whose columns still go with the others'.
        version = 1 if self.table.reads_files else self.recipe.code_version
        return digest_of([version, sorted(settings.items()), sorted(read)])
