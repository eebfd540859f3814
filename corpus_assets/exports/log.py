"""Note where exports were written, so that `corpus forget` can say which may hold a record."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from corpus_assets.config import Config

_FILE = "exports.jsonl"


def note_export(config: Config, folder: Path, tables: Iterable[str]) -> None:
    """Add an export to the list in the cache, unless the cache cannot be written."""
    if folder.is_relative_to(config.folder):  # It then moves with the project.
        folder = folder.relative_to(config.folder)
    with suppress(OSError):
        config.cache.mkdir(parents=True, exist_ok=True)
        with (config.cache / _FILE).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"folder": str(folder), "tables": list(tables)}) + "\n")


def exports_of(config: Config, tables: Collection[str]) -> list[str]:
    """List the folders to which any of these tables was exported on this machine."""
    latest = dict[str, list[str]]()
    with suppress(FileNotFoundError):
        for line in (config.cache / _FILE).read_bytes().splitlines():
            with suppress(ValueError):  # A full disk may have cut a line short.
                own = json.loads(line)
                latest[str(config.folder / own["folder"])] = own["tables"]
    return [folder for folder, own in latest.items() if any(name in tables for name in own)]
