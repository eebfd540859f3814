"""Evaluate the SQL conditions of corpus.toml, which choose among the rows of one table."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa

from corpus_assets.config.custom.syntax import Syntax
from corpus_assets.config.kinds import FUNCTIONS, MACROS
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.util.arrays import Array, as_arrow, numbers_of
from corpus_assets.util.arrow_types import duckdb_schema, for_duckdb
from corpus_assets.util.sql import reason_of

_ROW = "_corpus_row"
_CAST = re.compile(r"::|\bcast\b|->|\bjson|time\s*\(")
_QUOTED = re.compile(r"'[^']*'")


def columns_in(where: str, names: Sequence[str]) -> list[str]:
    """Name the columns that an expression may read."""
    words = set(re.findall(r"\w+", where.lower()))
    return [n for n in names if "columns" in words or words >= {*re.findall(r"\w+", n.lower())}]


def create_macros(connection: duckdb.DuckDBPyConnection, sql: str | None = None) -> None:
    """Create the macros that some SQL mentions, or else all."""
    for macro in MACROS:
        if sql is None or macro.partition("(")[0] in sql.lower():
            connection.execute(f"CREATE MACRO {macro}")


def create_functions(connection: duckdb.DuckDBPyConnection, sql: str | None = None) -> None:
    """Create the macros and the kernels' functions that some SQL mentions, or else all."""
    create_macros(connection, sql)
    for name, parameters, result, call in FUNCTIONS:
        if sql is None or name in sql.lower():
            options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
            connection.create_function(name, call, [*parameters], result, **options)


def rows_meeting(
    connection: duckdb.DuckDBPyConnection, table: str, where: str, rows: pa.Table
) -> Array:
    """Flag each row that meets a condition. Several threads may share the connection."""
    mask = np.zeros(len(rows), np.bool_)
    with closing(connection.cursor()) as cursor:
        cursor.register(table, rows.append_column(_ROW, as_arrow(np.arange(len(rows)))))
        found = cursor.sql(f'SELECT {_ROW} FROM "{table}" WHERE ({where}\n)').to_arrow_table()
    for chunk in found.column(0).chunks:
        mask[numbers_of(chunk)] = True
    return mask


def _reason_of(error: Exception) -> str:
    return reason_of(error).replace(f', "{_ROW}"', "")


class RowFilter:
    """A filter sees one table and no file, so that the same rows always give the same result."""

    def __init__(self, table: str, where: str, key: str = "where") -> None:
        self._table, self._where, self._key = table, where, key
        self._connection = duckdb.connect(config={"threads": 1, "enable_external_access": False})
        create_functions(self._connection, where)
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")  # and not this machine's

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its DuckDB connection."""
        self._connection.close()

    def mask(self, rows: pa.Table) -> Array:
        """Flag each row that meets the condition."""
        try:
            return rows_meeting(self._connection, self._table, self._where, self._needed(rows))
        except duckdb.Error as error:
            raise DataError(f"{self._key} = {self._where!r} failed: {_reason_of(error)}") from None

    def values(self, rows: pa.Table) -> pa.ChunkedArray:
        """Evaluate the text as an expression of any type, for each row."""
        try:
            with closing(self._connection.cursor()) as cursor:
                cursor.register(self._table, self._needed(rows))
                found = cursor.sql(f'SELECT ({self._where}\n) FROM "{self._table}"')
                return found.to_arrow_table().column(0)
        except duckdb.Error as error:
            raise DataError(f"{self._where!r} failed: {_reason_of(error)}") from None

    def _needed(self, rows: pa.Table) -> pa.Table:
        names = rows.column_names
        return for_duckdb(rows.select(columns_in(self._where, names) or names[:1]))

    def check_wording(self) -> None:
        """Raise a ConfigError for what is wrong whatever the columns turn out to be."""
        self._refuse_subqueries()
        Syntax(f"SELECT ({self._where}\n)").refuse_volatile()

    def _refuse_subqueries(self) -> None:
        if re.search(r"\bselect\b|;", _QUOTED.sub("''", self._where.lower())):
            raise ConfigError(
                "it has to be one condition on the row's own columns, with no subquery."
            )

    def check(self, schema: pa.Schema) -> None:
        """Raise a ConfigError if it cannot be used on rows of this schema."""
        schema = duckdb_schema(schema)
        code = _QUOTED.sub("''", self._where.lower())
        self._refuse_subqueries()
        try:
            rows_meeting(self._connection, self._table, self._where, schema.empty_table())
            # Constants are converted only where there is a row. Nulls cannot be what is wrong.
            nulls = pa.table({field.name: pa.nulls(1, field.type) for field in schema})
            self._connection.register(self._table, nulls)
            result = self._connection.sql(f'SELECT ({self._where}\n) FROM "{self._table}"')
            (kind,) = result.to_arrow_table().schema.types
            # Without a cast, an error means that text is being compared with a number.
            if kind == pa.bool_() and not _CAST.search(code):
                texts = {field.name: ["text"] for field in schema if field.type == pa.string()}
                with suppress(duckdb.InvalidInputException):  # such as of the JSON in `tags`
                    row = pa.table({name: nulls[name] for name in schema.names} | texts)
                    rows_meeting(self._connection, self._table, self._where, row)
        except duckdb.Error as error:
            raise ConfigError(_reason_of(error)) from None
        if kind != pa.bool_():
            raise ConfigError(f"it has to be true or false, and gives {kind}.")
        if "(" in code or "current_" in code or "localtime" in code:
            Syntax(f"SELECT ({self._where}\n)").refuse_volatile()
