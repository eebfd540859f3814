"""Hide where files lie outside the project, from what is written for others to read."""

import os
import re
from pathlib import Path

_OUTSIDE = re.compile(r"(/|~[\w.-]*/|(\./)*\.\./)[^\n]*[^/\n]/?")
_SQL_STRING = re.compile(r"'([^'\n]*)'")


def without_local_paths(value: object, folder: Path) -> object:
    """Shorten each path in some settings, and each path in quotes in their SQL."""
    if isinstance(value, dict):
        return {key: without_local_paths(own, folder) for key, own in value.items()}
    if isinstance(value, list):
        return [without_local_paths(own, folder) for own in value]
    return in_sql(shown_path(value, folder), folder) if isinstance(value, str) else value


def shown_path(path: str, folder: Path) -> str:
    """Spell a path from the project's folder, or if it leads outside by its last part alone."""
    if not _OUTSIDE.fullmatch(path):
        return path
    place = Path(os.path.normpath(folder / os.path.expanduser(path)))
    return str(place.relative_to(folder)) if place.is_relative_to(folder) else f".../{place.name}"


def in_sql(text: str, folder: Path) -> str:
    """Shorten the paths among a query's strings. A pattern such as '/wiki/%' is no path here."""

    def shown(found: re.Match[str]) -> str:
        top = Path(*Path(found[1]).parts[:2])
        is_path = not top.is_absolute() or top.exists()
        return f"'{shown_path(found[1], folder)}'" if is_path else found[0]

    return _SQL_STRING.sub(shown, text)
