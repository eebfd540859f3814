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
from corpus_assets.config.kinds import MACROS
from corpus_assets.config.row_filter import create_functions, create_macros
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, decoded_schema
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.schemas import schema_in_lake
from corpus_assets.lake.unstored import UnstoredPartition, lacks_files, stored_manifests
from corpus_assets.spec.columns import Column, reject_columns, schema_of
from corpus_assets.spec.tables import RAW, REJECTS, Table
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
    schemas: tuple[str | None, ...] = ()  # of a user's table: each different `arrow_schema`
    problem: str | None = None  # why it cannot be read, if some of its partitions have no files


@dataclass
class Pace:
    """A pace lets the catalog lag behind new partitions. Its owner has to `settle`."""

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

        If it is only for some `sql`, the unstored tables that this does not name are left out.
        """
        connection = duckdb.connect()
        if self.lake.local != self.lake.root:
            with suppress(OSError):
                self.lake.local.mkdir(parents=True, exist_ok=True)
        spill = self.lake.local / f"_spill-{uuid4().hex}"  # DuckDB makes and removes it, if need be
        connection.execute(f"SET temp_directory = {literal(str(spill))}")
        create_functions(connection)
        _create(connection, self.lake, self.views() if views is None else views)
        for table in (table for table in self.config.tables.values() if not table.is_stored):
            if sql is None or table.name in sql.lower() or _LISTS_TABLES.search(sql):
                create_view(connection, table.source, table.name, self._replay(connection, table))
        return connection

    def _replay(self, connection: duckdb.DuckDBPyConnection, table: Table) -> str:
        if published := schema_in_lake(self.lake, table):
            # A partition that has lost all its rows still adds its columns, as a file would.
            own = (m.stored_schema for m in self.lake.manifests(table.source, table.name))
            fields = {field.name: field for schema in own for field in schema or ()}
            others = (f for f in fields.values() if f.name not in published.schema.names)
            table = table.with_schema(pa.schema([*published.schema, *others]))
        if not (manifests := stored_manifests(self.lake, table)):
            return select_nothing(connection, schema_of(table.stored_columns))
        from corpus_assets.lake.unstored_views import StoredPart, select_unstored  # a slow import

        parts = [StoredPart(m, place) for m in manifests for place in range(len(m.row_parts))]
        partition_of = partial(UnstoredPartition.of, self.config, self.lake, table)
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
        content, stamp_path = digest_of([repr(views), MACROS]), self.lake.root / "_catalog.stamp"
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

    def views(self) -> list[View]:
        """List a view for each table that the lake holds or corpus.toml declares."""
        declared: dict[tuple[str, str], tuple[Column, ...]] = {}
        for source in self.config.sources.values():
            for table in (table for table in source.tables.values() if table.is_stored):
                declared[source.name, table.name] = table.stored_columns
                if source.name in self.config.settings.sources:
                    declared.setdefault((source.name, REJECTS), reject_columns(table.dimensions))
        files = defaultdict[tuple[str, str], dict[str, int]](dict)
        schemas = defaultdict[tuple[str, str], set[tuple[str, ...]]](set)
        typed = defaultdict[tuple[str, str], dict[str | None, None]](dict)
        problems = dict[tuple[str, str], str | None]()
        for manifest in self._table_manifests():
            if manifest.unstored_parts:
                problems[manifest.source, manifest.table] = lacks_files(manifest)
            if manifest.arrow_schema:
                typed[manifest.source, manifest.table][manifest.arrow_schema] = None
            rows, rejects = self.lake.file_names(manifest)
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
                (*typed[key],),
                problems.get(key),
            )
            for key in sorted({*declared, *files})
        ]

    def _table_manifests(self) -> list[Manifest]:
        manifests = [manifest for manifest in self.lake.manifests() if manifest.table != RAW]
        # An empty partition of a user's table may not have learnt its columns.
        filled = {m.address.table_id for m in manifests if m.arrow_schema and m.counts.rows}
        needed = (m for m in manifests if m.counts.records or m.address.table_id not in filled)
        return sorted(needed, key=lambda manifest: manifest.address.partition.key)


def _shape_of(manifest: Manifest) -> list[str]:
    """Return what is equal for partitions of one schema. A tokenizer decides its ids' type."""
    if manifest.arrow_schema:
        return [manifest.arrow_schema]
    return [*manifest.columns, str(manifest.recipe.settings.get("supplied"))]


def _write(path: Path, lake: Lake, views: Sequence[View]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _delete_database(path)
    with duckdb.connect(config={"threads": 1}) as connection:
        # The oldest storage version, so that older clients open it too.
        connection.execute(f"ATTACH {literal(str(path))} AS catalog (STORAGE_VERSION 'v1.0.0')")
        connection.execute("USE catalog")
        create_macros(connection)
        _create(connection, lake, views)
        connection.execute("CHECKPOINT catalog")  # closing does too, but keeps quiet if it fails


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
    fields = {f.name: f for text in view.schemas if text for f in decoded_schema(text)}
    return select_files(view.files, pa.schema(fields.values()), by_name=not view.has_one_schema)
