"""Keep the downloads, and what their servers last said. Looking those up needs no network."""

import json
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from corpus_assets.config import Fetch
from corpus_assets.config.operations import Access
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote import globs
from corpus_assets.inputs.remote.hosts import Host, holding_any
from corpus_assets.inputs.remote.requests import (
    RefusedError,
    TransientError,
    explaining,
    host_of,
    request,
)
from corpus_assets.inputs.remote.transfer import Remote, Version, transfer
from corpus_assets.util.disk import read_chunks
from corpus_assets.util.hashing import checksum_of, digest_of

_LARGEST_LIST_BYTES = 64 << 20
_PROBE_SECONDS = 5


class Seen(BaseModel):
    """Note what a server said of a URL, and when."""

    version: Version | None  # None if the server has no such file
    at: float


class Held(BaseModel):
    """Note which version of a file was downloaded, and its checksum once it is whole."""

    version: Version
    checksum: str | None = None  # None until it is whole


@dataclass(frozen=True)
class Cache:
    """The cache downloads URLs into a folder that processes share, and keeps notes on them."""

    folder: Path
    settings: Fetch
    access: Mapping[str, Access]  # by how URLs start
    unsaved: dict[str, Any] | None = field(default=None, compare=False)  # notes of a dry run

    def seen(self, url: str) -> Seen | None:
        """Return what the server last said about a URL, or None if nothing is noted."""
        return Seen.model_validate(note) if (note := self._note("seen", url)) else None

    def is_absent(self, url: str) -> bool:
        """Tell whether the server last said that it has no such file."""
        return (seen := self.seen(url)) is not None and seen.version is None

    def note_absent(self, url: str) -> None:
        """Count a URL as not there, until its server is asked again."""
        self._saw(url, None)

    def was_fetched(self, url: str) -> bool:
        """Tell whether a URL has been downloaded whole, even if that is deleted by now."""
        return bool((held := self._held(url)) and held.checksum)

    def path_of(self, url: str) -> Path:
        """Return where a URL's finished download lies, or will lie."""
        name = re.sub(r"[^\w.-]", "_", url.partition("?")[0].rpartition("/")[2], flags=re.ASCII)
        return self.folder / "downloads" / f"{digest_of(url)[:16]}-{name[-100:]}"

    def bytes_held(self, url: str) -> int:
        """Return the size of a URL's download so far, whole or partial."""
        for path in (self.path_of(url), self._partial(url)):
            with suppress(FileNotFoundError):
                return path.stat().st_size
        return 0

    def whole(self, url: str) -> Held | None:
        """Return the note on a finished download, unless the server is known to have another."""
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

        def tell(_: int = 0) -> None:
            nonlocal told
            advance((now := max(self.bytes_held(url), told)) - told)
            told = now

        with holding_any([self._note_path("locks", url)], tell):
            held = self.whole(url) or self._download(url, tell)
        tell()
        return held

    def release(self, url: str) -> None:
        """Delete a URL's download, whole or partial, and keep the notes on it."""
        if self.bytes_held(url):
            with holding_any([self._note_path("locks", url)], lambda: None):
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

    def probe(self, url: str) -> None:
        """Ask once, quickly, for a URL's version. Raise TransientError if no answer comes."""
        host, timeout = self._host(url), min(self.settings.timeout_seconds, _PROBE_SECONDS)
        if host.seconds_to_wait() > 0:
            return
        try:
            with request(url, "HEAD", {}, timeout, self._access(url)) as response:
                self._saw(url, Version.of(response))
        except TransientError as error:
            if error.pause and self.unsaved is None:
                host.pause(error.pause)
            raise
        except DataError as error:
            if isinstance(error, RefusedError) and error.is_absent:
                self._saw(url, None)
            elif self.is_absent(url):  # only a download will tell
                self._saw(url, Version())

    def read(
        self, url: str, most: int = _LARGEST_LIST_BYTES, owner: str | None = None
    ) -> tuple[bytes, str]:
        """Fetch a small file as it is now, or the start of a large one, and its Link header.

        It is asked for with the token of `owner`, if that is another URL.
        """

        def attempt() -> tuple[bytes, str]:
            with self._get(url, {}, owner) as response, explaining():
                content = response.read(most)
                if response.length and len(content) < most:
                    raise TransientError("the download broke off")
                return content, response.headers.get("Link", "")

        return self._host(url).patiently(attempt) if self.unsaved is None else attempt()

    def listed(self, start: str, rest: str) -> list[str] | None:
        """Return the paths that the glob `rest` last matched below `start`, or None."""
        found: list[str] | None = self._note("listings", start + rest)
        return found

    def list_again(self, start: str, rest: str) -> None:
        """Ask the server what the glob matches now, and note which files have gone or are back."""
        url = start + rest
        found = globs.find(
            start, rest, lambda page: self.read(page, owner=url), self._access(url).s3
        )
        for gone in set(self.listed(start, rest) or ()).difference(found):
            self._saw(start + gone, None)
        for back in (start + path for path in found if self.is_absent(start + path)):
            self._saw(back, Version())
        self._save("listings", start + rest, found)

    def _download(self, url: str, tell: Callable[..., None]) -> Held:
        path, partial = self.path_of(url), self._partial(url)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)

        def begin(version: Version) -> None:
            self._save("held", url, Held(version=version).model_dump())

        def attempt() -> Version:
            held = self._held(url)
            version = held.version if held else None
            if version and version.bytes and version.bytes == self.bytes_held(url):
                return version  # a crash came just before the end
            remote = Remote(
                lambda headers: self._get(url, headers), lambda: self._announced_bytes(url)
            )
            return transfer(remote, partial, version, begin, tell)

        try:
            version = self._host(url).patiently(attempt, tell, lambda: self.bytes_held(url))
        except DataError as error:
            if isinstance(error, RefusedError) and error.is_absent:
                self._saw(url, None)
            if not self.bytes_held(url):
                partial.unlink(missing_ok=True)
            raise
        held = Held(version=version, checksum=checksum_of(read_chunks(partial)))
        self._save("held", url, held.model_dump())
        self._saw(url, version)
        partial.replace(path)
        return held

    def _get(
        self, url: str, headers: Mapping[str, str], owner: str | None = None
    ) -> AbstractContextManager[HTTPResponse]:
        access = self._access(owner or url)
        return request(url, "GET", headers, self.settings.timeout_seconds, access, owner)

    def _access(self, url: str) -> Access:
        start = max(filter(url.startswith, self.access), key=len, default="")
        return self.access.get(start, Access())

    def _announced_bytes(self, url: str) -> int | None:
        timeout, access = self.settings.timeout_seconds, self._access(url)
        with suppress(RefusedError), request(url, "HEAD", {}, timeout, access) as response:
            return Version.of(response).bytes
        return None

    def _host(self, url: str) -> Host:
        return Host(self.folder / "hosts", host_of(url), self.settings)

    def _partial(self, url: str) -> Path:
        return Path(f"{self.path_of(url)}.part")

    def _held(self, url: str) -> Held | None:
        return Held.model_validate(note) if (note := self._note("held", url)) else None

    def _saw(self, url: str, version: Version | None) -> None:
        self._save("seen", url, Seen(version=version, at=time.time()).model_dump())

    def _note_path(self, topic: str, url: str) -> Path:
        return self.folder / topic / digest_of(url)

    def _note(self, topic: str, url: str) -> Any:
        name = f"{topic}/{digest_of(url)}"
        if self.unsaved and name in self.unsaved:
            return self.unsaved[name]
        with suppress(OSError, ValueError), open(f"{self.folder}/{name}", "rb") as file:
            return json.load(file)
        return None

    def _save(self, topic: str, url: str, note: object) -> None:
        """Save a note, though not durably: one that a crash loses is only asked for again."""
        if self.unsaved is not None:
            self.unsaved[f"{topic}/{digest_of(url)}"] = note
            return
        path = self._note_path(topic, url)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid4().hex}")
        draft.write_text(json.dumps(note))
        os.replace(draft, path)
