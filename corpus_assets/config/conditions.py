"""Check and evaluate users' SQL conditions, by the same rules wherever they are written.

A condition is one expression that is true or false. It is evaluated in UTC, and may not depend on
the clock or on chance. Its `Reach` is all that differs from one use to another.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto

import duckdb
import numpy as np
import pyarrow as pa

from corpus_assets.config.database import create_functions, sealed_cursor
from corpus_assets.config.syntax import Syntax
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, as_arrow, numbers_of
from corpus_assets.util.arrow_types import duckdb_schema, for_duckdb
from corpus_assets.util.sql import confine, create_view, identifier, reason_of

_ROW, _PASSES = "_corpus_row", "_corpus_passes"
_CAST = re.compile(r"::|\bcast\b|->|\bjson|time\s*\(")


class Reach(Enum):
    """Say what a condition may read."""

    ROW = auto()  # one row, since a build judges rows in batches of any size
    TABLE = auto()  # all rows of a partition, as a check does
    LAKE = auto()  # one row, and through subqueries any table or file


class Condition:
    """A condition chooses among the rows of one table. Wrong wording raises a ConfigError."""

    def __init__(
        self, text: str, table: Table, reach: Reach = Reach.ROW, key: str = "where"
    ) -> None:
        self.text, self._table, self._reach, self._key = text, table, reach, key
        self.syntax = Syntax.of_expression(text)
        self.syntax.refuse_volatile()
        if reach == Reach.ROW and self.syntax.has("SUBQUERY", "WINDOW"):
            raise ConfigError(
                "it has to be one condition on the row's own columns, with no subquery or window."
            )
        others = {name.lower() for name in self.syntax.tables} - {table.name, table.id}
        if reach == Reach.TABLE and others:
            raise ConfigError(
                f"a check sees only its own table, and not {min(others)}. Declare a table of the "
                'rows that would fail, and give that expect = "count(*) = 0".'
            )
        # Which columns a row has, and where, depends on how the table is read.
        is_free = table.has_columns and all(c.name != table.name for c in table.stored_columns)
        if reach != Reach.TABLE and self.syntax.reads_by_place(table.name if is_free else None):
            raise ConfigError("it has to name its columns, and cannot use `#2` or the whole row.")
        self._is_typed = False

    def columns(self, names: Sequence[str]) -> list[str]:
        """Choose those of a table's columns that the condition may read."""
        words = set(re.findall(r"\w+", self.text.lower()))
        return [n for n in names if "columns" in words or words >= {*re.findall(r"\w+", n.lower())}]

    def check_columns(self) -> None:
        """Raise a ConfigError if the table's columns are known, and the condition does not fit."""
        if not self._table.has_columns:
            return
        schema = duckdb_schema(schema_of(self._table.stored_columns))
        # DuckDB converts constants only where there is a row, and nulls are never what is wrong.
        nulls = {field.name: pa.nulls(1, field.type) for field in schema}
        texts = {field.name: ["text"] for field in schema if field.type == pa.string()}
        try:
            if self._reach == Reach.TABLE:
                with duckdb.connect(config={"threads": 1}) as connection:
                    create_functions(connection, self.text)
                    connection.register("_corpus_rows", pa.table(nulls))
                    show_as(self._table, connection, "FROM _corpus_rows")
                    confine(connection, [])
                    failing, _ = self.failing(connection)
                    with suppress(duckdb.InvalidInputException):  # such as from error(...)
                        failing.aggregate("count(*)").fetchall()
                return
            self._flags(pa.table(nulls), None)
            self._values(pa.table(nulls))  # WHERE may stop before it comes to each constant.
            # Without a cast, an error on text means that text is being compared with a number.
            if not _CAST.search(re.sub(r"'[^']*'", "", self.text.lower())):
                with suppress(duckdb.InvalidInputException):  # such as for text that is no JSON
                    self._flags(pa.table(nulls | texts), None)
        except duckdb.Error as error:
            raise ConfigError(_reason_of(error)) from None

    def meeting(
        self, connection: duckdb.DuckDBPyConnection, rows: str, columns: str = "*"
    ) -> duckdb.DuckDBPyRelation:
        """Select some columns of the rows that meet the condition. `rows` is a query."""
        source = f"({rows}) AS {identifier(self._table.name)}"
        if not self._is_typed:  # WHERE by itself would take a number too
            _verdicts(connection.sql(f"SELECT ({self.text}\n) AS {_PASSES} FROM {source}"))
            self._is_typed = True
        return connection.sql(f"SELECT {columns} FROM {source} WHERE ({self.text}\n)")

    def failing(
        self, connection: duckdb.DuckDBPyConnection
    ) -> tuple[duckdb.DuckDBPyRelation, bool]:
        """Select the table's rows that fail, and tell if that is one row about the whole table."""
        rest = f"({self.text}\n) AS {_PASSES} FROM {identifier(self._table.name)}"
        try:
            rows, is_aggregate = connection.sql(f"SELECT *, {rest}"), False
        except duckdb.BinderException:
            rows, is_aggregate = connection.sql(f"SELECT {rest}"), True
        return rows.filter(f"NOT ({' AND '.join(_verdicts(rows))})"), is_aggregate

    def mask(self, rows: pa.Table, lake: duckdb.DuckDBPyConnection | None = None) -> Array:
        """Flag each row that meets the condition. Subqueries read the connection `lake`."""
        try:
            return self._flags(rows, lake)
        except (duckdb.Error, ConfigError) as error:
            if lake:  # The caller can tell a damaged lake from a wrong condition.
                raise
            raise DataError(f"{self._key} = {self.text!r} failed: {_reason_of(error)}") from None

    def values(self, rows: pa.Table) -> pa.ChunkedArray:
        """Evaluate the text as an expression of any type, for each row."""
        try:
            return self._values(rows)
        except duckdb.Error as error:
            raise DataError(f"{self.text!r} failed: {_reason_of(error)}") from None

    def _values(self, rows: pa.Table) -> pa.ChunkedArray:
        with sealed_cursor(self.text) as cursor:
            given = cursor.from_arrow(self._needed(rows)).set_alias(self._table.name)
            return given.project(f"({self.text}\n)").to_arrow_table().column(0)

    def _flags(self, rows: pa.Table, lake: duckdb.DuckDBPyConnection | None) -> Array:
        flags, numbers = np.zeros(len(rows), np.bool_), as_arrow(np.arange(len(rows)))
        with lake.cursor() if lake else sealed_cursor(self.text) as cursor:
            cursor.register("_corpus_rows", self._needed(rows).append_column(_ROW, numbers))
            found = self.meeting(cursor, "FROM _corpus_rows", _ROW).to_arrow_table()
        for chunk in found.column(0).chunks:
            flags[numbers_of(chunk)] = True
        return flags

    def _needed(self, rows: pa.Table) -> pa.Table:
        names = rows.column_names
        is_check = len(rows) == 1  # A trial row keeps all columns, so that errors can suggest one.
        return for_duckdb(rows if is_check else rows.select(self.columns(names) or names[:1]))


def where_of(tables: Mapping[str, Table], table: Table) -> Condition | None:
    """Return the `where` that corpus.toml gives a table, if any."""
    if table.method.where is None:
        return None
    about = table if table.reads_files else tables[table.dependencies[0].id]
    return Condition(table.method.where, about)


def show_as(table: Table, connection: duckdb.DuckDBPyConnection, query: str) -> None:
    """Make a query's rows the table that a check sees, with and without its source's name."""
    for schema in (table.source, "main"):
        create_view(connection, schema, table.name, query)


def _verdicts(rows: duckdb.DuckDBPyRelation) -> list[str]:
    """Refer to the columns that a condition gave, which are several if it has COLUMNS(...)."""
    places = [place for place, name in enumerate(rows.columns) if name.startswith(_PASSES)]
    if others := {str(rows.types[place]) for place in places} - {"BOOLEAN", '"NULL"'}:
        raise ConfigError(f"it has to be true or false, and gives {min(others)}.")
    return [f"#{place + 1}" for place in places]


def _reason_of(error: Exception) -> str:
    return reason_of(error).replace(f', "{_ROW}"', "")
