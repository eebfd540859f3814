"""Messages for names that are not known."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


def unknown(what: str, given: object, valid: Iterable[str]) -> str:
    names = list(valid)
    message = f"unknown {what} {given!r}."
    if nearest := get_close_matches(str(given).lower(), names, n=1):
        return f"{message} Did you mean {nearest[0]!r}?"
    return f"{message} Choose from {listed(names)}." if names else f"{message} There are none."


def listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MOST_LISTED:,} more" if len(every) > _MOST_LISTED else ""
    return ", ".join(every[:_MOST_LISTED]) + more
