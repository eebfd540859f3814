"""Run `corpus sql`, which has DuckDB stream a query's rows as a table, CSV or JSON."""

import codecs
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from corpus_assets.cli.spreadsheets import first_formula, kept_as_text
from corpus_assets.config import Config
from corpus_assets.console.status import report_stale
from corpus_assets.console.terminal import stdout, warn
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.util.messages import printable
from corpus_assets.util.sql import own_error, raised_inside

_MOST_TABLE_ROWS = 100
_WIDTH_WHEN_PIPED = 200
_JSON_BATCH_ROWS = 4096
# CREATE is recognised by these patterns, since DuckDB gives the syntax tree of a SELECT only.
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_NAME = r'"[^"]+"|\w+'
_CREATING = re.compile(
    r"\s*create\s+(or\s+replace\s+)?(?P<temporary>(local\s+)?temp(orary)?\s+)?(table|view)\s*"
    rf"(if\s+not\s+exists\s+)?(?P<target>({_NAME})(\s*\.\s*({_NAME}))*)",
    re.IGNORECASE,
)


def run_query(config: Config, query: str, output: str) -> None:
    """Run a query, and print its rows only at the end, since a build may force a retry."""
    catalog = Catalog(config, Lake.of(config))
    report_stale(config, query)
    with TemporaryDirectory() as folder:
        result = Path(folder, "result")
        while True:
            views = catalog.views()
            try:
                with catalog.connect(views, query) as connection:
                    _write(_last_result(connection, query), output, result)
                break
            except (duckdb.Error, OSError) as error:
                if ours := own_error(error, config.lake):
                    raise ours from None
                if str(config.lake) not in str(error):
                    is_reading = isinstance(error, duckdb.IOException | OSError)
                    raise (DataError if is_reading else ConfigError)(str(error)) from None
                if catalog.views() == views:  # otherwise a build has replaced files under it
                    raise DataError(
                        f"{raised_inside(error) or error}\n`corpus verify` finds damaged files."
                    ) from None
        if output == "excel" and not stdout.is_terminal:
            sys.stdout.buffer.write(codecs.BOM_UTF8)  # or Excel would not take it for UTF-8
        _print(result, is_for_people=output == "table" or stdout.is_terminal)


def _last_result(
    connection: duckdb.DuckDBPyConnection, query: str
) -> duckdb.DuckDBPyRelation | None:
    """Run the statements, but refuse a last one that makes a table which would then be gone."""
    statements = connection.extract_statements(query)
    words = _COMMENT.sub(" ", statements[-1].query) if statements else ""
    if not (creating := _CREATING.match(words)):
        return connection.sql(query)
    for statement in statements[:-1]:
        connection.execute(statement.query).fetchall()
    names = [part.strip('"').lower() for part in re.findall(_NAME, creating["target"])]
    databases = dict(
        connection.sql("SELECT lower(database_name), path FROM duckdb_databases()").fetchall()
    )
    ((current,),) = connection.sql("SELECT lower(current_database())").fetchall()
    if (
        creating["temporary"]
        or not databases[names[0] if names[1:] and names[0] in databases else current]
    ):
        source = names[-2] if names[1:] else "SOURCE"
        raise ConfigError(
            "This would be gone as soon as the command ends. To keep a table, declare it under "
            f"[tables] in corpus.toml, as [tables.{source}.{names[-1]}] with its query as "
            "`sql`, and run `corpus build`. To write it to a database of your own, ATTACH that."
        )
    return connection.sql(statements[-1].query)


def _write(rows: duckdb.DuckDBPyRelation | None, output: str, path: Path) -> None:
    if rows is None:  # a statement such as COPY
        path.touch()
    elif output == "csv":
        rows.write_csv(str(path), header=True)
        if formula := first_formula(rows, path):
            warn(
                f"a spreadsheet would run text such as {formula[:40]!r} as a formula. "
                "For a spreadsheet, use --format excel."
            )
    elif output == "excel":
        kept_as_text(rows).write_csv(str(path), header=True)
    else:
        width = stdout.width if stdout.is_terminal else _WIDTH_WHEN_PIPED
        with path.open("w", encoding="utf-8") as file, redirect_stdout(file):
            if output == "table":
                rows.show(max_rows=_MOST_TABLE_ROWS, max_width=width)
            else:
                file.writelines(_json_array(rows))


def _print(path: Path, is_for_people: bool) -> None:
    if is_for_people:
        with path.open(encoding="utf-8", newline="\n") as lines:
            sys.stdout.writelines(map(printable, lines))
    else:
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)


def _json_array(rows: duckdb.DuckDBPyRelation) -> Iterator[str]:
    objects = rows.set_alias("_row").project("to_json(_row)")
    separator = "[\n"
    for batch in objects.to_arrow_reader(_JSON_BATCH_ROWS):
        for text in batch.column(0).to_pylist():
            yield separator + text
            separator = ",\n"
    yield "[]\n" if separator == "[\n" else "\n]\n"
