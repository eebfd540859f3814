"""DuckDB views and macros over the files that the manifests list."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import duckdb

from corpus_assets.config import Config
from corpus_assets.kinds import MACROS
from corpus_assets.storage.lake import Lake
from corpus_assets.storage.listing import dimensions_of
from corpus_assets.storage.manifest import Manifest, checksum_of, digest_of
from corpus_assets.tables import RAW, Column, reject_columns, schema_of

REJECTS = "rejects"
_LOG_SUFFIX = ".duckdb.wal"


@dataclass(frozen=True)
class View:
    source: str
    name: str
    files: tuple[str, ...]
    has_one_schema: bool
    columns: tuple[Column, ...]  # as declared; they shape a view that has no files yet


@dataclass(frozen=True)
class Catalog:
    config: Config
    lake: Lake

    @property
    def path(self) -> Path:
        return self.lake.root / "catalog.duckdb"

    def connect(self, views: Iterable[View] | None = None) -> duckdb.DuckDBPyConnection:
        """An in-memory database over the lake as it is now. It takes no lock."""
        connection = duckdb.connect()
        spill = self.lake.root / f"_spill-{uuid4().hex}"  # DuckDB makes and removes it, if need be
        connection.execute(f"SET temp_directory = {_text(str(spill))}")
        _create(connection, self.views() if views is None else views)
        return connection

    def refresh(self) -> None:
        """Bring catalog.duckdb up to date. Hold the lake's `committing` lock.

        It is built aside and swapped in, because any open connection would block a writer.
        """
        views = self.views()
        content, stamp_path = digest_of([repr(views), MACROS]), self.lake.root / "_catalog.stamp"
        with suppress(FileNotFoundError):
            if stamp_path.read_text() == content + checksum_of([self.path.read_bytes()]):
                return
        draft = self.lake.root / "_staging" / "catalog.duckdb"
        try:
            _write(draft, views)
        except duckdb.Error as error:
            _delete_database(draft)
            raise OSError(None, str(error), str(self.path)) from None
        stamp = content + checksum_of([draft.read_bytes()])
        # An open session may have left a log, which belongs to the old file.
        self.path.with_suffix(_LOG_SUFFIX).unlink(missing_ok=True)
        draft.replace(self.path)
        stamp_path.write_text(stamp)

    def views(self) -> list[View]:
        """One for each table that the lake holds or corpus.toml declares."""
        declared: dict[tuple[str, str], tuple[Column, ...]] = {}
        for source in self.config.sources.values():
            dimensions = dimensions_of(source, self.config.folder)
            declared[source.name, REJECTS] = reject_columns(dimensions)
            for table in source.tables.values():
                declared[source.name, table.name] = table.stored_columns(dimensions)
        files, schemas = defaultdict[tuple[str, str], list[str]](list), defaultdict(set)
        for manifest in self._table_manifests():
            folders = self.lake.folders(manifest.address)
            for name, listed, shape in [
                (manifest.table, folders.row_files(manifest), _shape_of(manifest)),
                (REJECTS, folders.reject_files(manifest), manifest.address.partition.dimensions),
            ]:
                if listed:
                    files[manifest.source, name] += [os.fspath(path) for path, _ in listed]
                    schemas[manifest.source, name].add(tuple(shape))
        return [
            View(*key, tuple(files[key]), len(schemas[key]) == 1, declared.get(key, ()))
            for key in sorted({*declared, *files})
        ]

    def _table_manifests(self) -> list[Manifest]:
        manifests = [manifest for manifest in self.lake.manifests() if manifest.table != RAW]
        return sorted(manifests, key=lambda manifest: manifest.address.partition.key)


def _shape_of(manifest: Manifest) -> list[str]:
    """Equal for partitions of one schema. A tokenizer decides the type of its ids."""
    return [*manifest.columns, str(manifest.recipe.settings.get("supplied"))]


def _write(path: Path, views: Iterable[View]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _delete_database(path)
    with duckdb.connect(config={"threads": 1}) as connection:
        # The oldest storage version, so that older clients open it too.
        connection.execute(f"ATTACH {_text(str(path))} AS catalog (STORAGE_VERSION 'v1.0.0')")
        connection.execute("USE catalog")
        _create(connection, views)
        connection.execute("CHECKPOINT catalog")  # closing does too, but keeps quiet if it fails


def _delete_database(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(_LOG_SUFFIX).unlink(missing_ok=True)


def _create(connection: duckdb.DuckDBPyConnection, views: Iterable[View]) -> None:
    connection.begin()
    for macro in MACROS:
        connection.execute(f"CREATE MACRO {macro}")
    for view in views:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {_name(view.source)}")
        query = _query(connection, view)
        connection.execute(f"CREATE VIEW {_name(view.source)}.{_name(view.name)} AS {query}")
    connection.commit()


def _query(connection: duckdb.DuckDBPyConnection, view: View) -> str:
    if not view.files:
        empty = connection.from_arrow(schema_of(view.columns).empty_table())
        pairs = zip(empty.columns, empty.types, strict=True)
        nulls = ", ".join(f"NULL::{kind} AS {_name(name)}" for name, kind in pairs)
        return f"SELECT {nulls} WHERE false"
    files = ", ".join(_text(glob.escape(file)) for file in view.files)
    # Matching columns by name opens every file first, so it is used only where schemas differ.
    options = f"hive_partitioning = false, union_by_name = {not view.has_one_schema}"
    return f"SELECT * FROM read_parquet([{files}], {options})"


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
