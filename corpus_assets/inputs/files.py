"""Read a source's files, here or at a URL: their fingerprints, and their unpacked content."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from corpus_assets.config import Config, Source, is_url
from corpus_assets.config.paths import locate
from corpus_assets.errors import DataError
from corpus_assets.inputs.cutting import Cut, refuse_uncuttable, text_of
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, list_source
from corpus_assets.inputs.remote.cache import Cache, Held
from corpus_assets.inputs.unpacking import Member, members
from corpus_assets.spec.tables import Boundaries
from corpus_assets.util.hashing import checksum_of
from corpus_assets.util.streams import chunks_of
from corpus_assets.util.workers import Workers

Advance = Callable[[int], None]  # told of each number of bytes read


class Stat(NamedTuple):
    """A stat holds the size and the time by which a local file is seen to have changed."""

    bytes: int
    modified_ns: int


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
    own_folders: tuple[Path, ...]  # which folders and globs pass over
    # If set, this caches side files' checksums and engines' names, for one pass over the lake.
    remembered: dict[object, str | None] | None = None

    @classmethod
    def of(cls, config: Config, is_dry_run: bool = False) -> "Inputs":
        """Make the inputs of a config. A dry run does not save what servers say."""
        unsaved: dict[str, Any] | None = {} if is_dry_run else None
        cache = Cache(config.cache, config.settings.fetch, config.access, unsaved)
        return cls(config.folder, cache, config.own_folders)

    def list(self, source: Source) -> Listing:
        """List a source's partitions and their files, without asking any server."""
        return list_source(source, self.folder, self.cache)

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
            return self.stat(known.name) not in (None, (known.bytes, known.modified_ns))
        seen = self.cache.seen(known.name)
        return bool(seen and seen.version and seen.version.differs_from(known))

    def fingerprint(self, name: str, advance: Advance) -> Fingerprint:
        """Hash a file and note its size and time, downloading it if need be."""
        if is_url(name):
            held = self._fetch(name, advance)
            return Fingerprint(name=name, checksum=str(held.checksum), **held.version.model_dump())
        with self._open(name, advance) as file:
            stat = _stat_of(os.fstat(file.fileno()))
            return Fingerprint(name=name, checksum=checksum_of(chunks_of(file)), **stat._asdict())

    def path_of(self, name: str) -> Path:
        """Return where a file lies, or will lie once it is downloaded."""
        return self.cache.path_of(name) if is_url(name) else locate(self.folder, name)

    def sha256(self, name: str, advance: Advance) -> str:
        digest = hashlib.sha256()
        with self._open(name, advance) as file:
            for chunk in chunks_of(file):
                digest.update(chunk)
        return digest.hexdigest()

    def read(self, name: str) -> bytes:
        """Return a file's bytes without unpacking them, downloading it if need be."""
        with self._open(name, _unheard) as file:
            return file.readall()

    def checksum(self, name: str) -> str | None:
        """Hash a small file, or return None if it cannot be read without the network."""
        if is_url(name):
            return held.checksum if (held := self.cache.whole(name)) else None
        try:
            return checksum_of([self.read(name)])
        except DataError:
            return None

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

        If it no longer fits the `known` fingerprint, raise a DataError.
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
            return self.checksum(known.name) == known.checksum
        return _stat_of(os.fstat(file.fileno())) == (known.bytes, known.modified_ns)

    def _fetch(self, url: str, advance: Advance) -> Held:
        try:
            return self.cache.fetch(url, advance)
        except DataError as error:
            raise DataError(f"{url}: {error}") from None

    @contextmanager
    def _open(self, name: str, advance: Advance) -> Iterator[io.FileIO]:
        """Open a file, and put its name on whatever goes wrong while it is open."""
        if is_url(name):  # again, if it was deleted or another machine has it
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
        if after != before:
            problem = "it changed while it was being read. Build again once it is complete."
        if problem:
            raise DataError(f"{name}: {problem}")


def _stat_of(stat: os.stat_result) -> Stat:
    return Stat(stat.st_size, stat.st_mtime_ns)
