"""Declare users' checks, and turn an `expect` into the query that finds what fails it."""

import duckdb

from corpus_assets.config.custom.sections import CheckSettings
from corpus_assets.config.custom.syntax import Syntax
from corpus_assets.config.row_filter import create_functions
from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import OUR_CHECKS, SideFile
from corpus_assets.spec.tables import Table, UserCheck
from corpus_assets.util.sql import confine, create_view, identifier, reason_of, select_nothing


def declare_check(table: Table, name: str, settings: CheckSettings) -> UserCheck:
    """Declare a check, and refuse it now if the table's columns are known and it does not fit."""
    if name in OUR_CHECKS:
        raise ConfigError(f"{name!r} names a built-in check. Pick another name.")
    if settings.expect:
        _check_expectation(table, settings.expect)
    description = settings.description or (
        f"Expects: {settings.expect}" if settings.expect else f"{settings.python} finds no problem."
    )
    function = SideFile(settings.python, "function") if settings.python else None
    return UserCheck(name, description, settings.blocking, settings.expect, function)


def _check_expectation(table: Table, expect: str) -> None:
    syntax = Syntax(f"SELECT ({expect}\n)")
    syntax.refuse_volatile()
    for other in {name.lower() for name in syntax.tables} - {table.name, table.id}:
        raise ConfigError(
            f"a check sees only its own table, and not {other}. Declare a table of the rows that "
            'would fail, and give that expect = "count(*) = 0".'
        )
    if table.has_columns:
        with duckdb.connect(config={"threads": 1}) as connection:
            create_functions(connection, expect)
            show_to_check(
                connection, table, select_nothing(connection, schema_of(table.stored_columns))
            )
            confine(connection, [])
            failing_rows(connection, table, expect)


def show_to_check(connection: duckdb.DuckDBPyConnection, table: Table, query: str) -> None:
    """Make a query's rows the table that a check sees, with and without its source's name."""
    for schema in (table.source, "main"):
        create_view(connection, schema, table.name, query)


def failing_rows(
    connection: duckdb.DuckDBPyConnection, table: Table, expect: str
) -> tuple[duckdb.DuckDBPyRelation, bool]:
    """Bind the query for the rows that fail, and tell if it is one row about the whole table."""
    verdict, name = f"({expect}\n) AS _corpus_passes FROM", identifier(table.name)
    try:
        try:
            rows, is_aggregate = connection.sql(f"SELECT *, {verdict} {name}"), False
        except duckdb.BinderException:
            rows, is_aggregate = connection.sql(f"SELECT {verdict} {name}"), True
    except duckdb.Error as error:
        raise ConfigError(f"`expect` cannot be used: {reason_of(error)}") from None
    for name, kind in zip(rows.columns, rows.types, strict=True):
        if name.startswith("_corpus_passes") and str(kind) != "BOOLEAN":
            raise ConfigError(f"`expect` has to be true or false, and gives {kind}.")
    return rows.filter("NOT COLUMNS('^_corpus_passes')"), is_aggregate
