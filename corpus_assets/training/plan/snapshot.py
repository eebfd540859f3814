"""Hold a table as it was at one moment: its partitions, their row groups, and the rows to keep."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from corpus_assets.domains import domains
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.schemas import schema_in_lake
from corpus_assets.lake.served import Served
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.mask_cache import RowMasks
from corpus_assets.training.plan.row_masks import row_masks_of
from corpus_assets.training.plan.selection import Selection
from corpus_assets.util.arrays import Array
from corpus_assets.util.hashing import digest_of


class TableSnapshot:
    """A snapshot pins a table's partitions, and numbers the row groups through all of them."""

    def __init__(
        self, served: Served, name: str, manifests: Sequence[Manifest], selection: Selection
    ) -> None:
        self.name, self.lake, self.manifests = name, served.lake, manifests
        self.split, self.config = selection.split, served.config
        self.published = schema_in_lake(served, served.config.tables[name])
        declared = self.declared
        grids = {grid.type for grid in domains().grids.values()}
        self.has_grids = any(column.type in grids for column in declared.stored_columns)
        self._parts = [self.parts_in(manifest) for manifest in manifests]
        stored = [[rows for part in parts for rows in part.row_groups] for parts in self._parts]
        self._first_groups = np.cumsum([0, *map(len, stored)])
        self.rows_by_group = self._stored_rows = np.fromiter(chain(*stored), np.int64)
        self._matches: list[RowMasks] = []
        if selection.condition or declared.replayed:
            listed = list(zip(manifests, self._parts, strict=True))
            self._matches = row_masks_of(served.config, declared, listed, selection.condition)
            self.rows_by_group = np.fromiter(chain(*(m.counts for m in self._matches)), np.int64)
            self._stored_rows = np.fromiter(chain(*(m.rows for m in self._matches)), np.int64)

    def upstream(self, names: Collection[str]) -> Iterator[tuple[Table, Manifest]]:
        """Yield the partitions of the tables of these names that its rows come from.

        The nearest table is first. Replaced partitions are last, since a build may have run.
        """
        served, own = Served(self.config, self.lake), self.config.tables[self.name]
        every = reversed(self.config.with_upstream([own], only_rows=True)[:-1])
        tables = [table for table in every if table.name in names]
        for table in tables:
            yield from ((table, manifest) for manifest in served.manifests(table.id).values())
        for table in tables:
            kept = self.lake.read_kept(self.lake.kept(table.source, table.name))
            yield from ((table, manifest) for manifest in kept.values())

    @property
    def declared(self) -> Table:
        """Return the table's declaration, with the columns that it is published with."""
        table = self.config.tables[self.name]  # A Table cannot be pickled, so none is kept.
        return table.with_schema(self.published.schema) if self.published else table

    def __len__(self) -> int:
        return self._rows

    @cached_property
    def _rows(self) -> int:
        return int(self.rows_by_group.sum())

    def parts_in(self, manifest: Manifest) -> list[Part]:
        """List a partition's parts that are of the chosen split."""
        return [part for part in manifest.parts if self.split in (None, part.split)]

    def groups_of(self, partition: int) -> Array:
        """Return the numbers of a partition's row groups."""
        return np.arange(*self._first_groups[partition : partition + 2])

    def place_of(self, group: int) -> tuple[int, int, int]:
        """Return the numbers of a row group's partition, its part in that, and itself in that."""
        partition = int(np.searchsorted(self._first_groups, group, "right")) - 1
        place = group - int(self._first_groups[partition])
        for number, part in enumerate(self._parts[partition]):
            if place < len(part.row_groups):
                return partition, number, place
            place -= len(part.row_groups)
        raise IndexError(group)

    def mask_of(self, group: int) -> Array | None:
        """Flag the rows of a row group that are kept, or return None if all are."""
        if self.rows_by_group[group] == self._stored_rows[group]:
            return None
        partition, _, _ = self.place_of(group)
        return self._matches[partition].mask(group - int(self._first_groups[partition]))

    def layout_of(self, manifest: Manifest) -> str:
        """Return a hash that stays the same while the same rows lie in the same row groups."""
        digest = manifest.default_digest or manifest.digest
        return digest_of([digest, [part.row_groups for part in self.parts_in(manifest)]])

    @cached_property
    def pins(self) -> dict[str, str]:
        """Give a short hash of each partition's rows, by its key."""
        kept = [matches.digest for matches in self._matches] or [""] * len(self.manifests)
        return {
            manifest.address.partition.key: digest_of([self.layout_of(manifest), mask])[:8]
            for manifest, mask in zip(self.manifests, kept, strict=True)
        }

    @property
    def row_bytes(self) -> float:
        """Estimate a row's size in memory.

        Parts count by their bytes, which errs toward those with large rows.
        """
        if (replay := self.declared.replayed) and replay.row_bytes:
            labels = 1 + len(self.declared.partitioning.dimensions)
            return replay.row_bytes + 4 * labels
        parts = [part for parts in self._parts for part in parts if part.memory_bytes]
        total = sum(part.memory_bytes for part in parts)
        return sum(part.memory_bytes**2 / part.rows for part in parts) / total if parts else 1

    @property
    def kept_fraction(self) -> float:
        """Return the share that is kept of the rows that have to be read."""
        return len(self) / int(self._stored_rows[self.rows_by_group > 0].sum()) if len(self) else 1
