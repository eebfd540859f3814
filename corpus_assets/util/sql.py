"""Write SQL in which names, paths and users' text stay what they are."""

import glob
import re
from collections.abc import Iterable

import duckdb
import pyarrow as pa

from corpus_assets.errors import ConfigError, CorpusError, DataError
from corpus_assets.util.arrow_types import duckdb_schema

IN_UTC = "SET GLOBAL TimeZone = 'UTC'"
_RAISED_INSIDE = re.compile(r"\bDataError: (.*)")
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}


def identifier(name: str) -> str:
    """Quote the name of a column, a table or a schema."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Quote a string."""
    return "'" + text.replace("'", "''") + "'"


def select_nothing(connection: duckdb.DuckDBPyConnection, schema: pa.Schema) -> str:
    """Write a query that has these columns and no row."""
    seen = duckdb_schema(schema)
    kinds = connection.from_arrow(pa.Table.from_batches([], seen)).types
    pairs = zip(schema.names, kinds, strict=True)
    return f"SELECT {', '.join(f'NULL::{t} AS {identifier(n)}' for n, t in pairs)} WHERE false"


def select_files(
    files: Iterable[str], schema: pa.Schema | None = None, by_name: bool = False, also: str = ""
) -> str:
    """Write a query that reads Parquet files in order. `also` names virtual columns to add.

    Matching columns by name opens every file first, so it is only for files that differ.
    """
    intervals = ", ".join(  # Parquet holds intervals as bare integers
        f"to_microseconds({name} {_TO_MICROSECONDS[field.type.unit]}) AS {name}"
        for field in schema or ()
        if pa.types.is_duration(field.type) and (name := identifier(field.name))
    )
    columns = "*" + (f" REPLACE ({intervals})" if intervals else "") + (also and f", {also}")
    paths = ", ".join(literal(glob.escape(file)) for file in files)
    options = f"hive_partitioning = false, union_by_name = {by_name}"
    return f"SELECT {columns} FROM read_parquet([{paths}], {options})"


def create_view(connection: duckdb.DuckDBPyConnection, schema: str, name: str, query: str) -> None:
    """Create or replace a view, and its schema if need be."""
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}")
    connection.execute(f"CREATE OR REPLACE VIEW {identifier(schema)}.{identifier(name)} AS {query}")


def confine(connection: duckdb.DuckDBPyConnection, files: Iterable[str]) -> None:
    """Let a connection read only these files, and make its results the same in any time zone."""
    paths = {spelling for file in files for spelling in (file, glob.escape(file))}
    connection.execute(f"SET allowed_paths = [{', '.join(map(literal, paths))}]")
    connection.execute(f"{IN_UTC}; SET GLOBAL python_enable_replacements = false")
    connection.execute("SET enable_external_access = false")


def reason_of(error: Exception) -> str:
    """Give DuckDB's message without the query that was put around a user's own."""
    return raised_inside(error) or str(error).partition("\n\nLINE")[0]


def raised_inside(error: Exception) -> str | None:
    """Give the message of a DataError that one of our functions or scans raised under DuckDB."""
    found = _RAISED_INSIDE.search(str(error))
    return found[1] if found else None


def own_error(error: Exception, lake: object) -> CorpusError | None:
    """Give the error that our code raised under DuckDB, unless it is about a file of the lake.

    A function fails on what the query gave it, and a scan on the data.
    """
    if not (message := raised_inside(error)) or str(lake) in message:
        return None
    return (ConfigError if "UDF" in str(error) else DataError)(message)
