"""Convert a local time to UTC, by a zone that a Time or a TimeZone tag names."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-]?)\s*(\d\d?)(?::?([0-5]\d)|\.(\d\d?))?", re.I)
# These are hours east of UTC. Abbreviations with several meanings, such as CST and IST, are absent.
_ABBREVIATIONS = {
    "Z": 0,
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SAST": 2,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AWST": 8,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "BRT": -3,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "HST": -10,
}


def in_utc(local: datetime, zone: str) -> datetime | None:
    """Convert a time without a zone, or return None if the zone's name is unknown or ambiguous."""
    if (found := _zone(zone.replace("\u2212", "-").strip(" ()[]"))) is None:
        return None
    try:
        return local.replace(tzinfo=found).astimezone(UTC).replace(tzinfo=None)
    except OverflowError:
        return None


@lru_cache(256)
def _zone(name: str) -> tzinfo | None:
    try:
        if name.upper() in _ABBREVIATIONS:
            return timezone(timedelta(hours=_ABBREVIATIONS[name.upper()]))
        # An offset may have a name after it, as in "+0900 (JST)".
        if (offset := _OFFSET.match(name)) and not name[offset.end() :][:1].strip():
            sign, hours, minutes, fraction = offset.groups("0")
            east = timedelta(hours=float(f"{hours}.{fraction}"), minutes=int(minutes))
            return timezone(-east if sign == "-" else east)
        return ZoneInfo(name) if "/" in name else None
    except (ValueError, LookupError, OSError):
        return None
