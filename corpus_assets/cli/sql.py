"""`corpus sql`: a query's rows as a table, CSV or JSON, streamed by DuckDB."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from corpus_assets.cli.terminal import stdout
from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.storage.catalog import Catalog
from corpus_assets.storage.lake import Lake

_MOST_TABLE_ROWS = 100
_WIDTH_WHEN_PIPED = 200
_JSON_BATCH_ROWS = 4096


def run_query(config: Config, query: str, output: str) -> None:
    try:
        with Catalog(config, Lake(config.lake)).connect() as connection:
            rows = connection.sql(query)
            if rows is None:  # a statement such as COPY
                return
            if output == "table":
                width = stdout.width if stdout.is_terminal else _WIDTH_WHEN_PIPED
                rows.show(max_rows=_MOST_TABLE_ROWS, max_width=width)
            elif output == "csv":
                _print_csv(rows)
            else:
                sys.stdout.writelines(_json_array(rows))
    except duckdb.IOException as error:
        raise DataError(str(error)) from None
    except duckdb.Error as error:
        raise ConfigError(str(error)) from None


def _print_csv(rows: duckdb.DuckDBPyRelation) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        rows.write_csv(str(path), header=True)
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
