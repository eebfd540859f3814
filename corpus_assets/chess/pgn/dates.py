"""Parse dates and times in the rarer spellings, which the kernel hands back."""

import json
import re
from datetime import datetime, timedelta
from functools import lru_cache

from corpus_assets.chess.options import DateOrder
from corpus_assets.util.dates import parse_in_utc

_FULL_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?:\d{4})?(?!\d)")
_CLOCK_TIME = re.compile(r"(\d\d?)[:.h](\d\d)(?:[:.](\d\d))?(?:[.,]\d+)?\s*(?:([ap])\.?m\b)?", re.I)
_EPOCH = datetime(1970, 1, 1)
# A field that the text lacks comes from a default, so two of them show it.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)
_LONGEST_DATE = 60


def moment_of_tags(tags_json: str, order: DateOrder | None) -> tuple[int | None, str | None]:
    """Return when a game was played, in milliseconds since 1970 or None, and perhaps a warning."""
    tags = {name.lower(): text for name, text in reversed(json.loads(tags_json).items())}
    doubt = None
    for date, time in [
        (tags.get("utcdate", ""), tags.get("utctime", "")),
        (tags.get("date", ""), tags.get("time", tags.get("utctime", ""))),
    ]:
        readings = _readings(date[:_LONGEST_DATE].strip(), order)
        if len(readings) == 1:
            (moment,) = readings
            if (since_midnight := _time_of_day(time)) is not None:
                moment = datetime(moment.year, moment.month, moment.day) + since_midnight
            return (moment - _EPOCH) // timedelta(milliseconds=1), None
        if readings:
            doubt = (
                f"the date {date!r} has two readings, so `played_at` is null for it and its like. "
                'Set date_order = "dmy" or "mdy".'
            )
    return None, doubt


@lru_cache(4096)
def _readings(text: str, order: DateOrder | None) -> frozenset[datetime]:
    year = _FULL_YEAR.search(text)
    if year is None or "?" in text:
        return frozenset()
    day_first = {"dmy": [True], "mdy": [False], None: [True, False]}[
        order if year.start() else "mdy"
    ]
    try:
        readings = [
            {parse_in_utc(text, default, first) for default in _DEFAULTS} for first in day_first
        ]
        if any(len(reading) > 1 for reading in readings):
            return frozenset()
        return frozenset(moment for (moment,) in readings)
    except (ValueError, ArithmeticError):
        return frozenset()


def _time_of_day(text: str) -> timedelta | None:
    if not (found := _CLOCK_TIME.match(text.strip())):
        return None
    hours, minutes, seconds = (int(field or 0) for field in found.groups()[:3])
    if found[4] and hours <= 12:
        hours = hours % 12 + 12 * (found[4].lower() == "p")
    is_valid = hours < 24 and minutes < 60 and seconds < 60
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) if is_valid else None
