"""Parse dates and times in the rarer spellings, which the kernel hands back."""

import json
import re
from datetime import datetime, timedelta
from functools import lru_cache

from corpus_assets.chess.options import DateOrder
from corpus_assets.chess.pgn.time_zones import in_utc
from corpus_assets.util.dates import parse_in_utc

_FULL_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?:\d{4})?(?!\d)")
_CLOCK_TIME = re.compile(r"(\d\d?)[:.h](\d\d)(?:[:.](\d\d))?(?:[.,]\d+)?\s*(?:([ap])\.?m\b)?", re.I)
# A zone is an offset, a name such as Europe/Oslo, or an abbreviation. Other words are no zone.
_ZONE = re.compile(r"\(?(?:(?i:utc|gmt)\b|[+\u2212-]\s*\d|\w+/\w|(?:Z|[A-Z]{2,4}[TZK])\b)")
_TIME_IN_DATE = re.compile(r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?\s*(?:[ap]\.?m\b\.?)?\s*(.*)", re.I)
_NAMED_ZONE = re.compile(r"[A-Z]{3,5}")
_EPOCH = datetime(1970, 1, 1)
# A field that the text lacks comes from the default, so parsing with two defaults reveals the gap.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)
_LONGEST_DATE = 60


def moment_of_tags(tags_json: str, order: DateOrder | None) -> tuple[int | None, str | None]:
    """Return when a game was played, in milliseconds since 1970 or None, and perhaps a warning."""
    tags = {name.lower(): text for name, text in reversed(json.loads(tags_json).items())}
    doubt = None
    zone = tags.get("timezone", "").strip(" ?-") and tags["timezone"]
    for date, time, usual_zone in [
        (tags.get("utcdate", ""), tags.get("utctime", ""), ""),
        (tags.get("date", ""), tags["time"], zone)
        if "time" in tags
        else (tags.get("date", ""), tags.get("utctime", ""), "" if "utctime" in tags else zone),
    ]:
        readings = _readings(date[:_LONGEST_DATE].strip(), order)
        if len(readings) == 1:
            local, own_zone = _with_time(min(readings), date, time.strip(), usual_zone)
            if (moment := in_utc(local, own_zone) if own_zone else local) is None:
                return None, (
                    f"the time zone {own_zone!r} is unknown or has several meanings, so "
                    "`played_at` is null for its games."
                )
            return (moment - _EPOCH) // timedelta(milliseconds=1), None
        if readings:
            doubt = (
                f"the date {date!r} has two readings, so `played_at` is null for it and its like. "
                'Set date_order = "dmy" or "mdy".'
            )
    return None, doubt


def _with_time(day: datetime, date: str, time: str, zone: str) -> tuple[datetime, str]:
    """Return a game's local time and its zone, which is empty if nothing has to be converted."""
    if (clock := _CLOCK_TIME.match(time)) and (since_midnight := _time_of_day(clock)) is not None:
        after = time[clock.end() :].lstrip(". ")
        midnight = datetime(day.year, day.month, day.day)
        return midnight + since_midnight, after if _ZONE.match(after) else zone
    if not (in_date := _TIME_IN_DATE.search(date)):
        return day, ""  # A date without a time stays the same day.
    # dateutil has applied an offset in the date, but takes any zone's name for UTC.
    after = in_date[1].strip()
    return day, after if _NAMED_ZONE.fullmatch(after) else "" if after else zone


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


def _time_of_day(found: re.Match[str]) -> timedelta | None:
    hours, minutes, seconds = (int(field or 0) for field in found.groups()[:3])
    if found[4] and hours <= 12:
        hours = hours % 12 + 12 * (found[4].lower() == "p")
    is_valid = hours < 24 and minutes < 60 and seconds < 60
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) if is_valid else None
