"""Write CSV for spreadsheets, which take some text for a formula, a number or a date."""

import csv
import re
import sys
from itertools import chain
from pathlib import Path

import duckdb

from corpus_assets.util.sql import identifier, literal

_FORMULA = "^(?:\\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r])"  # the last four are full-width
_NUMBER = re.compile(r"[-+]?[\d.]*")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FILLER = rf"(?:[\s.,:/%$€£()e+\-]|{_MONTH}|[ap]m)"
# As in 007, 1-0, 1/2, 1e5, 12:30, MARCH1 and true.
_CONVERTED = rf"(?i){_FORMULA}|^{_FILLER}*\d(?:\d|{_FILLER})*$|^\s*(?:true|false)\s*$"
_MOST_DIGITS = 15  # that a spreadsheet keeps of a number
_INTEGERS = {"bigint", "ubigint", "hugeint", "uhugeint"}
_NO_TEXT = _INTEGERS | {
    *("boolean", "tinyint", "smallint", "integer", "utinyint", "usmallint", "uinteger"),
    *("float", "double", "decimal", "date", "time", "timestamp", "timestamp with time zone"),
    *("timestamp_s", "timestamp_ms", "timestamp_ns"),
}


def kept_as_text(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Put an apostrophe before each cell and column name that a spreadsheet would change."""
    names = ("'" * bool(re.search(_CONVERTED, name)) + name for name in rows.columns)
    cells = (_cell(f"#{place}", kind.id) for place, kind in enumerate(rows.types, 1))
    return rows.project(
        ", ".join(f"{cell} AS {identifier(name)}" for cell, name in zip(cells, names, strict=True))
    )


def _cell(column: str, kind: str) -> str:
    text = f"{column}::VARCHAR"
    if kind in _INTEGERS:
        is_changed = f"length(ltrim({text}, '-')) > {_MOST_DIGITS}"
    elif kind in _NO_TEXT:
        return column
    else:
        is_changed = f"regexp_matches({text}, {literal(_CONVERTED)})"
    return f"CASE WHEN {is_changed} THEN '''' || {text} ELSE {text} END"


def first_formula(rows: duckdb.DuckDBPyRelation, path: Path) -> str | None:
    """Return a text in the CSV file of these rows that a spreadsheet would run, if there is one."""
    places = [place for place, kind in enumerate(rows.types) if kind.id not in _NO_TEXT]
    csv.field_size_limit(sys.maxsize)
    with path.open(encoding="utf-8", newline="") as file:
        lines = csv.reader(file)
        cells = (line[place] for line in (lines if places else ()) if line for place in places)
        found = filter(re.compile(_FORMULA).match, chain(next(lines, []), cells))
        return next((cell for cell in found if not _NUMBER.fullmatch(cell)), None)
