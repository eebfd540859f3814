"""Name the types that `columns` can declare, and convert cells of text to them."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from corpus_assets.spec.columns import list_of
from corpus_assets.util.arrays import texts_of
from corpus_assets.util.arrow_types import CAST_ERRORS
from corpus_assets.util.messages import unknown

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# Arrow's names for the types, and then SQL's names.
_TYPES = {n: n for n in ("string", "bool", "double", "float", "float32", "float64", *_INTEGERS)}
_TYPES |= {"date": "date32", "date32": "date32", "timestamp": "timestamp[us]"}
_TYPES |= {"varchar": "string", "text": "string", "boolean": "bool", "bigint": "int64"}
_TYPES |= {"int": "int32", "integer": "int32", "smallint": "int16", "tinyint": "int8"}
# These are what databases, R, pandas and Excel write, in lower case.
_NULLS = ["", "na", "n/a", "#n/a", "<na>", "nat", "none", "null", "(null)", "[null]", "\\n"]
_NULLS += ["0000-00-00", "0000-00-00 00:00:00"]
_BOOLEANS = {"true": r"t|y|yes|on|1\.0", "false": r"f|n|no|off|0\.0"}
_ROUND_NUMBER = r"^-?\d(\.\d+)?e\+?\d\d?$"  # R writes 1e+05. Excel's 1.2E+15 has lost digits.
# Spellings that leave no doubt which number is the month. With dots, the day comes first.
_CLEAR_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d|\d{14}$|(\d\d?\.(0?\d|1[0-2])\.\d{4})|.*[A-Za-z]{3}.*\d{4}"
)
# pandas writes milliseconds since 1970. With other numbers of digits, the unit is in doubt.
_MILLISECONDS = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d{5}$)-?\d{11,13}(\.0)?")
_ZONE = re.compile(r"(.*) ([A-Za-z]+/[\w/+-]+)")
# The hours by which a zone is ahead of UTC. A name that several zones share, as IST, is left out.
_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}


def column_type(name: str) -> pa.DataType:
    """Return the type of this name, or raise a ValueError. A name ending in `[]` is a list."""
    if (folded := name.strip().lower()).endswith("[]"):
        return list_of(column_type(folded[:-2]), nullable=True)
    if folded not in _TYPES:
        raise ValueError(f"in `columns`, {unknown('type', name, _TYPES)}")
    return pa.type_for_alias(_TYPES[folded])


def converted(cells: pa.Array, kind: pa.DataType) -> tuple[pa.Array, list[int]]:
    """Convert cells to a type. Return the values, and the places of the cells that do not fit."""
    if kind == pa.string():
        return cells, []
    cells = pc.utf8_trim_whitespace(cells)
    nulls = _NULLS if pa.types.is_floating(kind) else [*_NULLS, "nan"]
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), texts_of(nulls)), None, cells)
    for value, spellings in _BOOLEANS.items() if kind == pa.bool_() else ():
        cells = pc.replace_substring_regex(cells, f"(?i)^({spellings})$", value)
    if pa.types.is_integer(kind):  # accept 1.0 and 1.00, but not 1.000, which may be a thousand
        cells = pc.replace_substring_regex(cells, r"^\+?(-?\d+)(\.0{0,2})?$", r"\1")
        if (is_round := pc.match_substring_regex(cells, _ROUND_NUMBER)).true_count:
            spelt = (f"{Decimal(cell):f}" for cell in cells.filter(is_round).to_pylist())
            cells = pc.replace_with_mask(cells, is_round, texts_of(spelt))
    return cast_or_null(cells, kind)


def cast_or_null(cells: pa.Array, kind: pa.DataType) -> tuple[pa.Array, list[int]]:
    """Cast cells, with null for each cell that does not fit, and list the places of such cells.

    Arrow refuses a whole array for one bad cell, so the array is halved until that cell is alone.
    """
    try:
        return _cast(cells, kind), []
    except (*CAST_ERRORS, KeyError, OSError, RecursionError):
        if len(cells) == 1:
            return pa.nulls(1, kind), [0]
    half = len(cells) // 2
    first, early = cast_or_null(cells[:half], kind)
    second, late = cast_or_null(cells[half:], kind)
    return pa.concat_arrays([first, second]), [*early, *(half + place for place in late)]


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(kind):
        times = (cell and _moment(cell) for cell in cells.to_pylist())
        stored = datetime.date if pa.types.is_date(kind) else _in_utc  # A date is the day written.
        return pa.array([time and stored(time) for time in times], kind)
    if pa.types.is_list(kind):
        return pa.array([cell and json.loads(cell) for cell in cells.to_pylist()]).cast(kind)
    return cells.cast(kind)


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def _moment(cell: str) -> datetime:
    if _MILLISECONDS.fullmatch(cell):
        return datetime(1970, 1, 1) + timedelta(milliseconds=float(cell))
    if zoned := _ZONE.fullmatch(cell):
        return (time := _time(zoned[1])).replace(tzinfo=time.tzinfo or ZoneInfo(zoned[2]))
    return _time(cell.removesuffix(" UTC"))


def _time(cell: str) -> datetime:
    with suppress(ValueError):
        if not cell[:9].isdigit() or len(cell) == len("20240302"):  # Python reads 1701011200000.
            return datetime.fromisoformat(cell)
    if not (clear := _CLEAR_DATE.match(cell)):
        raise ValueError(cell)
    # In GMT+0100, as JavaScript writes it, dateutil would turn the sign round.
    text = re.sub(r"(GMT|UTC)([+-][\d:]+).*", r" \2", cell)
    # For a cell without a day, the defaults give two times, and unpacking raises ValueError.
    (time,) = {
        parser.parse(text, default=datetime(1, n, n), dayfirst=bool(clear[1]), tzinfos=_offset)
        for n in (1, 3)
    }
    return time


def _offset(name: str | None, seconds: int | None) -> int:
    return 3600 * _HOURS[name or "UTC"] if seconds is None else seconds
