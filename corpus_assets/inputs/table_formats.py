"""Refuse the folder of a Delta, Iceberg or Hudi table, which keeps the files that it replaced."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from corpus_assets.errors import ConfigError, DataError

# By the folder that holds a table's log: the table's format, and the name of a file in that folder.
LOGS = {
    "_delta_log": ("a Delta", re.compile(r"\d+\..*")),
    "metadata": ("an Iceberg", re.compile(r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?")),
    ".hoodie": ("a Hudi", re.compile(r"hoodie\.properties")),
}


def refuse_local_tables(folders: Iterable[Path]) -> None:
    """Raise a ConfigError if one of these folders is such a table, or lies in one."""
    places = [Path(os.path.abspath(folder)) for folder in folders]
    for place in sorted({above for own in places for above in (own, *own.parents)}):
        for log, (kind, entry) in LOGS.items():
            with suppress(OSError):  # Most folders have no such log.
                if any(map(entry.fullmatch, os.listdir(place / log))):
                    raise ConfigError(_refusal(str(place), kind))


def refuse_remote_tables(start: str, paths: Iterable[str], matched: Sequence[str]) -> None:
    """Raise a ConfigError if the paths below `start` put a matched file in such a table."""
    tables = dict(filter(None, map(_table_of, paths)))
    for folder, kind in tables.items():
        if any(path.startswith(folder) for path in matched):
            raise ConfigError(_refusal(start + folder, kind))


def refuse_log_in_archive(member: str) -> None:
    """Raise a DataError if a member of an archive belongs to the log of such a table."""
    if table := _table_of(member):
        folder, kind = table
        raise DataError(_refusal(f"its folder /{folder}", kind))


def _table_of(path: str) -> tuple[str, str] | None:
    """Give the folder and the format of the table in whose log a file is, if it is in one."""
    if "/" not in path:
        return None
    *above, log, name = path.split("/")
    if log in LOGS and LOGS[log][1].fullmatch(name):
        return "".join(f"{part}/" for part in above), LOGS[log][0]
    return None


def _refusal(folder: str, kind: str) -> str:
    return (
        f"{folder} is {kind} table. Its folder keeps the files that later versions replaced, so "
        "old and deleted rows would be read too. Write the table's rows to plain Parquet files in "
        "another folder, and name that."
    )
