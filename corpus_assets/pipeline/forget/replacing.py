"""Decide what takes the place of each partition that may hold a forgotten record.

Rows that name their record are filtered out. Any other partition, such as a vocabulary or a user's
aggregate, is made again as its version made it. If that cannot be done, it is emptied.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.config import Config
from corpus_assets.domains import domains
from corpus_assets.errors import CorpusError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.lake.drafts import DraftLake
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.recording import config_at
from corpus_assets.lake.records import Places, Search, has_id, lists_with, numbered_through
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.build.drafting import draft_partition
from corpus_assets.pipeline.forget.filtering import (
    Renumbering,
    emptied,
    without_quotes,
    without_rows,
)
from corpus_assets.pipeline.forget.finding import Found, Hits, RowKey, Stored, key_of, read_part
from corpus_assets.pipeline.plan.readability import Readability
from corpus_assets.pipeline.plan.recipes import recipe_for
from corpus_assets.spec.batches import UPSTREAM_ROW, UPSTREAM_ROWS
from corpus_assets.spec.methods import FromFunction, FromQuery, RowOrder
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.arrays import Array, as_arrow, numbers_of
from corpus_assets.util.workers import Workers


class Change(NamedTuple):
    """A change holds a partition's new manifest, or None if it stays as it is."""

    manifest: Manifest | None = None
    removed: Places | None = None  # If this is None, the new rows are not some of the old ones.

    @property
    def is_remade(self) -> bool:
        return self.manifest is not None and self.removed is None

    @property
    def changes_rows(self) -> bool:
        return self.is_remade or any(map(len, self.removed or ()))


def replacements(
    config: Config, lake: Lake, found: Found, scratch: Path, workers: Workers
) -> dict[str, Manifest]:
    """Give the new manifests by the paths of the old ones. Their new files lie in `scratch`."""
    changes, drafts = dict[str, Change](), DraftLake.over(lake, scratch)
    custom = _custom_tables(found)
    for number in lake.versions.numbers():
        in_version = {own.manifest.address: own for own in found.stored if number in own.versions}
        if any(own.name not in changes for own in in_version.values()):
            past = config_at(config, number)
            _Version(past, in_version, found, changes, scratch, workers).run(custom)
    # What is left are orphans, and partitions that were replaced before any version had them.
    for own in (own for own in found.stored if own.name not in changes):
        changes[own.name] = _without_lineage(
            drafts, own, found, own.manifest.address.table_id in custom
        )
    return {name: change.manifest for name, change in changes.items() if change.manifest}


def _without_lineage(lake: DraftLake, stored: Stored, found: Found, is_custom: bool) -> Change:
    """Treat a partition of which it is not known what it was made from."""
    manifest, hits = stored.manifest, found.hits.get(stored.name)
    if RAW not in manifest.recipe.upstream:
        if not _may_hold(manifest, found, is_custom):
            return Change()
        is_numbered = {UPSTREAM_ROW, UPSTREAM_ROWS}.intersection(manifest.columns)
        # A user's query or function may give a row any id, or the text of several records.
        if (
            is_custom
            or is_numbered
            or not (domains().id_among(manifest.columns) and manifest.parts)
        ):
            return Change(emptied(lake, manifest))
    return (
        Change(without_rows(lake, manifest, None, hits.rows, hits.rejects), hits.rows)
        if hits
        else Change()
    )


def _may_hold(manifest: Manifest, found: Found, is_custom: bool) -> bool:
    """Tell whether any partition that a manifest may have been made from has a match."""
    matched = [own.manifest for own in found.stored if own.name in found.hits]
    if is_custom or any("." in name for name in manifest.recipe.upstream):  # It may read any table.
        return bool(matched)
    own = (other.address.partition for other in matched if other.source == manifest.source)
    return any(manifest.address.partition in (key, WHOLE.id) for key in own)


def _custom_tables(found: Found) -> set[str]:
    """Name the tables that a user's query or function made, and all that were made from those."""
    manifests = [own.manifest for own in found.stored if RAW not in own.manifest.recipe.upstream]
    custom = {m.address.table_id for m in manifests if m.recipe.settings.keys() & {"sql", "python"}}
    links = {
        (name if "." in name else f"{m.source}.{name}", m.address.table_id)
        for m in manifests
        for name in m.recipe.upstream
    }
    while later := {table for upstream, table in links if upstream in custom} - custom:
        custom |= later
    return custom


class _Version:
    """Go through the tables of one version, each after those that it reads."""

    def __init__(
        self,
        config: Config,
        stored: dict[Address, Stored],
        found: Found,
        changes: dict[str, Change],
        scratch: Path,
        workers: Workers,
    ) -> None:
        self._config, self._stored, self._found, self._changes = config, stored, found, changes
        lake = Lake.of(config)
        # A version that has lost some manifests is not refused, as the others may hold records.
        lake = replace(lake, at=lake.at and lake.at.model_copy(update={"partitions": {}}))
        self._served, self._workers = Served(config, lake), workers
        self._lake = DraftLake.over(self._served.lake, scratch)
        self._inputs = replace(Inputs.of(config), remembered={})
        self._readability, self._search = Readability(self._served), Search(self._served, found.ids)
        matched = (found.hits[own.name] for own in stored.values() if own.name in found.hits)
        self._keys: set[RowKey] = {key for hits in matched for key in hits.keys}

    def run(self, custom: set[str]) -> None:
        for table in self._config.tables.values():
            for key in self._served.manifests(table.id):
                stored = self._stored[table.address(key)]
                if stored.name not in self._changes:
                    self._changes[stored.name] = self._change(table, stored, table.id in custom)
                if new := self._changes[stored.name].manifest:
                    self._lake.drafts[new.address] = new

    def _change(self, table: Table, stored: Stored, is_custom: bool) -> Change:
        manifest, hits = stored.manifest, self._found.hits.get(stored.name)
        if table.reads_files:
            return self._filtered(table, manifest, hits) if hits else Change()
        graph = self._readability.graph(table.source)
        is_alike = manifest.partition_source == table.partitioned_by
        read = [self._stored.get(at) for at in graph.upstream_of(manifest.address) if is_alike]
        upstream = [own for own in read if own and own.name in self._changes]
        partition = graph.listing(table).partitions.get(manifest.address.partition.key, WHOLE)
        source, before = self._config.source(table.source), [own.manifest for own in upstream]
        recipe = recipe_for(self._inputs, source, table, partition, before)
        digests = recipe.model_copy(update={"settings": manifest.recipe.settings})
        if not (is_alike and len(upstream) == len(read) and digests.is_met_by(manifest.recipe)):
            return _without_lineage(self._lake, stored, self._found, is_custom)
        changes = [self._changes[own.name] for own in upstream]
        reads_rejects = any(other.reads_rejects for other in table.dependencies)
        if not (hits or any(c.changes_rows or (reads_rejects and c.manifest) for c in changes)):
            return Change()
        can_filter = not any(change.is_remade for change in changes)
        filtered = partial(self._filtered_like, table, manifest, hits, upstream)
        if can_filter and _keeps_records(table, manifest) and (change := filtered()):
            return change
        was_emptied = any(c.manifest and c.manifest.forgotten == "all" for c in changes)
        if (
            not was_emptied
            and recipe.is_met_by(manifest.recipe)
            and (change := self._remade(manifest))
        ):
            return change
        return (can_filter and filtered()) or Change(emptied(self._lake, manifest))

    def _remade(self, old: Manifest) -> Change | None:
        """Build a partition again. Its side files and functions are known to be the same."""
        graph = self._readability.graph(old.source)
        try:
            new = draft_partition(self._inputs, self._lake, graph, old.address, self._workers)
        except CorpusError:
            return None
        same = {name: getattr(old, name) for name in ("built_at", "first_version")}
        new = new.model_copy(update=same | without_quotes(old) | {"forgotten": "some"})
        return Change(new, [] if new.digest == old.digest else None)

    def _filtered(self, table: Table, manifest: Manifest, hits: Hits) -> Change:
        return Change(without_rows(self._lake, manifest, table, hits.rows, hits.rejects), hits.rows)

    def _filtered_like(
        self, table: Table, manifest: Manifest, hits: Hits | None, upstream: Sequence[Stored]
    ) -> Change | None:
        """Filter a partition as its upstream was, or return None if its rows name no records."""
        gone = [np.zeros(0, np.int64)] * len(manifest.row_parts)
        is_ours, renumbering = not isinstance(table.method, FromQuery | FromFunction), {}
        has_key = partial(self._has_key, manifest)
        if manifest.unstored_parts:
            try:
                gone = self._search.places(table.id, manifest.address.partition)
            except CorpusError:  # It is out of date, and so cannot be read in any case.
                return None
        elif id_column := domains().id_among(manifest.columns):
            if not (is_ours or self._has_ids_of(upstream, manifest, id_column)):
                return None
            gone = hits.rows if hits else gone
        elif is_ours and UPSTREAM_ROWS in manifest.columns:
            numbers = numbered_through(upstream[0].manifest, self._removed(upstream[0]))
            gone = self._places(
                manifest, [UPSTREAM_ROWS], lambda rows: lists_with(rows[0], numbers)
            )
            renumbering = dict.fromkeys(range(len(gone)), (UPSTREAM_ROWS, numbers))
        elif is_ours and (columns := _key_columns(table, manifest)):
            gone = self._places(manifest, columns, has_key)
        else:
            return None
        if is_ours and table.lists_removals:
            renumbering = dict(self._renumbering(table, manifest, upstream))
        # A later table's reject has only the place of its record, and an error that may quote it.
        rejects = self._places(manifest, ["file", "record"], has_key, is_reject=True)
        if not any(map(len, [*gone, *rejects, *(numbers for _, numbers in renumbering.values())])):
            return Change()
        return Change(without_rows(self._lake, manifest, table, gone, rejects, renumbering), gone)

    def _has_ids_of(self, upstream: Sequence[Stored], manifest: Manifest, id_column: str) -> bool:
        """Tell by its first rows whether a user's table passes ids on, or makes up its own."""
        batches = (
            b for p in manifest.parts for b in read_part(self._lake, manifest, p, [id_column])
        )
        if (first := next(batches, None)) is None:
            return True
        if not pa.types.is_integer(first[0].type) or first[0].null_count:
            return False
        unknown = np.unique(numbers_of(first[0]).astype(np.int64))
        with suppress(CorpusError):  # An upstream that cannot be read shows nothing.
            for other in (own.manifest for own in upstream if id_column in own.manifest.columns):
                for part in (part for part in other.row_parts if len(unknown)):
                    for ids in self._search.batches(other, part, [id_column]):
                        known = ids[0].filter(as_arrow(has_id(ids[0], unknown)))
                        unknown = np.setdiff1d(unknown, numbers_of(known).astype(np.int64))
        return not len(unknown)

    def _removed(self, stored: Stored) -> Places:
        none = [np.zeros(0, np.int64)] * len(stored.manifest.row_parts)
        return self._changes[stored.name].removed or none

    def _renumbering(
        self, table: Table, manifest: Manifest, upstream: Sequence[Stored]
    ) -> Renumbering:
        """Pair each part of a table of removals with the rows that its upstream's part has lost."""
        found = dict[int, tuple[str, Array]]()
        for other in (
            o for o in upstream if o.manifest.address.table_id == table.dependencies[0].id
        ):
            own = manifest.slices.get(other.manifest.address.partition.key)
            places = own.parts if own else range(0 if manifest.slices else len(manifest.parts))
            pairs = zip(places, self._removed(other), strict=False)
            found |= {place: (UPSTREAM_ROW, gone) for place, gone in pairs if place is not None}
        return found

    def _places(
        self,
        manifest: Manifest,
        columns: list[str],
        flags: Callable[[pa.RecordBatch], Array],
        is_reject: bool = False,
    ) -> Places:
        parts = manifest.reject_parts if is_reject else manifest.parts
        each = (map(flags, read_part(self._lake, manifest, p, columns, is_reject)) for p in parts)
        return [np.flatnonzero(np.concatenate([np.zeros(0, np.bool_), *own])) for own in each]

    def _has_key(self, manifest: Manifest, rows: pa.RecordBatch) -> Array:
        keys = rows.to_struct_array() if rows.num_columns > 1 else rows.column(0)
        records = pa.array({key[-1] for key in self._keys}, pa.int64())
        is_near = pc.is_in(keys.field("record"), records)
        flags = np.array(numbers_of(is_near))
        flags[flags] = [key_of(manifest, k) in self._keys for k in keys.filter(is_near).to_pylist()]
        return flags


def _keeps_records(table: Table, manifest: Manifest) -> bool:
    """Tell whether each row holds one record, and nothing of any other."""
    if isinstance(table.method, FromQuery):
        id_column = domains().id_among(manifest.columns)
        origins = {column for _, column in table.method.origins.get(id_column or "", ())}
        return table.method.order == RowOrder.BY_PART and origins == {id_column}
    return UPSTREAM_ROWS not in manifest.columns


def _key_columns(table: Table, manifest: Manifest) -> list[str]:
    """Name the columns that hold the key of a row's record, in a table that lacks its id."""
    if {"file", "record"} <= {*manifest.columns}:
        return ["file", "record"]
    structs = (column for column in table.columns if pa.types.is_struct(column.type))
    return [column.name for column in structs if "record" in column.type.names][:1]
