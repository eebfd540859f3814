"""Tell what a path in corpus.toml points to: one file, or many."""

import glob
import os
import re
from pathlib import Path

from corpus_assets.config.operations import is_url
from corpus_assets.config.sources import SourceSettings
from corpus_assets.config.templates import expand_months, fill
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.util.s3 import S3Path

WILDCARD = re.compile(r"[*?]|\[.+\]")
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


def locate(folder: Path, name: str) -> Path:
    """Return the path of a name that starts at the folder, with `~` and escaped bytes resolved."""
    path = folder / os.path.expanduser(name)
    if "\\x" in name and not os.path.lexists(path):
        return Path(_ESCAPED_BYTE.sub(lambda found: chr(0xDC00 + int(found[1], 16)), str(path)))
    return path


def files_matching(folder: Path, pattern: str) -> list[str]:
    """List the absolute paths of a local file, folder or glob, which has to match some file."""
    path = locate(folder, pattern)
    wildcards = f"{glob.escape(str(path))}/**" if path.is_dir() else os.path.expanduser(pattern)
    found = [path] if path.is_file() else glob.glob(wildcards, root_dir=folder, recursive=True)
    if files := sorted(filter(os.path.isfile, (os.path.normpath(folder / name) for name in found))):
        return files
    raise ConfigError(f"no file matches {pattern} (looked at {path}).")


def name_as_text(name: str) -> str:
    """Write a name's bytes that are not UTF-8 as escapes such as \\xe9, which `locate` reverses."""
    return os.fsencode(name).decode(errors="backslashreplace")


def remote_glob(url: str) -> tuple[str, str] | None:
    """Split a Hub or S3 glob into the folder in which its wildcards start, and the rest.

    A URL that ends in a slash is a folder, and stands for all below it. Any other gives None.
    """
    if not url.startswith(("hf://", "s3://")):
        return None
    if wildcard := WILDCARD.search(url):
        end = url.rindex("/", 0, wildcard.start()) + 1
        return url[:end], url[end:]
    return (url, "**") if url.endswith("/") else None


def is_many(folder: Path, pattern: str) -> bool:
    """Tell whether a path or URL is a folder or a glob, and not one file."""
    if is_url(pattern):
        return remote_glob(pattern) is not None
    path = locate(folder, pattern)
    return (
        pattern.endswith("/")
        or path.is_dir()
        or (bool(WILDCARD.search(pattern)) and not path.is_file())
    )


def dimensions_of(settings: SourceSettings, folder: Path, raw_manifests: str) -> tuple[str, ...]:
    """Name a source's dimensions. It has shards unless it has just one file for each month.

    If its paths are not on this machine and may be folders, its `raw_manifests` tell.
    """
    if settings.months is None:
        return ("shard",)
    templates = settings.path.get("", [])
    if len(templates) != 1 or settings.shards is not None:
        return ("month", "shard")
    paths = [fill(templates[0], month, None) for month in expand_months(settings.months)]
    suffixes = domains().kinds[settings.kind].suffixes
    is_file_name = any(suffix in os.path.basename(paths[0]).lower() for suffix in suffixes)
    if is_url(paths[0]) or is_file_name or any(locate(folder, path).exists() for path in paths):
        has_shards = any(is_many(folder, path) for path in paths)
    else:
        has_shards = is_many(folder, paths[0]) or _has_subfolders(folder, raw_manifests)
    return ("month", "shard") if has_shards else ("month",)


def _has_subfolders(folder: Path, place: str) -> bool:
    if not is_url(place):
        return any(locate(folder, place).glob("*/*.json"))
    return any("/" in str(path).removeprefix(f"{place}/") for path in S3Path.of(place).below())
