"""Expand ranges of months, and fill the `{month}` and `{shard}` fields of a path."""

import re
from datetime import UTC, datetime
from string import Formatter

from corpus_assets.util.messages import unknown

MONTH_FIELDS = frozenset({"month", "year", "mm"})
SHARD_FIELD = "shard"
_MONTH = r"(\d{4})-(0[1-9]|1[0-2])"
_MONTH_RANGE = re.compile(rf"{_MONTH}(?:\s*(\.\.)\s*(?:{_MONTH})?)?")


def expand_months(months: str) -> list[str]:
    """List the months of a range. An open-ended range runs to the current month."""
    match = _MONTH_RANGE.fullmatch(months.strip())
    if not match:
        raise ValueError(
            f'{months!r} is not a month or a range. Write "2023-01", "2023-01..2023-12" or '
            '"2023-01..".'
        )
    first = last = 12 * int(match[1]) + int(match[2]) - 1
    if match[4]:
        last = 12 * int(match[4]) + int(match[5]) - 1
    elif match[3]:
        today = datetime.now(UTC)
        last = max(first, 12 * today.year + today.month - 1)
    if last < first:
        raise ValueError(f"{months!r} ends before it starts.")
    return [f"{index // 12:04d}-{index % 12 + 1:02d}" for index in range(first, last + 1)]


def fields_of(template: str) -> set[str]:
    """Return the fields in a path, or raise a ValueError if they cannot be filled in."""
    hint = "Write a brace that belongs to the file name twice: {{ or }}."
    try:
        fields = {field for _, field, _, _ in Formatter().parse(template) if field is not None}
    except ValueError:
        raise ValueError(f"{template!r} has a brace without its partner. {hint}") from None
    valid = [*sorted(MONTH_FIELDS), SHARD_FIELD]
    if others := fields.difference(valid):
        raise ValueError(f"{unknown('field', min(others), valid)} {hint}")
    try:
        fill(template, "2000-01", 0)
    except (ValueError, KeyError) as error:
        raise ValueError(f"{template!r} cannot be filled in: {error}.") from None
    return fields


def fill(template: str, month: str | None, shard: int | None) -> str:
    """Put a month and a shard into the fields of a path."""
    year, _, mm = (month or "").partition("-")
    return template.format(month=month, year=year, mm=mm, shard=shard)


def escape_braces(path: str) -> str:
    """Double the braces in a path, so that they are not taken for fields."""
    return path.replace("{", "{{").replace("}", "}}")


def unescape_braces(path: str) -> str:
    """Reverse `escape_braces`."""
    return path.format()
