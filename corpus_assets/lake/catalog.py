"""Keep DuckDB views and macros over the files that the manifests list."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.config.database import create_functions, create_macros
from corpus_assets.domains import domains
from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import SIDE_FILES, Manifest, decoded_schema
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.schemas import schema_in_lake, select_rows
from corpus_assets.lake.served import Served
from corpus_assets.lake.unstored import UnstoredPartition, lacks_files, stored_manifests
from corpus_assets.spec.columns import Column, reject_columns, schema_of
from corpus_assets.spec.tables import REJECTS, Table
from corpus_assets.util.arrow_types import merged
from corpus_assets.util.hashing import checksum_of, digest_of
from corpus_assets.util.sql import create_view, literal, select_files, select_nothing

_LOG_SUFFIX = ".duckdb.wal"
_FIRST_PAUSE_SECONDS, _PAUSE_PER_SECOND = 2, 100
_LISTS_TABLES = re.compile(r"\b(show|information_schema|duckdb_\w+|query\w*\s*\()", re.IGNORECASE)


@dataclass(frozen=True)
class View:
    """A view lists the files of one table."""

    source: str
    name: str
    files: dict[str, int]  # with their sizes
    has_one_schema: bool
    columns: tuple[Column, ...]  # as declared; they shape a view that has no files yet
    schemas: dict[str, list[str]]  # of a user's table: the files of each `arrow_schema`
    problem: str | None = None  # why the view cannot be read, if some partitions have no files


@dataclass
class Pace:
    """A pace lets the catalog lag behind new partitions. Call `settle` after the build."""

    # A short build then writes the catalog only once, at its end.
    due_at: float = field(default_factory=lambda: time.monotonic() + _FIRST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Catalog:
    """The catalog gives each table of the lake a view, in memory or in catalog.duckdb."""

    config: Config
    lake: Lake
    pace: Pace | None = None

    @property
    def path(self) -> LakePath:
        return self.lake.root / "catalog.duckdb"

    def connect(
        self, views: Sequence[View] | None = None, sql: str | None = None
    ) -> duckdb.DuckDBPyConnection:
        """Open an in-memory database over the lake as it is now. It takes no lock.

        Given `sql`, only the unstored tables that the SQL names get a view.
        """
        connection = duckdb.connect()
        if self.lake.local != self.lake.root:
            with suppress(OSError):
                self.lake.local.mkdir(parents=True, exist_ok=True)
        spill = self.lake.local / f"_spill-{uuid4().hex}"  # DuckDB makes and removes this folder.
        connection.execute(f"SET temp_directory = {literal(str(spill))}")
        create_functions(connection)
        served = Served(self.config, self.lake)
        _create(connection, self.lake, self.views(served) if views is None else views)
        for table in (table for table in self.config.tables.values() if not table.is_stored):
            if sql is None or table.name in sql.lower() or _LISTS_TABLES.search(sql):
                create_view(
                    connection, table.source, table.name, self._replay(connection, served, table)
                )
        return connection

    def _replay(self, connection: duckdb.DuckDBPyConnection, served: Served, table: Table) -> str:
        if published := schema_in_lake(served, table):
            # A partition that has lost all its rows still adds its columns, as a file would.
            own = (m.stored_schema for m in served.manifests(table.id).values())
            fields = {field.name: field for schema in own for field in schema or ()}
            others = (f for f in fields.values() if f.name not in published.schema.names)
            table = table.with_schema(pa.schema([*published.schema, *others]))
        if not (manifests := stored_manifests(served, table)):
            return select_nothing(connection, schema_of(table.stored_columns))
        from corpus_assets.lake.unstored_views import StoredPart, select_unstored  # a slow import

        parts = [StoredPart(m, place) for m in manifests for place in range(len(m.row_parts))]
        partition_of = partial(UnstoredPartition.of, self.config, served.lake, table)
        return select_unstored(connection, table, parts, partition_of)

    def refresh(self, may_lag: bool = False) -> None:
        """Bring catalog.duckdb up to date. Hold the lake's `committing` lock."""
        started = time.monotonic()
        if may_lag and self.pace and started < self.pace.due_at:
            return
        self._replace()
        if self.pace:
            self.pace.due_at = started + _PAUSE_PER_SECOND * (time.monotonic() - started)

    def _replace(self) -> None:
        """Build the file aside and swap it in, because any open connection would block a writer."""
        views = self.views()
        content = digest_of([repr(views), domains().macros])
        stamp_path = self.lake.root / "_catalog.stamp"
        with suppress(FileNotFoundError, UnicodeDecodeError):
            if stamp_path.read_bytes().decode() == content + checksum_of([self.path.read_bytes()]):
                return
        draft = self.lake.local / "_staging" / "catalog.duckdb"
        try:
            _write(draft, self.lake, views)
        except duckdb.Error as error:
            _delete_database(draft)
            raise OSError(None, str(error), str(self.path)) from None
        stamp = content + checksum_of([draft.read_bytes()])
        if isinstance(self.path, Path):
            # An open session may have left a log, which belongs to the old file.
            self.path.with_suffix(_LOG_SUFFIX).unlink(missing_ok=True)
            draft.replace(self.path)
        else:
            self.path.upload(draft)
        stamp_path.write_bytes(stamp.encode())

    def views(self, served: Served | None = None) -> list[View]:
        """List a view for each stored table that corpus.toml declares."""
        declared: dict[tuple[str, str], tuple[Column, ...]] = {}
        for source in self.config.sources.values():
            for table in (table for table in source.tables.values() if table.is_stored):
                declared[source.name, table.name] = table.stored_columns
                if source.name in self.config.settings.sources:
                    declared.setdefault(
                        (source.name, REJECTS), reject_columns(table.partitioning.dimensions)
                    )
        files = defaultdict[tuple[str, str], dict[str, int]](dict)
        schemas = defaultdict[tuple[str, str], set[tuple[str, ...]]](set)
        typed = defaultdict[tuple[str, str], dict[str, list[str]]](dict)
        problems = dict[tuple[str, str], str | None]()
        for manifest in self._table_manifests(served or Served(self.config, self.lake)):
            if manifest.unstored_parts:
                problems[manifest.source, manifest.table] = lacks_files(manifest)
            rows, rejects = self.lake.file_names(manifest)
            if text := manifest.arrow_schema:
                typed[manifest.source, manifest.table].setdefault(text, []).extend(rows)
            for name, names, parts, shape in [
                (manifest.table, rows, manifest.parts, _shape_of(manifest)),
                (REJECTS, rejects, manifest.reject_parts, manifest.address.partition.dimensions),
            ]:
                if names:
                    files[manifest.source, name].update(
                        zip(names, (p.bytes for p in parts), strict=True)
                    )
                    schemas[manifest.source, name].add(tuple(shape))
        return [
            View(
                *key,
                files[key],
                len(schemas[key]) == 1,
                declared.get(key, ()),
                typed[key],
                problems.get(key),
            )
            for key in sorted({*declared, *files})
        ]

    def _table_manifests(self, served: Served) -> list[Manifest]:
        stored = (key for key, table in self.config.tables.items() if table.is_stored)
        manifests = [manifest for key in stored for manifest in served.manifests(key).values()]
        # An empty partition of a user's table may not have learnt its columns.
        filled = {m.address.table_id for m in manifests if m.arrow_schema and m.counts.rows}
        needed = (m for m in manifests if m.counts.records or m.address.table_id not in filled)
        return sorted(needed, key=lambda manifest: manifest.address.partition.key)


def _shape_of(manifest: Manifest) -> list[str]:
    """Return what is equal for partitions of one schema. A tokenizer decides its ids' type."""
    if manifest.arrow_schema:
        return [manifest.arrow_schema]
    return [*manifest.columns, str(manifest.recipe.settings.get(SIDE_FILES))]


def _write(path: Path, lake: Lake, views: Sequence[View]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _delete_database(path)
    with duckdb.connect(config={"threads": 1}) as connection:
        # The oldest storage version, so that older clients open it too.
        connection.execute(f"ATTACH {literal(str(path))} AS catalog (STORAGE_VERSION 'v1.0.0')")
        connection.execute("USE catalog")
        create_macros(connection)
        _create(connection, lake, views)
        connection.execute("CHECKPOINT catalog")  # Closing would checkpoint too, but hide errors.


def _delete_database(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(_LOG_SUFFIX).unlink(missing_ok=True)


def _create(connection: duckdb.DuckDBPyConnection, lake: Lake, views: Sequence[View]) -> None:
    lake.serve_to(connection, {name: size for view in views for name, size in view.files.items()})
    connection.begin()
    for view in views:
        create_view(connection, view.source, view.name, _query(connection, view))
    connection.commit()


def _query(connection: duckdb.DuckDBPyConnection, view: View) -> str:
    if view.problem and view.columns:
        nothing = select_nothing(connection, schema_of(view.columns)).removesuffix("false")
        return f"{nothing}error({literal(view.problem)})"
    if not view.files:
        return select_nothing(connection, schema_of(view.columns))
    own = {name: decoded_schema(text) for text, names in view.schemas.items() for name in names}
    schemas = [decoded_schema(text) for text in view.schemas]
    fields = {f.name: f for schema in schemas for f in schema}
    # DuckDB joins a float32 and any integer as a float32, which rounds from 2**24 on.
    narrow = {f.name for schema in schemas for f in schema if "float" in str(f.type)}
    if any(f.name in narrow and f.type != fields[f.name].type for s in schemas for f in s):
        with suppress(DataError):  # If two schemas clash, one partition is stale.
            joint = merged(schemas, is_lenient=True)
            return select_rows(connection, joint, {name: own.get(name) for name in view.files})
    return select_files(view.files, pa.schema(fields.values()), by_name=not view.has_one_schema)
