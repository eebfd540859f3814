"""Give DuckDB connections the domains' macros and functions."""

from functools import cache
from typing import Any

import duckdb

from corpus_assets.domains import domains
from corpus_assets.util.sql import confine


def create_macros(connection: duckdb.DuckDBPyConnection, sql: str | None = None) -> None:
    """Create the macros that some SQL mentions, or else all."""
    for name, definition in domains().macros.items():
        if sql is None or name in sql.lower():
            connection.execute(f"CREATE MACRO {name}{definition}")


def create_functions(connection: duckdb.DuckDBPyConnection, sql: str | None = None) -> None:
    """Create the macros and the Python functions that some SQL mentions, or else all."""
    create_macros(connection, sql)
    for name, (parameters, result, call) in domains().functions.items():
        if sql is None or name in sql.lower():
            options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
            connection.create_function(name, call, [*parameters], result, **options)


def sealed_cursor(sql: str = "") -> duckdb.DuckDBPyConnection:
    """Open a cursor that has the functions of some SQL, is in UTC, and can read no file.

    A database takes milliseconds to open, so cursors share one. Create only temporary things in it.
    """
    names = (name for name in (*domains().macros, *domains().functions) if name in sql.lower())
    return _sealed_database(" ".join(names)).cursor()


@cache
def _sealed_database(functions: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"threads": 1})
    create_functions(connection, functions)
    confine(connection, [])
    return connection
