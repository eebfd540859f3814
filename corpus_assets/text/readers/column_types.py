"""Name the types that `columns` can declare, and convert cells of text to them."""

import json
import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.spec.columns import list_of
from corpus_assets.util.arrow_types import CAST_ERRORS
from corpus_assets.util.dates import parse_in_utc
from corpus_assets.util.messages import unknown

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# Arrow's names, and then those of SQL.
_TYPES = {n: n for n in ("string", "bool", "double", "float", "float32", "float64", *_INTEGERS)}
_TYPES |= {"date": "date32", "date32": "date32", "timestamp": "timestamp[us]"}
_TYPES |= {"varchar": "string", "text": "string", "boolean": "bool", "bigint": "int64"}
_TYPES |= {"int": "int32", "integer": "int32", "smallint": "int16", "tinyint": "int8"}
# Spellings that leave no doubt which number is the month. With dots, the day comes first.
_CLEAR_DATE = re.compile(r"\d{4}[/.]\d\d?[/.]\d|(\d\d?\.\d\d?\.\d{4})|.*[A-Za-z]{3}.*\d{4}")


def column_type(name: str) -> pa.DataType:
    """Return the type of this name, or raise a ValueError. `[]` after one makes it a list."""
    if (folded := name.strip().lower()).endswith("[]"):
        return list_of(column_type(folded[:-2]), nullable=True)
    if folded not in _TYPES:
        raise ValueError(f"in `columns`, {unknown('type', name, _TYPES)}")
    return pa.type_for_alias(_TYPES[folded])


def converted(cells: pa.Array, kind: pa.DataType) -> tuple[pa.Array, list[int]]:
    """Convert cells to a type. Return the values, and the places of those that do not fit it."""
    if kind == pa.string():
        return cells, []
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    if pa.types.is_integer(kind):  # but not 1.000, which may be a thousand
        cells = pc.replace_substring_regex(cells, r"^\+?(-?\d+)(\.0{0,2})?$", r"\1")
    return cast_or_null(cells, kind)


def cast_or_null(cells: pa.Array, kind: pa.DataType) -> tuple[pa.Array, list[int]]:
    """Cast cells, with null for those that do not fit, and list their places.

    Arrow refuses a whole array for one bad cell, so the array is halved until that is alone.
    """
    try:
        return _cast(cells, kind), []
    except (*CAST_ERRORS, RecursionError):
        if len(cells) == 1:
            return pa.nulls(1, kind), [0]
    half = len(cells) // 2
    first, early = cast_or_null(cells[:half], kind)
    second, late = cast_or_null(cells[half:], kind)
    return pa.concat_arrays([first, second]), [*early, *(half + place for place in late)]


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(kind):
        return pa.array([cell and _in_utc(cell) for cell in cells.to_pylist()], kind)
    if pa.types.is_list(kind):
        return pa.array([cell and json.loads(cell) for cell in cells.to_pylist()]).cast(kind)
    return cells.cast(kind)


def _in_utc(cell: str) -> datetime:
    if clear := _CLEAR_DATE.match(cell):
        # Two defaults give two times if the cell leaves out its day.
        (time,) = {parse_in_utc(cell, datetime(1, n, n), bool(clear[1])) for n in (1, 3)}
    else:
        time = datetime.fromisoformat(cell)
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
