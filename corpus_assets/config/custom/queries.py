"""Declare a table from a query: find what it reads, and bind it to learn its columns."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow as pa

from corpus_assets.config.custom.lineage import trace_columns
from corpus_assets.config.custom.sections import TableSettings
from corpus_assets.config.database import create_functions
from corpus_assets.config.paths import files_matching
from corpus_assets.config.syntax import Syntax
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.columns import Column, columns_of, partition_columns, schema_of
from corpus_assets.spec.display import Display
from corpus_assets.spec.methods import Dependency, FromQuery, RowOrder, SideFile
from corpus_assets.spec.partitions import ANY_SPLIT, TRAIN
from corpus_assets.spec.tables import REJECTS, ColumnOrigin, Partitioning, Storage, Table
from corpus_assets.util.arrow_types import storable
from corpus_assets.util.sql import confine, create_view, reason_of, select_nothing

Read = Callable[[str], Table]  # finds a table by SOURCE.TABLE, or raises a ConfigError


def declare_query(
    source: str, name: str, settings: TableSettings, folder: Path, read: Read, is_final: bool
) -> Table:
    """Declare a table from a query.

    Unless `is_final` is set, leave the columns open if an upstream's or a file's are unknown.
    """
    syntax = Syntax(settings.query)
    syntax.refuse_volatile()
    paths = _Paths(folder, settings.files, is_final)
    mentioned = (table for table in syntax.tables if not paths.is_file(table))
    upstream = list({table.lower(): read(table.lower()) for table in mentioned}.values())
    own = [t for t in upstream if settings.partitioned and t.source == source and t.partitioned_by]
    if settings.partitioned:
        _check_partitions(source, name, own, upstream)
    upstream.sort(key=lambda table: table not in own)
    splits = {
        split: share for table in upstream for split, share in table.partitioning.splits.items()
    }
    splits = (splits or {TRAIN: 0}) | ({ANY_SPLIT: 0} if "split" in syntax.names_assigned else {})
    dependencies = tuple(_dependency(t, is_whole=t not in own) for t in upstream)
    table = Table(
        name=name,
        description=settings.description or f"The rows of {settings.query_file or 'a query'}.",
        version=1,
        columns=(),
        method=FromQuery(dependencies),
        side_files=tuple(SideFile(file, "data") for file in settings.files),
        storage=Storage(size_ratio=0.5 if own else 0.1),
        origin=ColumnOrigin(is_custom=True, is_known=False, has_labels=False),
        source=source,
        partitioning=(own[0].partitioning if own else Partitioning())._replace(splits=splits),
    )
    table = replace(table, settings={"sql": settings.query, "default_split": table.only_split})
    if paths.are_missing or not all(other.has_columns for other in upstream):
        return table
    return _bound(table, syntax, upstream, paths)


def _check_partitions(source: str, name: str, own: list[Table], upstream: list[Table]) -> None:
    if not own:
        others = [table.source for table in upstream if table.partitioned_by]
        cure = f"Declare it as [tables.{others[0]}.{name}], or leave" if others else "Leave"
        raise ConfigError(f"it reads no partitioned table of {source}. {cure} out `partitioned`.")
    if unlike := [table.id for table in own if table.partitioned_by != own[0].partitioned_by]:
        raise ConfigError(f"{own[0].id} and {unlike[0]} do not have the same partitions.")


def _dependency(table: Table, is_whole: bool) -> Dependency:
    partitions: Literal["all", "same"] = "all" if is_whole else "same"
    if table.name == REJECTS:
        holder = table.dependencies[0].table
        return Dependency(holder, table.source, partitions, reads_rejects=True, alias=table.id)
    return Dependency(table.name, table.source, partitions, alias=table.id)


class _Paths:
    """Find the files that `files` lists, and make a query's paths to them absolute."""

    def __init__(self, folder: Path, patterns: list[str], must_exist: bool) -> None:
        self._folder, self.files, self.are_missing = folder, set[str](), False
        self.patterns = set[str]()
        try:
            self.files = {file for pattern in patterns for file in files_matching(folder, pattern)}
        except ConfigError:  # A machine that only trains may lack the files.
            if must_exist:
                raise
            self.are_missing = True

    def is_file(self, name: str) -> bool:
        """Tell whether a name in FROM is a file: it has a slash, or a data file's suffix."""
        return bool(re.search(r"/|\.(csv|tsv|parquet|n?d?jsonl?)(\.gz|\.zst)?$", name.lower()))

    def absolute(self, name: str) -> str | None:
        with suppress(ConfigError, OSError, ValueError):
            if self.files and name and self.files.issuperset(files_matching(self._folder, name)):
                path, folder = os.path.expanduser(name), glob.escape(str(self._folder))
                self.patterns.add(pattern := os.path.normpath(os.path.join(folder, path)))
                return pattern
        return None


@lru_cache(maxsize=256)
def _schemas_of(
    sql: str, views: tuple[tuple[str, str, bytes], ...], allowed: tuple[str, ...]
) -> list[pa.Schema]:
    """Give the schema of a query's result, and then those of its views as DuckDB sees them."""
    seen = []
    try:
        with duckdb.connect(config={"threads": 1}) as connection:
            create_functions(connection, sql)
            for source, name, schema in views:
                view = select_nothing(connection, pa.ipc.read_schema(pa.py_buffer(schema)))
                create_view(connection, source, name, view)
                seen.append(connection.sql(view).to_arrow_table().schema)
            confine(connection, allowed)
            return [connection.sql(sql).limit(0).to_arrow_table().schema, *seen]
    except duckdb.PermissionException as error:
        file = re.findall(r'"(.*)"', str(error)) or ["a file"]
        raise ConfigError(f"it reads {file[0]}, which `files` has to list.") from None
    except duckdb.Error as error:
        missing = re.search(r'column (?:named )?"(\w+)"', reason := reason_of(error))
        hint = missing and domains().column_hints.get(missing[1].lower())
        raise ConfigError(f"{reason}\n{hint}" if hint else reason) from None


def _bound(table: Table, syntax: Syntax, upstream: list[Table], paths: _Paths) -> Table:
    schemas = tuple(schema_of(other.stored_columns) for other in upstream)
    sql, known = syntax.rewritten(paths.absolute), defaultdict(list)
    allowed = tuple(sorted(paths.files | paths.patterns))
    views = tuple(
        (other.source, other.name, schema.serialize().to_pybytes())
        for other, schema in zip(upstream, schemas, strict=True)
    )
    # A file's columns may change at any time, so a query that reads one is bound again.
    result, *seen = (_schemas_of.__wrapped__ if allowed else _schemas_of)(sql, views, allowed)
    for other, schema in zip(upstream, seen, strict=True):
        for column, kind in zip(other.stored_columns, schema.types, strict=True):
            known[column.name, kind].append(column)
    assigned, keeps_values = syntax.names_assigned, syntax.keeps_values and not paths.files
    # Of upstream columns of one name, the widest comes last, and so counts.
    padded = sorted((c for t in upstream for c in t.columns if c.width), key=lambda c: c.width or 0)
    columns = tuple(
        _column(
            field,
            [] if field.name.lower() in assigned else known[field.name, field.type],
            keeps_values,
            padded,
        )
        for field in result
    )
    order = syntax.row_order
    if order == RowOrder.SORTED:
        sql = syntax.rewritten(paths.absolute, columns_to_sort=len(columns))
    names = {other.id: schema.names for other, schema in zip(upstream, schemas, strict=True)}
    traced = syntax.filtered_table, trace_columns(syntax.query, names, result.names)
    method = FromQuery(table.method.dependencies, schemas, sql, order, allowed, *traced)
    shown = (
        other.display for other in upstream if other.columns and {*other.columns} <= {*columns}
    )
    return replace(
        table,
        columns=columns,
        origin=table.origin._replace(is_known=True),
        method=method,
        display=next(shown, Display()),
    )


def _column(
    field: pa.Field, namesakes: list[Column], keeps_values: bool, padded: list[Column]
) -> Column:
    """Describe a result column. One that is passed on keeps its type, which DuckDB may widen."""
    if field.name.lower() == "split":
        if field.type != pa.string():
            raise ConfigError(f"`split` names a row's split, and has to be text, not {field.type}.")
        return partition_columns(())[0]
    if len({column.type for column in namesakes}) == 1:
        is_required = keeps_values and all(column.required for column in namesakes)
        width = max(column.width or 0 for column in namesakes) or None
        return replace(namesakes[0], required=is_required, is_label=False, narrower=(), width=width)
    try:
        like = [Column(c.name, pa.null(), "", width=c.width) for c in padded]
        return columns_of(storable(pa.schema([field])), like)[0]
    except DataError as error:
        raise ConfigError(f"{error} Cast it in the query.") from None
