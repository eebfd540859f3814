"""Find the rows that hold some records, and the records that some rows hold.

A row names its record by an id, or as a sequence of tokens does by `upstream_rows`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.reading import part_batches
from corpus_assets.lake.served import Served
from corpus_assets.spec.batches import UPSTREAM_ROWS
from corpus_assets.spec.methods import FromTable
from corpus_assets.spec.partitions import PartitionId
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, as_arrow, numbers_of

RECORDS = pa.schema([("file", pa.string()), ("record", pa.int64()), ("id", pa.int64())])
Places = list[Array]  # for each of a partition's `row_parts`, the numbers of some rows in it


def as_id(given: object) -> int:
    """Read a record's id, which some tools print without its sign."""
    try:
        number = int(str(given))
    except ValueError:
        number = 2**64
    if not -(2**63) <= number < 2**64:
        raise ConfigError(f"{given!r} is no id. An id is a whole number of 64 bits.")
    return number - 2**64 if number >= 2**63 else number


def has_id(values: pa.Array, ids: Array) -> Array:
    """Flag the entries of a column that are among some sorted ids."""
    if not (len(ids) and pa.types.is_integer(values.type)):
        return np.zeros(len(values), np.bool_)
    own = numbers_of(values.fill_null(0)).astype(np.int64, copy=False)
    found = ids[np.minimum(np.searchsorted(ids, own), len(ids) - 1)] == own
    return np.asarray(found & numbers_of(values.is_valid()) if values.null_count else found)


def lists_with(lists: pa.Array, numbers: Array) -> Array:
    """Flag the lists that have any of some sorted numbers."""
    found = np.zeros(len(lists), np.bool_)
    found[numbers_of(pc.list_parent_indices(lists))[has_id(lists.flatten(), numbers)]] = True
    return found


def numbered_through(manifest: Manifest, places: Places) -> Array:
    """Number some rows of a partition through all its parts, as `upstream_rows` does."""
    starts = np.cumsum([0, *(part.rows for part in manifest.row_parts)])
    return np.concatenate([starts[:0], *map(np.add, places, starts)])


class Records:
    """Look records up in the tables of one state of the lake."""

    def __init__(self, served: Served) -> None:
        self.served, self._config = served, served.config

    def batches(
        self, manifest: Manifest, part: Part, columns: Sequence[str], only: Array | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Read some columns of a part, and with `only` just the rows that have those numbers."""
        flags = None if only is None else np.isin(np.arange(part.rows), only)
        where = self._config, self.served.lake, manifest, part
        return part_batches(*where, columns, only=flags, is_verified=False)

    def numbered_table(self, table: Table) -> Table | None:
        """Return the built-in table whose `upstream_rows` a table has, if there is just one."""
        found = (
            other
            for other in self._config.with_upstream([table], only_rows=True)
            if not other.origin.is_custom and any(c.name == UPSTREAM_ROWS for c in other.columns)
        )
        return own[0] if len(own := list(found)) == 1 else None

    def packed_into(self, numbered: Table, key: PartitionId) -> Manifest:
        """Return the partition whose rows the `upstream_rows` of one partition count."""
        own, first = self.served.manifests(numbered.id).get(key), numbered.dependencies[0]
        upstream = self.served.manifests(first.id).get(key)
        if own and UPSTREAM_ROWS not in own.columns:
            raise DataError(
                f"{own.address} was built by an earlier release, and does not know its records. "
                "Run `corpus build`."
            )
        if not (own and upstream and own.recipe.upstream[first.table] == upstream.digest):
            raise DataError(f"{numbered.address(key)} is behind {first.id}. Run `corpus build`.")
        return upstream

    def at(self, manifest: Manifest, numbers: Array) -> pa.Table:
        """Give the records of some rows of a partition, which are numbered through its parts."""
        wanted, order = np.unique(numbers, return_inverse=True)
        found, first = [RECORDS.empty_table()], 0
        for part in manifest.row_parts:
            if len(own := wanted[(first <= wanted) & (wanted < first + part.rows)] - first):
                batches = self.batches(manifest, part, naming_columns(manifest.columns), own)
                found.append(self.named_by(pa.Table.from_batches(batches), manifest, [part]))
            first += part.rows
        return pa.concat_tables(found).take(as_arrow(order))

    def named_by(self, rows: pa.Table, manifest: Manifest, parts: Iterable[Part]) -> pa.Table:
        """Give the records of rows that have `naming_columns`, and are from these parts."""
        id_column = domains().id_among(rows.column_names)
        ids = rows[id_column].cast(pa.int64()) if id_column else pa.nulls(len(rows), pa.int64())
        if "file" in rows.column_names or not id_column:
            return pa.table([rows["file"], rows["record"], ids], RECORDS.names).cast(RECORDS)
        found, wanted = [RECORDS.empty_table()], np.unique(ids.drop_null().to_numpy())
        for first, part in self._parts_to_search(manifest, parts, id_column):
            for batch in self.batches(first, part, ["file", "record", id_column]):
                own = batch.filter(as_arrow(has_id(batch[id_column], wanted)))
                found.append(pa.table(own.columns, RECORDS.names).cast(RECORDS))
                wanted = np.setdiff1d(wanted, numbers_of(own[id_column]))
            if not len(wanted):
                break
        known = pa.concat_tables(found)
        records = known.take(pc.index_in(ids, known["id"].combine_chunks()))
        return records.set_column(2, "id", ids)

    def _parts_to_search(
        self, manifest: Manifest, parts: Iterable[Part], id_column: str
    ) -> list[tuple[Manifest, Part]]:
        """List the parts of the tables that read files, the likeliest first."""
        table, alike = self._config.tables[manifest.address.table_id], {*map(_place_of, parts)}
        upstream = self._config.with_upstream([table], only_rows=True)
        found = [
            (first, part)
            for other in upstream
            if other.reads_files
            for first in self.served.manifests(other.id).values()
            if id_column in first.columns
            for part in first.parts
        ]
        key = manifest.address.partition
        return sorted(
            found, key=lambda f: (f[0].address.partition != key, _place_of(f[1]) not in alike)
        )


class Search(Records):
    """A search finds the rows that hold any of some records, table by table."""

    def __init__(self, served: Served, ids: Iterable[int]) -> None:
        super().__init__(served)
        self.ids = np.unique(np.fromiter(ids, np.int64))
        self.places, self._numbers = cache(self._places), cache(self._numbers_in)

    def can_search(self, table: Table, columns: Sequence[str]) -> bool:
        """Tell whether a table with these columns says which records its rows hold."""
        is_numbered = UPSTREAM_ROWS in columns or not table.origin.is_custom
        return bool(domains().id_among(columns) or (is_numbered and self._is_packed(table)))

    def _is_packed(self, table: Table) -> bool:
        numbered = self.numbered_table(table)
        return numbered is not None and (table.origin.is_custom or numbered.id == table.id)

    def flags(self, table: Table, key: PartitionId, rows: Mapping[str, pa.Array]) -> Array:
        """Flag the rows of one partition that hold a record. They have the `searched_columns`."""
        if id_column := domains().id_among(rows):
            return has_id(rows[id_column], self.ids)
        numbered, found = self.numbered_table(table), np.zeros(len(rows[UPSTREAM_ROWS]), np.bool_)
        assert numbered
        for own, places in packed_partitions(table, numbered, key, rows):
            lists = rows[UPSTREAM_ROWS].take(as_arrow(places))
            found[places] = lists_with(lists, self._numbers(numbered.id, own))
        return found

    def rules_out(self, table: Table, key: PartitionId) -> bool:
        """Tell, without reading it, that a partition of a table of sequences has no record."""
        numbered = self.numbered_table(table)
        return bool(numbered and numbered.id == table.id) and not len(self._numbers(table.id, key))

    def _numbers_in(self, numbered_id: str, key: PartitionId) -> Array:
        upstream = self.packed_into(self._config.tables[numbered_id], key)
        return numbered_through(upstream, self.places(upstream.address.table_id, key))

    def _places(self, table_id: str, key: PartitionId) -> Places:
        table, manifest = self._config.tables[table_id], self.served.manifests(table_id)[key]
        columns, found = searched_columns(manifest.columns), []
        for part, may_hold in zip(manifest.row_parts, self._may_hold(table, manifest), strict=True):
            batches = self.batches(manifest, part, columns) if may_hold and part.rows else ()
            flags = (self.flags(table, key, dict(zip(columns, b, strict=True))) for b in batches)
            found.append(np.flatnonzero(np.concatenate([np.zeros(0, np.bool_), *flags])))
        return found

    def _may_hold(self, table: Table, manifest: Manifest) -> list[bool]:
        """Flag the parts to read. One that is made from a part without the records has none."""
        key = manifest.address.partition
        if isinstance(table.method, FromTable):
            first = table.dependencies[0]
            upstream = self.served.manifests(first.id).get(key)
            is_its_own = upstream and upstream.digest == manifest.recipe.upstream.get(first.table)
            if upstream and is_its_own and len(upstream.row_parts) == len(manifest.row_parts):
                return [len(own) > 0 for own in self.places(first.id, key)]
        return [not self.rules_out(table, key)] * len(manifest.row_parts)


def naming_columns(columns: Sequence[str]) -> list[str]:
    """Choose the columns that name a row's record: its place in the input, and its id."""
    place = ["file", "record"] if {"file", "record"} <= {*columns} else []
    return [*place, *filter(None, [domains().id_among(columns)])]


def searched_columns(columns: Sequence[str]) -> list[str]:
    """Choose the columns that show whether a row holds a record with a given id."""
    if id_column := domains().id_among(columns):
        return [id_column]
    return [name for name in (UPSTREAM_ROWS, "month", "shard") if name in columns]


def packed_partitions(
    table: Table, numbered: Table, key: PartitionId, rows: Mapping[str, pa.Array]
) -> Iterator[tuple[PartitionId, Array]]:
    """Divide some sequences by the partition in which they were packed."""
    count, dimensions = len(rows[UPSTREAM_ROWS]), numbered.partitioning.dimensions
    if table.partitioned_by == numbered.partitioned_by:
        yield key, np.arange(count)
        return
    if not rows.keys() >= {*dimensions}:
        raise ConfigError(f"To be traced, {table.id} has to keep {' and '.join(dimensions)}.")
    labels = (
        rows[n].to_pylist() if n in dimensions else [None] * count for n in PartitionId._fields
    )
    places = dict[PartitionId, list[int]]()
    for place, own in enumerate(map(PartitionId, *labels)):
        places.setdefault(own, []).append(place)
    yield from ((own, np.array(some)) for own, some in places.items())


def _place_of(part: Part) -> tuple[str, int]:
    return part.split, part.number
