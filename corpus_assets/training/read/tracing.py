"""Tell which records a step of an epoch holds, and which steps hold a record."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.records import (
    RECORDS,
    Records,
    Search,
    naming_columns,
    packed_partitions,
    searched_columns,
)
from corpus_assets.lake.served import Served
from corpus_assets.spec.batches import UPSTREAM_ROWS
from corpus_assets.spec.columns import schema_of
from corpus_assets.training.plan.orders import Order
from corpus_assets.training.plan.row_ranges import RowRanges
from corpus_assets.training.plan.sharding import Rows
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.training.read.feed import Feed
from corpus_assets.training.read.row_groups import RowGroups
from corpus_assets.util.arrays import Array, as_arrow, numbers_of

_TRACE = pa.schema([("row", pa.int64()), ("source", pa.string()), *RECORDS])
_ROW_BITS = 32  # A row is named by one number: its row group, and then its place in that group.


def trace(feed: Feed, step: int, lanes: int | None) -> pa.Table:
    """List the records in one step's batch, by their row in it."""
    sharding, rows, number = feed.find_step(step, lanes)
    start, size = min(number * sharding.batch_size, len(rows)), sharding.batch_size
    stop = min(start + size, len(rows))
    if feed.tail == "pad" and start == stop:
        rows, start, stop = feed.rows.share(0, 1), 0, 1
    owners, named = _planned(rows, start, stop)
    if feed.tail == "pad":
        owners, named = np.resize(owners, size), np.resize(named, size)
    found, labels = [_TRACE.empty_table()], feed.reader.labels.to_pylist()
    for owner, table in enumerate(feed.reader.tables):
        in_batch = np.flatnonzero(owners == owner)
        for places, records in _records_of(Records(_served(feed, table)), table, named[in_batch]):
            source = pa.repeat(labels[owner], len(places))
            found.append(pa.table([in_batch[places], source, *records.columns], schema=_TRACE))
    return pa.concat_tables(found).sort_by("row").combine_chunks()


def steps_of(feed: Feed, record_id: int, lanes: int | None) -> list[int]:
    """List the steps whose batches hold any of a record."""
    wanted = [_rows_with(Search(_served(feed, t), [record_id]), t) for t in feed.reader.tables]
    found = set[int]()
    for steps, sharding, rows in feed.stretches(lanes):
        for lane in range(sharding.lanes if feed.rank < sharding.world_size else 0):
            own, lane_steps = sharding.lane(rows, feed.rank, lane), steps[lane :: sharding.lanes]
            numbers = {place // sharding.batch_size for place in _places_of(own, wanted)}
            if feed.tail == "pad" and any(True for _ in _places_of(feed.rows.share(0, 1), wanted)):
                # A batch without rows of its own is filled with the epoch's first row.
                numbers.update(range(-(-len(own) // sharding.batch_size), len(lane_steps)))
            found.update(lane_steps[number] for number in numbers if number < len(lane_steps))
    return sorted(found)


def _served(feed: Feed, table: TableSnapshot) -> Served:
    """Open the loader's version, since the tables before its own may have been rebuilt."""
    version = table.lake.at or table.lake.versions.get(feed.start.lake_version or 0)
    return Served(table.config, replace(table.lake, at=version))


def _named_rows(order: Order, skipped: int) -> Iterator[Array]:
    for ranges, picks in order.chunks(skipped):
        groups, places = ranges.at(np.arange(len(ranges)) if picks is None else picks)
        yield (groups.astype(np.int64) << _ROW_BITS) + places


def _planned(rows: Rows, start: int, stop: int) -> tuple[Array, Array]:
    """Give the table of each of some planned rows, and its name in that table."""
    before, after, picks = rows.interleaving.stretch(start, stop)
    named = [np.zeros(0, np.int64)]
    for order, first, count in zip(rows.orders, before.tolist(), after - before, strict=True):
        chunks = _named_rows(order, first)
        while count:
            named.append(next(chunks)[:count])
            count -= len(named[-1])
    return np.repeat(np.arange(len(before)), after - before)[picks], np.concatenate(named)[picks]


def _places_of(rows: Rows, wanted: list[Array]) -> Iterator[int]:
    for owner, (order, own) in enumerate(zip(rows.orders, wanted, strict=True)):
        done = 0
        for named in _named_rows(order, 0) if len(own) else ():
            for place in np.flatnonzero(np.isin(named, own)).tolist():
                yield rows.interleaving.place_of(owner, done + place)
            done += len(named)


def _columns(table: TableSnapshot, names: list[str]) -> RowGroups:
    schema = schema_of(table.declared.stored_columns)
    return RowGroups(table, pa.schema(map(schema.field, names)), Encoding())


def _whole_group(groups: RowGroups, table: TableSnapshot, group: int) -> list[pa.Array]:
    return groups.columns(RowRanges.whole(np.array([group]), table.rows_by_group))


def _refuse_untraceable(records: Records, table: TableSnapshot, names: list[str]) -> None:
    """Raise unless a table's rows name their records, or say which rows they were packed from."""
    numbered = records.numbered_table(table.declared)
    old = [
        manifest.address for manifest in table.manifests if UPSTREAM_ROWS not in manifest.columns
    ]
    if old and numbered and numbered.id == table.name:
        raise DataError(
            f"{old[0]} was built by an earlier release, and does not know its "
            "records. Run `corpus build`, and make the loader again."
        )
    if not (numbered and UPSTREAM_ROWS in names):
        raise ConfigError(
            f"{table.name} does not say which records its rows hold. For that, a table needs a "
            f"record's id, or the `{UPSTREAM_ROWS}` of one table of tokens."
        )


def _records_of(
    records: Records, table: TableSnapshot, named: Array
) -> Iterator[tuple[Array, pa.Table]]:
    """Yield the records of some rows, each with the place of its row among those."""
    every = [column.name for column in table.declared.stored_columns]
    if not (names := naming_columns(every)):
        _refuse_untraceable(records, table, names := searched_columns(every))
    groups, reading = named >> _ROW_BITS, _columns(table, names)
    by_partition = dict[int, list[int]]()
    for group in np.unique(groups).tolist():
        by_partition.setdefault(table.place_of(group)[0], []).append(group)
    for partition, own in by_partition.items():
        manifest, read = table.manifests[partition], []
        places = [np.flatnonzero(groups == group) for group in own]
        for group, some in zip(own, places, strict=True):
            whole = pa.table(_whole_group(reading, table, group), names)
            read.append(whole.take(as_arrow(named[some] - (group << _ROW_BITS))))
        rows, every_place = pa.concat_tables(read), np.concatenate(places)
        if UPSTREAM_ROWS not in names:
            parts = (table.parts_in(manifest)[table.place_of(group)[1]] for group in own)
            yield every_place, records.named_by(rows, manifest, parts)
            continue
        numbered, columns = (
            records.numbered_table(table.declared),
            {n: rows[n].combine_chunks() for n in names},
        )
        assert numbered
        key = manifest.address.partition
        for packed, some in packed_partitions(table.declared, numbered, key, columns):
            lists = columns[UPSTREAM_ROWS].take(as_arrow(some))
            found = records.at(records.packed_into(numbered, packed), numbers_of(lists.flatten()))
            yield every_place[some][numbers_of(pc.list_parent_indices(lists))], found


def _rows_with(search: Search, table: TableSnapshot) -> Array:
    """Name the rows of a table that hold the record which is searched for."""
    declared, found = table.declared, [np.zeros(0, np.int64)]
    names = searched_columns([column.name for column in declared.stored_columns])
    if not naming_columns(names):
        _refuse_untraceable(search, table, names)
    reading = _columns(table, names)
    for partition, manifest in enumerate(table.manifests):
        key = manifest.address.partition
        for group in [] if search.rules_out(declared, key) else table.groups_of(partition).tolist():
            if table.rows_by_group[group]:
                columns = dict(zip(names, _whole_group(reading, table, group), strict=True))
                found.append(
                    (group << _ROW_BITS) + np.flatnonzero(search.flags(declared, key, columns))
                )
    return np.concatenate(found)
