"""Keep the downloads, and what their servers last said, for looking up without the network."""

import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pydantic import BaseModel

from corpus_assets.config import Fetch
from corpus_assets.config.operations import Access
from corpus_assets.config.url_names import query_hash, unsigned
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote import globs
from corpus_assets.inputs.remote.hosts import Host, Result, holding_any, host_of, is_on_hub
from corpus_assets.inputs.remote.replies import RefusedError, Version
from corpus_assets.util.disk import read_chunks
from corpus_assets.util.hashing import checksum_of, digest_of

if TYPE_CHECKING:  # The modules that reach servers are slow to import.
    from corpus_assets.inputs.remote.web import Web

_LARGEST_LIST_BYTES = 64 << 20
_PROBE_SECONDS = 10
# These notes are not worth a file, or could not be saved because the cache is read-only or full.
_in_memory: dict[tuple[str, str], Any] = {}


class Seen(BaseModel):
    """Note what a server last said of a URL."""

    version: Version | None  # None if the server has no such file


class Held(BaseModel):
    """Note which version of a file was downloaded, and its checksum once it is whole."""

    version: Version
    checksum: str | None = None


@dataclass(frozen=True)
class Cache:
    """The cache downloads URLs into a folder that processes share, and keeps notes on them."""

    folder: Path
    settings: Fetch
    access: Mapping[str, Access]  # by URL prefix
    urls: Mapping[str, str] = field(repr=False)  # the whole URL of each name that lacks its query
    unsaved: dict[str, Any] | None = field(default=None, compare=False)  # notes of a dry run
    opened_at: float = field(default_factory=time.time, compare=False)

    def query_of(self, url: str) -> str | None:
        """Hash the parameters that may choose a URL's content, or return None if it has none."""
        return query_hash(self.urls.get(url, url))

    def seen(self, url: str) -> Seen | None:
        """Return what the server last said about a URL, or None if nothing is noted."""
        return Seen.model_validate(note) if (note := self._note("seen", url)) else None

    def is_absent(self, url: str) -> bool:
        """Tell whether the server last said that it has no such file."""
        return (seen := self.seen(url)) is not None and seen.version is None

    def note(self, url: str, version: Version | None) -> None:
        """Note a URL's version, or None for an absent file, until its server is asked again."""
        if (note := Seen(version=version).model_dump()) != self._note("seen", url):
            self._save("seen", url, note)

    def was_fetched(self, url: str) -> bool:
        """Tell whether a URL has been downloaded whole, even if that is deleted by now."""
        return bool((held := self._held(url)) and held.checksum)

    def path_of(self, url: str) -> Path:
        """Return where a URL's finished download lies, or will lie."""
        name = re.sub(r"[^\w.-]", "_", url.partition("?")[0].rpartition("/")[2], flags=re.ASCII)
        return self.folder / "downloads" / f"{self._key(url)[:16]}-{name[-100:]}"

    def bytes_held(self, url: str) -> int:
        """Return the size of a URL's download so far, whole or partial."""
        for path in (self.path_of(url), self._partial(url)):
            with suppress(FileNotFoundError):
                return path.stat().st_size
        return 0

    def whole(self, url: str) -> Held | None:
        """Return the note on a finished download, unless the server has a different version."""
        held, seen = self._held(url), self.seen(url)
        if not (held and held.checksum and self.path_of(url).exists()):
            return None
        is_outdated = seen and seen.version and seen.version.differs_from(held.version)
        return None if is_outdated or self.bytes_held(url) != held.version.bytes else held

    def fetch(self, url: str, advance: Callable[[int], None]) -> Held:
        """Download a URL unless it is here already, and return the note on it.

        `advance` also hears of the bytes that another process downloads meanwhile.
        """
        told = 0

        def tell(size: int = 0) -> None:
            nonlocal told
            advance((now := max(size or self.bytes_held(url), told)) - told)
            told = now

        with holding_any([self._note_path("locks", url)], tell):
            held = self.whole(url) or self._download(url, tell)
        tell()
        return held

    def release(self, url: str) -> None:
        """Delete a URL's download, whole or partial, and keep the notes on it."""
        if self.bytes_held(url):
            with holding_any([self._note_path("locks", url)]):
                self.path_of(url).unlink(missing_ok=True)
                self._partial(url).unlink(missing_ok=True)

    def note_reader(self, url: str, reader: str) -> None:
        """Note that `reader` has tried to read the download that is here now."""
        with suppress(OSError):
            self._save("readers", f"{reader} {url}", self.path_of(url).stat().st_mtime_ns)

    def has_reader(self, url: str, reader: str) -> bool:
        """Tell whether `reader` was noted for the download that is here now."""
        with suppress(OSError):
            noted = self._note("readers", f"{reader} {url}")
            return bool(noted == self.path_of(url).stat().st_mtime_ns)
        return False

    def probe(self, url: str) -> Version | None:
        """Ask for a URL's version and note it. Return None if the server has no such file."""
        from corpus_assets.inputs.remote.transfer import current_version

        host, web = self._host(url), self._web(url, _PROBE_SECONDS)
        try:
            self.note(url, version := host.briefly(lambda: current_version(web)))
            return version
        except RefusedError as error:
            self._note_failure(url, error)
            if error.is_absent:
                return None
            raise

    def renew(self, url: str) -> None:
        """Delete an earlier build's download if its server answers, and cannot vouch for it."""
        with suppress(DataError, FileNotFoundError), holding_any([self._note_path("locks", url)]):
            is_earlier = self.path_of(url).stat().st_mtime < self.opened_at
            if is_earlier and (version := self.probe(url)) and not version.shows_changes:
                self.path_of(url).unlink()

    def read(self, url: str, most: int = _LARGEST_LIST_BYTES) -> bytes:
        """Fetch a small file as it is now, or the start of a large file."""
        from corpus_assets.inputs.remote.transfer import start_of

        return self._retried(url, lambda: start_of(self._web(url), most))

    def below(
        self, folder: str, prefix: str, is_deep: bool
    ) -> Iterator[tuple[str, Version | None]]:
        """List a folder on the Hub or S3, page by page."""
        web, cursor = self._web(folder), None
        while True:
            found, cursor = self._retried(folder, partial(web.page, prefix, is_deep, cursor))
            yield from found.items()
            if not cursor:
                return

    def listed(self, start: str, rest: str) -> list[str] | None:
        """Return the paths that the glob `rest` last matched below `start`, or None."""
        found: list[str] | None = self._note("listings", start + rest)
        return found

    def list_again(self, start: str, rest: str) -> dict[str, Version]:
        """Return what a glob matches now, and note which files have gone or are back."""
        try:
            found = globs.find(start, rest, self.below)
        except RefusedError:
            if self.listed(start, rest) == []:  # Its month is no longer known to be unpublished.
                self._save("listings", start + rest, None)
            raise
        for gone in set(self.listed(start, rest) or ()).difference(found):
            self.note(start + gone, None)
        for back in (path for path in found if self.is_absent(start + path)):
            self.note(start + back, Version())
        self._save("listings", start + rest, sorted(found))
        return {start + path: version for path, version in found.items()}

    def remembered(
        self, topic: str, key: object, find: Callable[[], Any], is_saved: bool = True
    ) -> Any:
        """Return what `find` gives, which has to fit in JSON, and note it under a key."""
        name = json.dumps(key)
        if (found := _in_memory.get((topic, name))) is None and is_saved:
            found = self._note(topic, name)
        if found is None:
            found = _in_memory[topic, name] = find()
            if is_saved:
                with suppress(OSError):
                    self._save(topic, name, found)
                    _in_memory.pop((topic, name), None)
        return found

    def _download(self, url: str, tell: Callable[..., None]) -> Held:
        from corpus_assets.inputs.remote.transfer import transfer

        path, part = self.path_of(url), self._partial(url)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)

        def begin(version: Version) -> None:
            self._save("held", url, Held(version=version).model_dump())

        def attempt() -> Version:
            held = self._held(url)
            version = held.version if held else None
            if version and version.bytes and version.bytes == self.bytes_held(url):
                return version  # an earlier run crashed just after the last byte
            with part.open("a+b") as file:
                return transfer(self._web(url), file, version, begin, tell)

        try:
            version = self._host(url).patiently(attempt, tell, lambda: self.bytes_held(url))
        except DataError as error:
            self._note_failure(url, error)
            if not self.bytes_held(url):
                part.unlink(missing_ok=True)
            raise
        held = Held(version=version, checksum=checksum_of(read_chunks(part)))
        self._save("held", url, held.model_dump())
        self.note(url, version)
        part.replace(path)
        return held

    def _note_failure(self, url: str, error: DataError) -> None:
        """Note if a file is absent. One that is refused for another reason no longer waits."""
        if isinstance(error, RefusedError) and (error.is_absent or self.is_absent(url)):
            self.note(url, None if error.is_absent else Version())

    def _retried(self, url: str, attempt: Callable[[], Result]) -> Result:
        host = self._host(url)
        return host.patiently(attempt) if self.unsaved is None else host.briefly(attempt)

    def _web(self, url: str, longest_timeout: float = math.inf) -> "Web":
        from corpus_assets.inputs.remote import bucket, hub, web

        service = hub.Hub if is_on_hub(url) else web.Web
        service = bucket.Bucket if url.startswith("s3://") else service
        timeout = min(self.settings.timeout_seconds, longest_timeout)
        return service(self.urls.get(url, url), self._access(url), timeout)

    def _access(self, url: str) -> Access:
        start = max(filter(url.startswith, self.access), key=len, default="")
        return self.access.get(start, Access())

    def _host(self, url: str) -> Host:
        return Host(
            self.folder / "hosts", host_of(url), self.settings, self._access(url).busy_minutes
        )

    def _partial(self, url: str) -> Path:
        return Path(f"{self.path_of(url)}.part")

    def _held(self, url: str) -> Held | None:
        return Held.model_validate(note) if (note := self._note("held", url)) else None

    def _key(self, url: str) -> str:
        """Hash a URL without its signature, so that a renewal finds the same download and notes."""
        return digest_of(unsigned(self.urls.get(url, url)))

    def _note_path(self, topic: str, url: str) -> Path:
        return self.folder / topic / self._key(url)

    def _note(self, topic: str, url: str) -> Any:
        name = f"{topic}/{self._key(url)}"
        if self.unsaved and name in self.unsaved:
            return self.unsaved[name]
        with suppress(OSError, ValueError), open(f"{self.folder}/{name}", "rb") as file:
            return json.load(file)
        return None

    def _save(self, topic: str, url: str, note: object) -> None:
        """Save a note without syncing. If a crash loses the note, the server is asked again."""
        if self.unsaved is not None:
            self.unsaved[f"{topic}/{self._key(url)}"] = note
            return
        path = self._note_path(topic, url)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid4().hex}")
        draft.write_text(json.dumps(note))
        os.replace(draft, path)
