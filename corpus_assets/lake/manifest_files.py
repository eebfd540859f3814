"""Read manifests. Every commit needs all of them, so each version is read only once."""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import ValidationError

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import FORMAT_VERSION, Manifest
from corpus_assets.lake.paths import LakePath, path_named
from corpus_assets.util.disk import write_durably
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.s3 import CONNECTIONS

Content = TypeVar("Content")
_parsed: dict[str, tuple[str, Manifest | None]] = {}  # by name, with the version


class DamagedManifestError(DataError):
    """A manifest or another of the lake's JSON files cannot be parsed."""


def read_manifest(path: LakePath) -> Manifest | None:
    """Return the manifest at a path, or None if there is none."""
    return read_versioned(path, Manifest.model_validate)


def read_manifests(versions: Mapping[str, str], mirror: Path | None) -> dict[str, Manifest]:
    """Return the named manifests in order of name, reading only those with a new version.

    The folder `mirror` keeps copies of those on S3, for other processes.
    """

    def read(name: str) -> None:
        path = _mirrored(name, versions[name], mirror) if mirror else path_named(name)
        _parsed[name] = versions[name], read_manifest(path)

    unread = [name for name, now in versions.items() if _parsed.get(name, [None])[0] != now]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(read, unread) if mirror else map(read, unread))
    return {name: manifest for name in sorted(versions) if (manifest := _parsed[name][1])}


def _mirrored(name: str, version: str, mirror: Path) -> LakePath:
    """Return a manifest's local copy. If copying fails, return the original for errors to name."""
    folder, original = mirror / digest_of(name), path_named(name)
    copy = folder / digest_of(version)
    with suppress(OSError, ValueError, ValidationError):
        if not copy.exists():
            Manifest.model_validate_json(content := original.read_bytes())
            for older in folder.glob("[!.]*"):
                older.unlink()
            write_durably(draft := folder / f".{uuid4().hex}", content)
            draft.replace(copy)
        return copy
    return original


def read_versioned(path: LakePath, parse: Callable[[Any], Content]) -> Content | None:
    """Parse a JSON file of the lake, or return None if it is absent. A newer format is refused."""
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise DataError(
                f"{path} is of lake format {version}, and this release reads up to format "
                f"{FORMAT_VERSION}. Upgrade corpus-assets."
            )
        return parse(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, ValidationError):
        raise DamagedManifestError(
            f"{path} is damaged. Delete it and run `corpus build`."
        ) from None
