"""Hold a table as it was at one moment: its partitions, their row groups, and the rows to keep."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from corpus_assets.config import Config
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.schemas import schema_in_lake
from corpus_assets.spec.columns import BOARD
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.mask_cache import RowMasks
from corpus_assets.training.plan.row_masks import row_masks_of
from corpus_assets.training.plan.selection import Selection
from corpus_assets.util.arrays import Array
from corpus_assets.util.hashing import digest_of


class TableSnapshot:
    """A snapshot pins a table's partitions, and numbers the row groups through all of them."""

    def __init__(
        self, config: Config, name: str, manifests: Sequence[Manifest], selection: Selection
    ) -> None:
        self.name, self.lake, self.manifests = name, Lake.of(config), manifests
        self.split, self._config = selection.split, config
        self.published = schema_in_lake(self.lake, config.tables[name])
        declared = self.declared
        self.has_boards = any(column.type == BOARD for column in declared.stored_columns)
        self._parts = [self.parts_in(manifest) for manifest in manifests]
        stored = [[rows for part in parts for rows in part.row_groups] for parts in self._parts]
        self._first_groups = np.cumsum([0, *map(len, stored)])
        self.rows_by_group = self._stored_rows = np.fromiter(chain(*stored), np.int64)
        self._matches: list[RowMasks] = []
        if selection.condition or declared.replayed:
            listed = list(zip(manifests, self._parts, strict=True))
            self._matches = row_masks_of(config, declared, listed, selection.condition)
            self.rows_by_group = np.fromiter(chain(*(m.counts for m in self._matches)), np.int64)
            self._stored_rows = np.fromiter(chain(*(m.rows for m in self._matches)), np.int64)

    @property
    def declared(self) -> Table:
        """Return the table's declaration, with the columns that it is published with."""
        table = self._config.tables[self.name]  # not kept, since a Table cannot be pickled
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
        return digest_of([manifest.digest, [part.row_groups for part in self.parts_in(manifest)]])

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
            return replay.row_bytes + 4 * (1 + len(self.declared.dimensions))  # with its labels
        parts = [part for parts in self._parts for part in parts if part.memory_bytes]
        total = sum(part.memory_bytes for part in parts)
        return sum(part.memory_bytes**2 / part.rows for part in parts) / total if parts else 1

    @property
    def kept_fraction(self) -> float:
        """Return the share that is kept of the rows that have to be read."""
        return len(self) / int(self._stored_rows[self.rows_by_group > 0].sum()) if len(self) else 1
