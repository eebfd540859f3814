"""Read a source's files, here or at a URL: their fingerprints, and their unpacked content."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from corpus_assets.config import Config, Source, is_url
from corpus_assets.config.operations import Access
from corpus_assets.config.paths import locate
from corpus_assets.errors import DataError
from corpus_assets.inputs.cutting import Cut, refuse_uncuttable, text_of
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, list_source
from corpus_assets.inputs.remote.cache import Cache, Held
from corpus_assets.inputs.twins import without_twins
from corpus_assets.inputs.unpacking import Member, members
from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.util.hashing import checksum_of
from corpus_assets.util.streams import chunks_of
from corpus_assets.util.workers import Workers

Advance = Callable[[int], None]  # called with the number of bytes of each read
_START_BYTES = 1 << 16
_LEAST_NOTED_BYTES = 1 << 16  # A smaller file is read about as fast as a note on it.


class Stat(NamedTuple):
    """A stat holds the size and the times by which a local file is seen to have changed."""

    bytes: int
    modified_ns: int
    changed_ns: int

    def fits(self, other: "Stat | Fingerprint") -> bool:
        """Compare the size and the modification time, which a new owner or link leaves alone."""
        return (self.bytes, self.modified_ns) == (other.bytes, other.modified_ns)


class _CountedFile(io.FileIO):
    def __init__(self, path: Path, advance: Advance) -> None:
        super().__init__(path)
        self._advance = advance

    def read(self, size: Any = -1, /) -> bytes:
        data = super().read(size)
        self._advance(len(data))
        return data


def _unheard(_: int) -> None:
    pass


@dataclass(frozen=True)
class Inputs:
    """Find, fetch, fingerprint and unpack input files, by their names in corpus.toml."""

    folder: Path  # where relative paths start
    cache: Cache
    own_folders: tuple[Path, ...]  # the project's own output, which folders and globs skip
    # If set, this caches side files' checksums and programs' versions, for one pass over the lake.
    remembered: dict[object, str | None] | None = None

    @classmethod
    def of(cls, config: Config, is_dry_run: bool = False) -> "Inputs":
        """Make the inputs of a config. A dry run does not save what servers say."""
        unsaved: dict[str, Any] | None = {} if is_dry_run else None
        cache = Cache(config.cache, config.settings.fetch, config.access, config.urls, unsaved)
        return cls(config.folder, cache, config.own_folders)

    def list(self, source: Source, built: Sequence[str] = ()) -> Listing:
        """List a source's partitions and their files, without asking any server."""
        return without_twins(list_source(source, self.folder, self.cache, built), self._starts)

    def stat(self, name: str) -> Stat | None:
        """Return a local file's size and time, or None for a URL or a file that is not there."""
        try:
            return None if is_url(name) else _stat_of(locate(self.folder, name).stat())
        except OSError:
            return None

    def is_gone(self, name: str) -> bool:
        """Tell whether a file is missing from the disk, or known to be absent from its server."""
        return self.cache.is_absent(name) if is_url(name) else self.stat(name) is None

    def is_at_hand(self, name: str) -> bool:
        """Tell whether a file can be read without a download."""
        return bool(self.cache.whole(name) if is_url(name) else self.stat(name))

    def size(self, name: str) -> int:
        """Return a file's size in bytes, or 0 if it is not known."""
        seen = self.cache.seen(name) if is_url(name) else None
        found = seen.version if seen else self.stat(name)
        return (found.bytes or 0) if found else 0

    def has_changed(self, known: Fingerprint) -> bool:
        """Tell whether a file differs from its fingerprint.

        A file that is gone has not changed: people delete dumps once their tables are built.
        """
        if not is_url(known.name):
            stat = self.stat(known.name)
            return stat is not None and not self._has_content_of(known, stat)
        if known.query != self.cache.query_of(known.name):  # Only a download can tell.
            return True
        seen = self.cache.seen(known.name)
        return bool(seen and seen.version and seen.version.differs_from(known))

    def fingerprint(self, name: str, advance: Advance) -> Fingerprint:
        """Hash a file and note its size and time, downloading it if need be."""
        if is_url(name):
            held, query = self._fetch(name, advance), self.cache.query_of(name)
            version = held.version.model_dump()
            return Fingerprint(name=name, checksum=str(held.checksum), query=query, **version)
        with self._open(name, advance) as file:
            stat = _stat_of(os.fstat(file.fileno()))
            return Fingerprint(name=name, checksum=checksum_of(chunks_of(file)), **stat._asdict())

    def _found_once(self, topic: str, name: str, find: Callable[[], Any]) -> Any:
        """Return what `find` says of a file's content, and remember it until the file changes."""
        if (stat := self.stat(name)) is None:
            return find()
        key, is_small = [str(self.path_of(name)), *stat], stat.bytes < _LEAST_NOTED_BYTES
        return self.cache.remembered(topic, key, find, is_saved=not is_small)

    def stored_checksum(self, name: str) -> str | None:
        """Hash a local file unless that was done before. Return None if it cannot be read."""
        try:
            found = self._found_once(
                "checksums", name, lambda: self.fingerprint(name, _unheard).checksum
            )
        except DataError:
            return None
        return str(found)

    def unpacked_checksums(self, name: str) -> Sequence[str]:
        """Hash the unpacked content of a file, or that of each member of an archive."""

        def find() -> Sequence[str]:
            with self.open(name, Workers(1), _unheard) as found:
                return [checksum_of(member.content) for member in found]

        return cast(Sequence[str], self._found_once("unpacked", name, find))

    def _starts(self, name: str, of_all: bool) -> Sequence[Sequence[str]]:
        """Pair the name of a file's first member, or of all, with a hash of its unpacked start."""

        def find() -> Sequence[Sequence[str]]:
            with self.open(name, Workers(1), _unheard) as found:
                chosen = islice(found, None if of_all else 1)
                starts = ((member.name, member.content.read(_START_BYTES)) for member in chosen)
                return [(member, checksum_of([start])) for member, start in starts if start]

        with suppress(DataError):  # The file's own partition reports the damage.
            topic = "members" if of_all else "starts"
            return cast(Sequence[Sequence[str]], self._found_once(topic, name, find))
        return []

    def path_of(self, name: str) -> Path:
        """Return where a file lies, or will lie once it is downloaded."""
        return self.cache.path_of(name) if is_url(name) else locate(self.folder, name)

    def sha256(self, name: str, advance: Advance) -> str:
        digest = hashlib.sha256()
        with self._open(name, advance) as file:
            for chunk in chunks_of(file):
                digest.update(chunk)
        return digest.hexdigest()

    def read(self, name: str, busy_minutes: float = 0) -> bytes:
        """Return a file's bytes without unpacking them, downloading it if need be."""
        if busy_minutes:  # for a file of no source, which so has no settings
            cache = replace(self.cache, access={name: Access(busy_minutes=busy_minutes)})
            return replace(self, cache=cache).read(name)
        with self._open(name, _unheard) as file:
            return file.readall()

    def refuse_uncuttable(self, name: str, boundaries: Boundaries) -> None:
        """Raise a DataError if a file cannot be cut into shards at these boundaries."""
        with self._open(name, _unheard) as file:
            refuse_uncuttable(file, boundaries)

    @contextmanager
    def open(
        self,
        name: str,
        workers: Workers,
        advance: Advance,
        known: Fingerprint | None = None,
        cutting: tuple[Cut, Boundaries] | None = None,
        stand_in: bytes = b"",
    ) -> Iterator[Iterator[Member]]:
        """Open a file as its unpacked members, or as one shard of its text.

        Raise a DataError if the file no longer fits the `known` fingerprint.
        """
        with self._open(name, advance) as file:
            if known and not self._is_still(known, file):
                raise DataError("it has changed since `raw` was built. Materialize `raw` first.")
            if cutting:
                refuse_uncuttable(file, cutting[1])
                yield iter([Member("", text_of(file, *cutting, workers, advance))])
            else:
                yield members(file, workers, stand_in)

    def _is_still(self, known: Fingerprint, file: io.FileIO) -> bool:
        if is_url(known.name):
            return bool((held := self.cache.whole(known.name)) and held.checksum == known.checksum)
        return self._has_content_of(known, _stat_of(os.fstat(file.fileno())))

    def _has_content_of(self, known: Fingerprint, stat: Stat) -> bool:
        """Go by the stat, and hash a file that may have been replaced, or only copied."""
        return stat.fits(known) and (
            stat.changed_ns == known.changed_ns
            or self.stored_checksum(known.name) == known.checksum
        )

    def _fetch(self, url: str, advance: Advance) -> Held:
        try:
            return self.cache.fetch(url, advance)
        except DataError as error:
            may_be_folder = url.startswith(("hf://", "s3://")) and not Path(url).suffix
            hint = " (If it is a folder, end it with a slash.)" * may_be_folder
            raise DataError(f"{url}: {error}{hint}") from None

    @contextmanager
    def _open(self, name: str, advance: Advance) -> Iterator[io.FileIO]:
        """Open a file, and put its name on whatever goes wrong while it is open."""
        if is_url(name):  # fetch again, in case the download was deleted or is on another machine
            self._fetch(name, lambda _: advance(0))
        path = self.path_of(name)
        try:
            file = _CountedFile(path, advance)
        except FileNotFoundError:
            raise DataError(f"{name}: there is no such file (looked at {path}).") from None
        except OSError as error:
            raise DataError(f"{name}: it cannot be opened ({error.strerror}).") from None
        with file:
            before = _stat_of(os.fstat(file.fileno()))
            problem = None
            try:
                yield file
            except DataError as error:
                problem = str(error)
            after = _stat_of(os.fstat(file.fileno()))
        if not after.fits(before):
            problem = "it changed while it was being read. Build again once it is complete."
        if problem:
            raise DataError(f"{name}: {problem}")


def _stat_of(stat: os.stat_result) -> Stat:
    return Stat(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
