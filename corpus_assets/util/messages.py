"""Put names into messages: suggest them, list them, shorten them and escape control codes."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def unknown(what: str, given: object, valid: Iterable[str]) -> str:
    """Say that a name is unknown, and suggest the nearest valid name or else list them all."""
    names = list(valid)
    message = f"unknown {what} {given!r}."
    if nearest := get_close_matches(str(given).lower(), names, n=1):
        return f"{message} Did you mean {nearest[0]!r}?"
    return f"{message} Choose from {listed(names)}." if names else f"{message} There are none."


def listed(names: Iterable[str], see: str = "") -> str:
    """Join up to twelve names with commas, and count the rest. `see` says where to find those."""
    every = list(names)
    more = f" and {len(every) - _MOST_LISTED:,} more{f' (see {see})' * bool(see)}"
    return ", ".join(every[:_MOST_LISTED]) + more * (len(every) > _MOST_LISTED)


def listed_keys(keys: Iterable[str]) -> str:
    """Join names that a lake's status holds, such as keys, and say how to see the rest."""
    return listed(keys, see="`corpus status --json`")


def shortened(text: str, length: int) -> str:
    """Cut a text to at most this length, with an ellipsis if some is left out."""
    return text if len(text) <= length else text[: length - 1] + "…"
