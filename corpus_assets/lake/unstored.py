"""Read a table that is not stored, by making its rows again from the files of an earlier one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.config.conditions import Condition, where_of
from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part, Recipe
from corpus_assets.lake.removals import read_removals, removal_parts, removals_among
from corpus_assets.lake.served import Served
from corpus_assets.spec.batches import UPSTREAM_ROW
from corpus_assets.spec.columns import LABELS
from corpus_assets.spec.methods import FromTable
from corpus_assets.spec.replay import Replay
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import REPEATED, Array, numbers_of, repeated
from corpus_assets.util.arrow_types import conformed

Chosen = tuple[pa.RecordBatch, Array | None]
_WIDE_VALUE_BYTES, _LABEL_BYTES = 64, 4


class Removals(NamedTuple):
    """Hold a partition of a table of removals, and its part for each part of the rows."""

    manifest: Manifest
    parts: list[Part | None]


@dataclass(frozen=True)
class UnstoredPartition:
    """An unstored partition has one part for each part of the stored one that it is made from."""

    lake: Lake
    table: Table
    stored: Manifest
    removals: Sequence[Removals] = ()  # of each stage from the stored table on
    where: Condition | None = None

    @classmethod
    def of(
        cls, config: Config, lake: Lake, table: Table, known: Manifest, built: Recipe | None = None
    ) -> "UnstoredPartition":
        """Open a partition, or raise a DataError if its rows would not be those that were built.

        `known` is a manifest of the same partition, of this table or of one that it is made from.
        `known` is used in place of the published manifest, and `built` in place of its recipe.
        """

        def manifest_of(name: str) -> Manifest | None:
            address = known.address._replace(table=name)
            return known if known.table == name else lake.manifest(address)

        own = manifest_of(table.name)
        built = built or (own.recipe if own else None)
        read = [found for other in table.dependencies if (found := manifest_of(other.table))]
        digests = {manifest.table: manifest.digest for manifest in read}
        now = Recipe(code_version=table.version, settings=dict(table.settings), upstream=digests)
        # A partition that was never built has no recipe to contradict, but may lack its checks.
        is_current = now.is_met_by(built) if built else not table.checks.users
        if len(read) < len(table.dependencies) or not is_current:
            raise DataError(
                f"{table.address(known.address.partition)} is not stored, and is out of date, so "
                "its rows cannot be made again. Run `corpus build`."
            )
        upstream, *removing = read
        removals = [Removals(other, removal_parts(lake, other, upstream)) for other in removing]
        if upstream.table == table.stored_name:
            return cls(lake, table, with_files(upstream), removals, where_of(config.tables, table))
        before = cls.of(config, lake, config.tables[upstream.address.table_id], known)
        return cls(lake, table, before.stored, [*before.removals, *removals])

    @property
    def replay(self) -> Replay:
        assert self.table.storage.replay
        return self.table.storage.replay

    def chosen(
        self,
        place: int,
        reads: Sequence[str],
        is_verified: bool = False,
        most_rows: int | None = None,
    ) -> Iterator[Chosen]:
        """Yield batches of one stored part, each with a flag for each record unless all are kept.

        Without `most_rows`, they are those from which a build would make its row groups.
        """
        table, stored, replay = self.table, self.stored, self.replay
        assert isinstance(table.method, FromTable)
        filtered_by = self.where.columns(stored.columns) if self.where else []
        wanted = dict.fromkeys([*reads, *replay.choosing_reads, *filtered_by])
        names = [name for name in wanted if name in stored.columns] or ["split"]
        size, spans = most_rows or table.method.upstream_rows_per_group, most_rows is not None
        part, survives, first = stored.parts[place], self._survivors(place), 0
        if replay.spared:
            ((removing, parts),) = self.removals
            gone = read_removals(self.lake, removing, parts[place], {*replay.removal_reads})
        for rows in self.lake.batches(stored, part, names, size, spans, is_verified):
            flags = [] if survives is None else [survives[first : first + len(rows)]]
            flags += [self.where.mask(pa.table(rows))] if self.where else []
            masks = [np.repeat(own, replay.lengths(rows)) for own in flags]
            masks += [] if (kept := replay.kept(rows)) is None else [kept]
            if replay.spared:
                masks.append(replay.spared(rows, removals_among(gone, first, len(rows))))
            yield rows, np.logical_and.reduce(masks) if masks else None
            first += len(rows)

    def batches(
        self,
        place: int,
        schema: pa.Schema,
        is_verified: bool = False,
        only: Array | None = None,
        least_bytes: int = 0,
    ) -> Iterator[pa.RecordBatch]:
        """Yield some columns of one part's rows. A column that the partition lacks is null.

        Stored batches are joined until they and what is made of them take about `least_bytes`.
        """
        labels = {"split", *self.stored.address.partition.dimensions}
        own = [name for name in schema.names if name not in labels]
        chosen = self.chosen(place, self.replay.reads(own), is_verified)
        try:
            for rows, mask in _joined(chosen, self.replay, schema, least_bytes):
                if only is not None:
                    if mask is None:
                        mask = np.ones(self.replay.lengths(rows).sum(), np.bool_)
                    places = np.flatnonzero(mask)
                    mask[places], only = only[: len(places)], only[len(places) :]
                if len(made := self.made(self.stored.parts[place], rows, mask, own)):
                    yield from conformed(made, schema).to_batches()
        except (OSError, pa.ArrowException) as error:
            path = self.lake.part_file(self.stored, self.stored.parts[place])
            raise DataError(f"{path} cannot be read: {str(error).strip()}") from None

    def made(
        self, part: Part, rows: pa.RecordBatch, mask: Array | None, names: Sequence[str]
    ) -> pa.Table:
        """Make the labels of the flagged records, and those named columns that can be made."""
        count = int(self.replay.lengths(rows).sum() if mask is None else np.count_nonzero(mask))
        present = [name for name in names if {*self.replay.reads([name])} <= {*rows.schema.names}]
        columns = self.replay.chosen_columns(rows, present, mask)
        return pa.table(with_labels(columns, LABELS, self.stored, part, count))

    def _survivors(self, place: int) -> Array | None:
        """Flag the rows of a stored part that no stage removes. Each numbers the rows it got."""
        if not self.removals or self.replay.spared:
            return None
        survives = np.ones(self.stored.parts[place].rows, np.bool_)
        for manifest, parts in self.removals:
            gone = read_removals(self.lake, manifest, parts[place], set())[UPSTREAM_ROW]
            survives[np.flatnonzero(survives)[numbers_of(gone.chunk(0))]] = False
        return survives


def _joined(
    chosen: Iterator[Chosen], replay: Replay, schema: pa.Schema, least_bytes: int
) -> Iterator[Chosen]:
    record_bytes = _LABEL_BYTES + sum(
        kind.bit_width // 8
        if kind == REPEATED or pa.types.is_primitive(kind)
        else _WIDE_VALUE_BYTES
        for kind in schema.types
    )

    def size_of(rows: pa.RecordBatch) -> int:
        return int(rows.nbytes + record_bytes * replay.lengths(rows).sum())

    for first in chosen:
        held, size = [first], size_of(first[0])
        while size < least_bytes and (more := next(chosen, None)):
            held.append(more)
            size += size_of(more[0])
        if len(held) == 1:
            yield first
            continue
        batches, masks = zip(*held, strict=True)
        yield pa.concat_batches(batches), None if masks[0] is None else np.concatenate(masks)


def stored_manifests(served: Served, table: Table) -> list[Manifest]:
    """Give the manifests of the partitions that hold a table's rows, in the order of their keys."""
    stored = served.manifests(f"{table.source}.{table.stored_name}")
    removals = [] if table.is_stored else [served.manifests(d.id) for d in table.dependencies[1:]]
    return [manifest for key, manifest in stored.items() if all(key in own for own in removals)]


def lacks_files(manifest: Manifest) -> str | None:
    """Say what is wrong if a table that corpus.toml stores was built without files."""
    if manifest.unstored_parts:
        return (
            f"{manifest.address} was built with `unstored`, and has no files. Run `corpus build`."
        )
    return None


def with_files(manifest: Manifest) -> Manifest:
    """Return a manifest, or raise a DataError if its parts are no files."""
    if problem := lacks_files(manifest):
        raise DataError(problem)
    return manifest


def with_labels(
    columns: Mapping[str, pa.Array], names: Iterable[str], manifest: Manifest, part: Part, rows: int
) -> dict[str, pa.Array]:
    """Add to the given columns those of the named ones that are the same throughout a part."""
    labels = {"split": part.split, "month": manifest.month, "shard": manifest.shard}
    made = {name: repeated(text, rows) for name in names if (text := labels.get(name)) is not None}
    return {**made, **columns}


def unstored_partition(config: Config, lake: Lake, manifest: Manifest) -> UnstoredPartition:
    """Open the partition that a manifest without files describes, published or not."""
    if (table := config.tables[manifest.address.table_id]).is_stored:
        raise DataError(str(lacks_files(manifest)))
    if manifest.stored_schema:
        table = table.with_schema(manifest.stored_schema)
    return UnstoredPartition.of(config, lake, table, manifest)
