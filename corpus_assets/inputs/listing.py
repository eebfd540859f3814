"""Work out a source's partitions and their files from its `path`, `months` and `shards`."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import xxhash

from corpus_assets.config import Source, is_url
from corpus_assets.config.paths import is_many, locate, remote_glob
from corpus_assets.config.sources import SourceSettings
from corpus_assets.config.templates import SHARD_FIELD, expand_months, fields_of, fill
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.cutting import Cut
from corpus_assets.inputs.patterns import is_wanted, matches
from corpus_assets.inputs.remote.cache import Cache
from corpus_assets.spec.partitions import TRAIN, PartitionId
from corpus_assets.spec.tables import RAW

# Dagster refuses "..." in a key, and Parquet readers skip folders that start with "." or "_".
_NEEDS_ESCAPE = re.compile(r"[^\w.-]|^[._-]|\.(?=\.|$)")


class Copy(NamedTuple):
    """A copy is a file that is not read, since another file has its content in another packing."""

    name: str
    original: str


@dataclass(frozen=True)
class Partition:
    """A partition reads some files of one split, or one shard of a file that is cut."""

    id: PartitionId
    split: str
    files: tuple[str, ...]  # as corpus.toml names them; none if they were deleted once built
    cut: Cut | None = None
    copies: tuple[Copy, ...] = ()  # of its files


# The one partition of an unpartitioned table.
WHOLE = Partition(PartitionId(None, None), TRAIN, ())


@dataclass(frozen=True)
class Listing:
    """A listing holds a source's partitions, and the patterns that gave no files."""

    source: Source
    dimensions: tuple[str, ...]
    partitions: dict[str, Partition]  # by key
    unmatched: tuple[str, ...]  # globs and folders in which no file was found
    waiting: dict[str, Partition] = field(default_factory=dict)  # for months not published yet
    globs: tuple[tuple[str, str], ...] = ()  # the globs that are URLs, as (folder, pattern)
    unlisted: tuple[str, ...] = ()  # remote globs whose server has never been asked
    awaited: dict[str, str] = field(default_factory=dict)  # by month, a glob with no file yet
    passed_over: tuple[str, ...] = ()  # files in the source's folders that no pattern reads
    # The deleted files whose rows the lake keeps, by partition. Only `full_listing` knows them.
    deleted: dict[PartitionId, list[str]] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)  # Gone files have these names now.
    is_pruned: bool = False  # If so, this build may drop the rows of files that are not listed.

    @property
    def names(self) -> set[str]:
        """Name the files of all partitions, and their copies."""
        return {name for own in self.partitions.values() for name in names_of(own)}

    @property
    def with_waiting(self) -> dict[str, Partition]:
        """Return all partitions by key, including the months that are not published yet."""
        return dict(sorted((self.partitions | self.waiting).items()))

    def sharing_files_with(self, partition: Partition) -> list[Partition]:
        """List the partitions that are cut from the same file, `partition` included."""
        if partition.cut is None:
            return [partition]
        return [other for other in self.partitions.values() if other.files == partition.files]


class _File(NamedTuple):
    name: str
    relative: str  # the path from the folder where the glob starts
    shard: int | None  # where the path has a {shard}


def escape_key(relative_path: str) -> str:
    """Percent-encode a path for use as a key. `urllib.parse.unquote` reverses that."""
    return _NEEDS_ESCAPE.sub(
        lambda match: "".join(f"%{byte:02X}" for byte in os.fsencode(match[0])), relative_path
    )


def patterns_of(
    settings: SourceSettings, split: str, month: str | None
) -> Iterator[tuple[str, int | None]]:
    """Fill in a split's paths for one month, each with the number that fills its {shard}."""
    for template in settings.path[split]:
        is_numbered = SHARD_FIELD in fields_of(template)
        for shard in range(settings.shard_count(split) or 0) if is_numbered else [None]:
            yield fill(template, month, shard), shard


def list_source(source: Source, folder: Path, cache: Cache, built: Sequence[str] = ()) -> Listing:
    """List a source's partitions. For URLs, go by what their servers last said.

    The names of the `built` files show which absent paths were folders.
    """
    dimensions = source.assets[RAW].partitioning.dimensions if source.has_files else ()
    finder = _Finder(source, folder, cache, built)
    partitions = []
    for month in _months(source, folder, cache):
        for split in source.settings.path:
            files = list(finder.files(split, month))
            for shard, (names, cut) in _shards(source, finder, split, month, files).items():
                key = PartitionId(month, shard if "shard" in dimensions else None)
                partitions.append(Partition(key, split or TRAIN, tuple(names), cut))
    partitions.sort(key=lambda partition: partition.id.key)
    waiting = _waiting(partitions, cache)
    awaited = finder.awaited(max((p.id.month or "" for p in partitions), default=""))
    return Listing(
        source,
        dimensions,
        {p.id.key: p for p in partitions if p.id.key not in waiting},
        tuple(pattern for pattern in finder.unmatched if pattern not in awaited),
        waiting=waiting,
        globs=tuple(finder.globs),
        unlisted=tuple(finder.unlisted),
        awaited={month: pattern for pattern, month in awaited.items()},
        passed_over=finder.passed_over(partitions),
    )


def _waiting(partitions: list[Partition], cache: Cache) -> dict[str, Partition]:
    """Find the partitions not published yet. A gap before a published month does not count."""
    waiting, last_published = {}, ""
    for partition in reversed(partitions):
        if (month := partition.id.month) is None or month < last_published:
            break
        seen = [found for name in partition.files if is_url(name) and (found := cache.seen(name))]
        if any(found.version is None for found in seen):
            waiting[partition.id.key] = partition
        elif seen:
            last_published = month
    return dict(sorted(waiting.items()))


def _months(source: Source, folder: Path, cache: Cache) -> list[str | None]:
    """List a source's months. An open range of local files ends at the last month with a file."""
    if source.settings.months is None:
        return [None]
    months: list[str | None] = [*expand_months(source.settings.months)]
    finder = _Finder(source, folder, cache)
    while source.settings.is_open_ended and len(months) > 1:
        files = [file for split in source.settings.path for file in finder.files(split, months[-1])]
        if finder.globs or any(is_url(f.name) or locate(folder, f.name).exists() for f in files):
            break
        months.pop()
    return months


class _Finder:
    """Find a source's files, and note the patterns that match nothing or need their server."""

    def __init__(
        self, source: Source, folder: Path, cache: Cache, built: Sequence[str] = ()
    ) -> None:
        self._source, self._folder, self._cache, self._built = source, folder, cache, built
        self.unmatched, self.unlisted = list[str](), list[str]()
        self.globs, self._others = list[tuple[str, str]](), list[str]()
        self._splits = dict[str, str]()  # the split of each file, by its real path or URL

    def awaited(self, last_published: str) -> dict[str, str]:
        """Give the month of each remote glob that has no file yet, from the last published on.

        A closed range in which nothing matches is more likely to be mistyped.
        """
        settings, unmatched = self._source.settings, set(self.unmatched)
        if not (self.globs and settings.months and (last_published or settings.is_open_ended)):
            return {}
        return {
            pattern: month
            for month in expand_months(settings.months)
            for split in (settings.path if month >= last_published else ())
            for pattern, _ in patterns_of(settings, split, month)
            if pattern in unmatched and is_url(pattern)
        }

    def passed_over(self, partitions: list[Partition]) -> tuple[str, ...]:
        """Name the files in the source's folders that no pattern reads, except corpus.toml."""
        read = {name for partition in partitions for name in partition.files}
        others = dict.fromkeys(name for name in self._others if name not in read)
        return tuple(n for n in others if os.path.basename(n) != self._source.config.path.name)

    def files(self, split: str, month: str | None) -> Iterator[_File]:
        seen, settings = set(), self._source.settings
        for pattern, shard in patterns_of(settings, split, month):
            for name, relative in self._matches(pattern):
                # Entries of a list may overlap, and no file is to be read twice.
                place = name if is_url(name) else os.path.normpath(locate(self._folder, name))
                if place not in seen:
                    seen.add(place)
                    if len(settings.path) > 1:
                        self._refuse_second_split(name, place, split)
                    yield _File(name, relative, shard)

    def is_absent_folder(self, pattern: str) -> bool:
        """Tell whether a path is missing here, and was a folder when the lake was built."""
        if is_url(pattern) or locate(self._folder, pattern).exists():
            return False
        start = f"{PurePosixPath(pattern)}/"
        return any(name.startswith(start) for name in self._built)

    def _refuse_second_split(self, name: str, place: str, split: str) -> None:
        first = self._splits.setdefault(place if is_url(name) else os.path.realpath(place), split)
        if first != split:
            raise ConfigError(
                f"sources.{self._source.name}.path: {name} is in both `{first}` and `{split}`, so "
                "its rows would be in both splits. Give each split a folder of its own, or narrow "
                "the patterns until each file matches one."
            )

    def _matches(self, pattern: str) -> list[tuple[str, str]]:
        suffixes = self._source.kind.suffixes
        found: list[tuple[str, str]]
        if self.is_absent_folder(pattern):
            found = []
        elif not is_url(pattern):
            found, others = matches(
                self._folder, pattern, suffixes, self._source.config.own_folders
            )
            self._others += others
        elif split := remote_glob(pattern):
            self.globs.append(split)
            if (paths := self._cache.listed(*split)) is None:
                self.unlisted.append(pattern)
            wanted = (p for p in paths or () if not pattern.endswith("/") or is_wanted(p, suffixes))
            self._others += (split[0] + path for path in paths or ())
            found = [(split[0] + path, path) for path in wanted]
            if paths is None:
                return found
        else:
            found = [(pattern, pattern.rstrip("/").rpartition("/")[2])]
        if not found:
            self.unmatched.append(pattern)
        return found


def _shards(
    source: Source, finder: _Finder, split: str, month: str | None, files: list[_File]
) -> dict[str, tuple[list[str], Cut | None]]:
    count = source.settings.shard_count(split)
    templates = source.settings.path[split]
    is_one_file = (
        len(templates) == 1
        and SHARD_FIELD not in fields_of(templates[0])
        and not is_many(source.config.folder, pattern := fill(templates[0], month, None))
        and not finder.is_absent_folder(pattern)
    )
    if is_one_file and count is not None and count > 1:
        cuts = (Cut(shard, count) for shard in range(count))
        return {_joined(split, f"{cut.shard:05d}"): ([files[0].name], cut) for cut in cuts}
    namesakes = Counter(file.relative for file in files)
    shards = defaultdict(list)
    for file in files:
        if count is not None:
            hashed = xxhash.xxh64_intdigest(os.fsencode(file.relative)) % count
            shard = f"{hashed if file.shard is None else file.shard:05d}"
        elif is_one_file and split and month:
            shard = ""  # the file's name changes with the month, and the split says enough
        else:
            shard = escape_key(file.relative if namesakes[file.relative] == 1 else file.name)
        shards[_joined(split, shard)].append(file.name)
    return {shard: (names, None) for shard, names in shards.items()}


def _joined(split: str, shard: str) -> str:
    return "-".join(filter(None, [split, shard]))


def names_of(partition: Partition) -> tuple[str, ...]:
    """Name a partition's files, and then their copies."""
    return partition.files + tuple(copy.name for copy in partition.copies)


def urls_of(partition: Partition) -> tuple[str, ...]:
    """Name those of a partition's files and copies that are URLs."""
    return tuple(filter(is_url, names_of(partition)))
