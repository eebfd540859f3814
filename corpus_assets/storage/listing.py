"""From a source's `path`, `months` and `shards` to its partitions and their files."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import xxhash

from corpus_assets.config import TRAIN, Source, is_url
from corpus_assets.config.templates import SHARD_FIELD, expand_months, fields_of, fill
from corpus_assets.errors import ConfigError
from corpus_assets.storage.manifest import PartitionId
from corpus_assets.storage.unpacking import ARCHIVE_SUFFIXES, is_hidden, plain_name

_WILDCARD = re.compile(r"[*?]|\[.+\]")
# Dagster refuses "..." in a key, and Parquet readers skip folders that start with "." or "_".
_NEEDS_ESCAPE = re.compile(r"[^\w.-]|^[._-]|\.(?=\.|$)")
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


@dataclass(frozen=True)
class Partition:
    id: PartitionId
    split: str
    files: tuple[str, ...]  # as corpus.toml names them; none if they were deleted once built


# The one partition of an unpartitioned table.
WHOLE = Partition(PartitionId(None, None), TRAIN, ())


@dataclass(frozen=True)
class Listing:
    source: Source
    dimensions: tuple[str, ...]
    partitions: dict[str, Partition]  # by key
    unmatched: tuple[str, ...]  # globs and folders in which no file was found
    others: tuple["Listing", ...] = ()  # of the sources that it reads

    def partitions_of(self, asset: str) -> list[Partition]:
        return list(self.partitions.values()) if self.source.is_partitioned(asset) else [WHOLE]


class _File(NamedTuple):
    name: str
    relative: str  # to the folder where its glob starts
    shard: int | None  # where the path has a {shard}


def locate(folder: Path, name: str) -> Path:
    path = folder / os.path.expanduser(name)
    if "\\x" in name and not os.path.lexists(path):
        return Path(_ESCAPED_BYTE.sub(lambda found: chr(0xDC00 + int(found[1], 16)), str(path)))
    return path


def name_as_text(name: str) -> str:
    """Bytes that are not UTF-8 become escapes such as \\xe9, which `locate` reverses."""
    return os.fsencode(name).decode(errors="backslashreplace")


def escape_key(relative_path: str) -> str:
    """Percent-encoding, which `urllib.parse.unquote` reverses."""
    return _NEEDS_ESCAPE.sub(
        lambda match: "".join(f"%{byte:02X}" for byte in os.fsencode(match[0])), relative_path
    )


def dimensions_of(source: Source, folder: Path) -> tuple[str, ...]:
    """A source has shards unless it has just one file for each month."""
    settings = source.settings
    if settings.months is None:
        return ("shard",)
    templates = settings.path.get("", [])
    is_single = len(templates) == 1 and settings.shards is None
    if is_single and not any(
        _is_many(folder, fill(templates[0], month, None))
        for month in expand_months(settings.months)
    ):
        return ("month",)
    return ("month", "shard")


def list_source(source: Source, folder: Path) -> Listing:
    dimensions = dimensions_of(source, folder)
    partitions, unmatched = [], list[str]()
    for month in _months(source, folder):
        for split in source.settings.path:
            files = list(_files(source, folder, split, month, unmatched))
            for shard, names in _shards(source, folder, split, month, files).items():
                key = PartitionId(month, shard if "shard" in dimensions else None)
                partitions.append(Partition(key, split or TRAIN, tuple(names)))
    partitions.sort(key=lambda partition: partition.id.key)
    return Listing(source, dimensions, {p.id.key: p for p in partitions}, tuple(unmatched))


def _months(source: Source, folder: Path) -> list[str | None]:
    """An open-ended range stops at the last month that has a file."""
    if source.settings.months is None:
        return [None]
    months: list[str | None] = [*expand_months(source.settings.months)]
    is_open = source.settings.months.strip().endswith("..")
    while is_open and len(months) > 1:
        if any(
            locate(folder, file.name).exists()
            for split in source.settings.path
            for file in _files(source, folder, split, months[-1], [])
        ):
            break
        months.pop()
    return months


def _files(
    source: Source, folder: Path, split: str, month: str | None, unmatched: list[str]
) -> Iterator[_File]:
    seen = set()
    for template in source.settings.path[split]:
        is_numbered = SHARD_FIELD in fields_of(template)
        for shard in range(source.settings.shard_count(split) or 0) if is_numbered else [None]:
            pattern = fill(template, month, shard)
            found = matches(folder, pattern, source.kind.suffixes)
            if not found:
                unmatched.append(pattern)
            for name, relative in found:
                # Entries of a list may overlap, and no file is to be read twice.
                if (place := os.path.normpath(locate(folder, name))) not in seen:
                    seen.add(place)
                    yield _File(name, relative, shard)


def _is_many(folder: Path, pattern: str) -> bool:
    path = locate(folder, pattern)
    is_glob = bool(_WILDCARD.search(pattern)) and not is_url(pattern)
    return path.is_dir() or (is_glob and not path.is_file())


def matches(folder: Path, pattern: str, suffixes: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each file's name, and its path from where the pattern's wildcards start."""
    parts = PurePosixPath(pattern).parts
    if not _is_many(folder, pattern):
        return [(pattern if is_url(pattern) else str(PurePosixPath(pattern)), parts[-1])]
    fixed = 0
    while fixed < len(parts) and (
        not _WILDCARD.search(parts[fixed]) or locate(folder, "/".join(parts[: fixed + 1])).is_dir()
    ):
        fixed += 1
    start = PurePosixPath(*parts[:fixed])
    root = locate(folder, str(start))
    found = set()
    for match in glob.glob("/".join(parts[fixed:]), root_dir=root, recursive=True) or [""]:
        place = os.path.join(root, match)
        if match and not os.path.isdir(place):  # a broken link too, so that it is heard of
            found.add(match)
        elif os.path.isdir(place) and (match or fixed == len(parts)):
            inside = _folder_files(place, suffixes)
            found.update(os.path.join(match, name) for name in inside)
    prefix = "" if str(start) == "." else f"{start}/".replace("//", "/")
    return [(prefix + relative, relative) for relative in sorted(map(name_as_text, found))]


def _folder_files(place: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    for name in glob.iglob("**", root_dir=place, recursive=True):
        is_wanted = plain_name(name).endswith(suffixes + ARCHIVE_SUFFIXES) and not is_hidden(name)
        if is_wanted and not os.path.isdir(os.path.join(place, name)):
            yield name


def _shards(
    source: Source, folder: Path, split: str, month: str | None, files: list[_File]
) -> dict[str, list[str]]:
    count = source.settings.shard_count(split)
    templates = source.settings.path[split]
    is_one_file = (
        len(templates) == 1
        and SHARD_FIELD not in fields_of(templates[0])
        and not _is_many(folder, fill(templates[0], month, None))
    )
    if is_one_file and count is not None and count > 1:
        raise ConfigError(
            f"sources.{source.name}: `shards = {count}` would cut the single file {files[0].name}, "
            "which is not supported. Remove `shards`: one file already uses all cores."
        )
    namesakes = Counter(file.relative for file in files)
    shards = defaultdict(list)
    for file in files:
        if count is not None:
            hashed = xxhash.xxh64_intdigest(os.fsencode(file.relative)) % count
            shard = f"{hashed if file.shard is None else file.shard:05d}"
        elif is_one_file and split and month:
            shard = ""  # its name changes with the month, and the split says enough
        else:
            shard = escape_key(file.relative if namesakes[file.relative] == 1 else file.name)
        shards["-".join(filter(None, [split, shard]))].append(file.name)
    return shards
