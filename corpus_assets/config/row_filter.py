"""The SQL conditions of corpus.toml, which choose among the rows of one table."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Self

import duckdb
import numpy as np
import pyarrow as pa

from corpus_assets.config.kinds import MACROS
from corpus_assets.errors import DataError
from corpus_assets.util.arrays import Array, as_arrow, numbers_of

_ROW = "_corpus_row"
_VOLATILE = "SELECT function_name FROM duckdb_functions() WHERE stability <> 'CONSISTENT'"
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_CAST = re.compile(r"::|\bcast\b|->|\bjson|time\s*\(")
_QUOTED = re.compile(r"'[^']*'")


def columns_in(where: str, names: Sequence[str]) -> list[str]:
    """Those that it may read."""
    words = set(re.findall(r"\w+", where.lower()))
    return [name for name in names if name in words or "columns" in words]


def rows_meeting(
    connection: duckdb.DuckDBPyConnection, table: str, where: str, rows: pa.Table
) -> Array:
    """A flag for each row. Several threads may share the connection."""
    mask = np.zeros(len(rows), np.bool_)
    with closing(connection.cursor()) as cursor:
        cursor.register(table, rows.append_column(_ROW, as_arrow(np.arange(len(rows)))))
        found = cursor.sql(f'SELECT {_ROW} FROM "{table}" WHERE ({where}\n)').to_arrow_table()
    for chunk in found.column(0).chunks:
        mask[numbers_of(chunk)] = True
    return mask


def reason_of(error: Exception) -> str:
    """Without the query that was put around the condition."""
    return str(error).partition("\n\nLINE")[0].replace(f', "{_ROW}"', "")


class RowFilter:
    """It sees one table and no file, so that the same rows always give the same result."""

    def __init__(self, table: str, where: str) -> None:
        self._table, self._where = table, where
        self._connection = duckdb.connect(config={"threads": 1, "enable_external_access": False})
        for macro in MACROS:
            if macro.partition("(")[0] in where.lower():
                self._connection.execute(f"CREATE MACRO {macro}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def mask(self, rows: pa.Table) -> Array:
        needed = rows.select(columns_in(self._where, rows.column_names) or rows.column_names[:1])
        try:
            return rows_meeting(self._connection, self._table, self._where, needed)
        except duckdb.Error as error:
            raise DataError(f"where = {self._where!r} failed: {reason_of(error)}") from None

    def check(self, schema: pa.Schema) -> None:
        """Raises a ValueError if it cannot be used on rows of this schema."""
        code = _QUOTED.sub("''", self._where.lower())
        if re.search(r"\bselect\b|;", code):
            raise ValueError(
                "it has to be one condition on the row's own columns, with no subquery."
            )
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
            raise ValueError(reason_of(error)) from None
        if kind != pa.bool_():
            raise ValueError(f"it has to be true or false, and gives {kind}.")
        called = {*re.findall(r"(\w+)\s*\(", code), *_CLOCKS.intersection(re.findall(r"\w+", code))}
        if called:
            volatile = {name for (name,) in self._connection.execute(_VOLATILE).fetchall()}
            for name in called & (volatile | _CLOCKS):
                raise ValueError(f"`{name}` would give other rows each time. Try hash(game_id).")
