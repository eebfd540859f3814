"""Parse dates that people wrote, in the same way on every machine."""

from datetime import UTC, datetime

from dateutil import parser


def parse_in_utc(text: str, default: datetime, is_day_first: bool) -> datetime:
    """Parse a date, with what it leaves out taken from `default`. The result has no zone."""
    # A zone name without an offset counts as UTC. dateutil would look the name up on this machine.
    moment = parser.parse(
        text, default=default, dayfirst=is_day_first, tzinfos=lambda _, seconds: seconds or 0
    )
    return moment.astimezone(UTC).replace(tzinfo=None)
