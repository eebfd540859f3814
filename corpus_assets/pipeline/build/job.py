"""What building one partition of one table is given, and how it describes the result."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpus_assets.config import Source
from corpus_assets.config.row_filter import RowFilter
from corpus_assets.inputs.files import Advance, Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import Manifest, Part, Recipe, added_up
from corpus_assets.lake.parts import Written, write_part
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.spec.columns import reject_columns
from corpus_assets.spec.tables import Table
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.workers import Workers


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
        table = self.table
        return RowFilter(table.where_table, table.where) if table.where else nullcontext()

    def write_rows(self, split: str, number: int, groups: Iterable[pa.Table]) -> Written:
        path = self.staged.rows / f"{split}-{number:05d}.parquet"
        return write_part(
            path, self.table.stored_columns, self._labels(split), groups, self.table.display.charts
        )

    def write_rejects(self, number: int, rejects: pa.Table) -> Part:
        split, columns = self.partition.split, reject_columns(self.partition.id.dimensions)
        path = self.staged.rejects / f"{split}-{number:05d}.parquet"
        return write_part(path, columns, self._labels(split), [rejects]).part

    def manifest(self) -> Manifest:
        """Of the journal's steps. A partition without rows gets one empty file, for its schema."""
        steps, counts = self.journal.steps, self.journal.counts
        written = [file for step in steps for file in step.written]
        written = written or [self.write_rows(self.partition.split, 0, [])]
        return Manifest(
            source=self.source.name,
            table=self.table.name,
            month=self.partition.id.month,
            shard=self.partition.id.shard,
            recipe=self.recipe,
            digest=digest_of([(file.part.split, file.row_digest) for file in written]),
            columns=[column.name for column in self.table.stored_columns],
            counts=counts.model_copy(update={"rows": sum(file.part.rows for file in written)}),
            tallies=added_up(file.tallies for file in written),
            parts=[file.part for file in written],
            reject_parts=[part for step in steps for part in step.reject_parts],
            warnings=[warning for step in steps for warning in step.warnings.values()],
        )

    def _labels(self, split: str) -> dict[str, str]:
        key = self.partition.id
        return {"split": split, **dict(zip(key.dimensions, key.parts, strict=True))}
