"""Count the rows that two sets of partitions have in common, in bounded memory.

Each row becomes a hash of its key and a hash of its content. DuckDB writes those to buckets on
disk, and then compares one bucket at a time.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import duckdb

from corpus_assets.domains import domains
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.lake.unstored import unstored_partition
from corpus_assets.spec.batches import REASON, UPSTREAM_ROW, UPSTREAM_ROWS
from corpus_assets.spec.display import Row
from corpus_assets.util.scratch import spilling_database
from corpus_assets.util.sql import IN_UTC, identifier, literal, select_files

ADDED, REMOVED, CHANGED = KINDS = ("added", "removed", "changed")
# These columns say where a row lies in the lake, and change when other rows do.
PLACING = {UPSTREAM_ROW, UPSTREAM_ROWS, "month", "shard"}
_ROWS_PER_BUCKET, _MOST_BUCKETS, _EXAMPLES, _THREADS = 2_000_000, 200, 3, 2
_OLD, _NEW, _OLD_REMOVALS, _NEW_REMOVALS = range(4)
# The rows of one key are paired by content first. Those that are left on both sides have changed.
_COMPARE = f"""
CREATE OR REPLACE TEMP TABLE keys AS
WITH contents AS (
    SELECT key, sum(if(side = {_OLD}, 1, -1))::BIGINT AS lost
    FROM bucket WHERE side <= {_NEW} GROUP BY key, content HAVING lost <> 0
), unpaired AS (
    SELECT key, sum(greatest(lost, 0))::BIGINT AS had, sum(greatest(-lost, 0))::BIGINT AS has
    FROM contents GROUP BY key
)
SELECT key, least(had, has) AS changed, had - changed AS removed, has - changed AS added
FROM unpaired"""
# The other side's removals give a row's reason. Without one, the row's own label counts.
_BY_LABEL = """
SELECT label, sum(count)::BIGINT FROM (
    SELECT any_value({0}) AS count, arg_max(label, side) AS label
    FROM keys JOIN bucket USING (key) WHERE {0} > 0 AND side IN ({1}, {2}) GROUP BY key
) GROUP BY label"""
Example = tuple[Row | None, Row | None]  # as it was, and as it is


class Side(NamedTuple):
    """A side is some partitions of a table, and those that say why it lacks other rows."""

    served: Served
    manifests: Sequence[Manifest]
    removals: Sequence[Sequence[Manifest]] = ()  # by table


@dataclass
class Comparison:
    """A comparison counts the rows of each kind, and holds a few as examples."""

    key: list[str]  # the columns by which rows were matched
    counts: Counter[str] = field(default_factory=Counter)
    # By kind, this counts rows by their reason, or else their file, or else their partition.
    labels: dict[str, Counter[str]] = field(default_factory=dict)
    examples: dict[str, list[Example]] = field(default_factory=dict)


class _Rows(NamedTuple):
    database: duckdb.DuckDBPyConnection  # with the view `compared`
    types: dict[str, str]  # by column; empty if there are no rows


def compare_rows(
    old: Side, new: Side, scratch: Path, with_examples: bool, ignored: set[str]
) -> Comparison:
    """Match rows by their place in the input, or by their ids, or else by their content."""
    with (
        _rows(old.served, old.manifests, scratch) as before,
        _rows(new.served, new.manifests, scratch) as after,
    ):
        had, has = ({n: o.types[n] for n in o.types if n not in ignored} for o in (before, after))
        found = Comparison(_key_of([own for own in (had, has) if own]))
        hashes = _Hashes(found.key, had, has)
        rows = sum(manifest.counts.rows for side in (old, new) for manifest in side.manifests)
        buckets = min(math.ceil(rows / _ROWS_PER_BUCKET), _MOST_BUCKETS) or 1
        write = partial(_write, hashes.key, scratch / "buckets", buckets)
        write(before, _OLD, hashes.content(before.types))
        write(after, _NEW, hashes.content(after.types))
        for side, number in [(old, _OLD_REMOVALS), (new, _NEW_REMOVALS)]:
            for manifests in side.removals:
                with _rows(side.served, manifests, scratch) as removals:
                    if removals.types.keys() >= {*found.key}:
                        write(removals, number, "0::UBIGINT")
        keys = _compare_buckets(found, scratch)
        if with_examples and keys:
            found.examples = _examples(keys, before, after, hashes)
    return found


def _database(scratch: Path) -> duckdb.DuckDBPyConnection:
    database = spilling_database(scratch / uuid4().hex, _THREADS)
    return database.execute(f"{IN_UTC}; SET preserve_insertion_order = false")


@contextmanager
def _rows(served: Served, manifests: Sequence[Manifest], scratch: Path) -> Iterator[_Rows]:
    lake, filled = served.lake, [manifest for manifest in manifests if manifest.counts.rows]
    pairs = (zip(lake.file_names(own)[0], own.parts, strict=True) for own in filled)
    files = {name: part.bytes for own in pairs for name, part in own}
    with _database(scratch) as database:
        lake.serve_to(database, files)
        queries = [select_files(files, by_name=True)] if files else []
        if unstored := [unstored_partition(served.config, lake, m) for m in filled if not m.parts]:
            from corpus_assets.lake.unstored_views import StoredPart, select_unstored  # slow

            known = {own.stored.address: own for own in unstored}
            parts = [StoredPart(o.stored, n) for o in unstored for n in range(len(o.stored.parts))]
            table = unstored[0].table
            queries.append(select_unstored(database, table, parts, lambda m: known[m.address]))
        types = {}
        if queries:
            view = database.sql(" UNION ALL BY NAME ".join(f"({query})" for query in queries))
            view.create_view("compared")
            types = dict(zip(view.columns, map(str, view.types), strict=True))
        yield _Rows(database, types)


def _key_of(sides: Sequence[dict[str, str]]) -> list[str]:
    shared = [name for name in (sides[0] if sides else ()) if all(name in own for own in sides)]
    id_column = domains().id_among(shared)
    within = [name for name in domains().ids.get(id_column or "", ()) if name in shared]
    if {"file", "record"} <= {*shared}:
        return ["file", "record", *within]
    return [id_column, *within] if id_column else shared


class _Hashes:
    """Write the SQL that hashes a row, so that equal values give one hash on both sides."""

    def __init__(self, key: list[str], old: dict[str, str], new: dict[str, str]) -> None:
        self._types, self._retyped = old | new, {n for n in old if new.get(n, old[n]) != old[n]}
        self.key = self._hash(key, self._types)

    def content(self, types: dict[str, str]) -> str:
        return self._hash(list(self._types), types)

    def _hash(self, names: Sequence[str], present: dict[str, str]) -> str:
        hashes = ["0"]
        for name in names:
            value = identifier(name) if name in present else "NULL"
            value += "::VARCHAR" if name in self._retyped else ""
            # By itself, DuckDB gives a null list the hash of an empty one.
            hashes.append(f"if({value} IS NULL, 0, hash({value}))::UBIGINT")
        return f"hash({', '.join(hashes)})"


def _write(key: str, folder: Path, buckets: int, rows: _Rows, side: int, content: str) -> None:
    if not rows.types:
        return
    place = [f"{name}::VARCHAR" for name in ("month", "shard") if name in rows.types] or ["NULL"]
    labels = [name for name in (REASON, "file") if rows.types.get(name) == "VARCHAR"]
    label = ", ".join([*labels, f"concat_ws('|', {', '.join(place)})"])
    hashed = f"{key} AS key, {content} AS content, {side} AS side, coalesce({label}) AS label"
    rows.database.execute(
        f"COPY (SELECT *, (key >> 24) % {buckets} AS bucket FROM (SELECT {hashed} FROM compared)) "
        f"TO {literal(str(folder))} (FORMAT parquet, PARTITION_BY bucket, APPEND)"
    )


def _compare_buckets(found: Comparison, scratch: Path) -> dict[str, list[int]]:
    """Fill in the counts, and return the keys of a few rows of each kind that there is."""
    keys: dict[str, list[int]] = {kind: [] for kind in KINDS}
    with _database(scratch) as database:
        for folder in sorted(scratch.glob("buckets/*")):
            files = select_files(map(str, folder.iterdir()))
            database.execute(f"CREATE OR REPLACE VIEW bucket AS {files}; {_COMPARE}")
            for kind in KINDS:
                wanted = f"min(key, {_EXAMPLES}) FILTER ({kind} > 0)"
                ((count, some),) = database.sql(
                    f"SELECT sum({kind}), {wanted} FROM keys"
                ).fetchall()
                found.counts[kind] += count or 0
                keys[kind] = [*keys[kind], *(some or ())][:_EXAMPLES]
            for kind, *sides in [(REMOVED, _OLD, _NEW_REMOVALS), (ADDED, _NEW, _OLD_REMOVALS)]:
                counts = database.sql(_BY_LABEL.format(kind, *sides)).fetchall()
                found.labels.setdefault(kind, Counter()).update(dict(counts))
    return {kind: some for kind, some in keys.items() if some}


def _examples(
    keys: dict[str, list[int]], before: _Rows, after: _Rows, hashes: _Hashes
) -> dict[str, list[Example]]:
    """Read the rows that have these keys, with one scan of each side."""
    wanted = ", ".join(str(key) for some in keys.values() for key in some)

    def read(rows: _Rows) -> dict[int, dict[int, Row]]:
        found = dict[int, dict[int, Row]]()
        own = f"{hashes.key} AS _corpus_key, {hashes.content(rows.types)} AS _corpus_content"
        chosen = f"SELECT {own}, * FROM compared WHERE {hashes.key} IN ({wanted})"
        query = f"SELECT DISTINCT ON (_corpus_key, _corpus_content) * FROM ({chosen}) LIMIT 1000"
        for row in rows.database.sql(query).to_arrow_table().to_pylist() if rows.types else ():
            found.setdefault(row.pop("_corpus_key"), {})[row.pop("_corpus_content")] = row
        return found

    def unpaired(own: dict[int, Row], other: dict[int, Row]) -> Row | None:
        return next(iter([*(own[h] for h in own if h not in other), *own.values()]), None)

    def pair(kind: str, key: int) -> Example:
        had, has = old.get(key, {}), new.get(key, {})
        was, now = unpaired(had, has), unpaired(has, had)
        return None if kind == ADDED else was, None if kind == REMOVED else now

    old, new = read(before), read(after)
    return {kind: [pair(kind, key) for key in some] for kind, some in keys.items()}
