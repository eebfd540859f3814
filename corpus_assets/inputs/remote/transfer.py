"""Try a download once, going on from what earlier tries have left if that is safe."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from email.utils import formatdate
from http.client import HTTPResponse
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic import BaseModel

from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.remote.hub import LINKED_ETAG
from corpus_assets.inputs.remote.requests import (
    RefusedError,
    StartingOverError,
    TransientError,
    explaining,
    moment_of,
)

_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 1024  # fetched again and compared, where the server names no version
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


class Remote(NamedTuple):
    """A remote holds the two requests that `transfer` can make for one file."""

    get: Callable[[Mapping[str, str]], AbstractContextManager[HTTPResponse]]
    announced_bytes: Callable[[], int | None]  # by a HEAD request


class Version(BaseModel, frozen=True):
    """A version is what a server says of a file's content: its size, ETag and time."""

    bytes: int | None = None
    etag: str | None = None
    linked_etag: str | None = None
    modified_ns: int = 0

    @classmethod
    def of(cls, response: HTTPResponse) -> "Version":
        header = response.headers.get
        span = _CONTENT_RANGE.fullmatch(header("Content-Range", ""))
        length = span[2] if span else header("Content-Length", "")
        size = int(length) if length.isascii() and length.isdigit() else None
        modified_ns = int(moment_of(header("Last-Modified")) or 0) * 10**9
        etag, linked = header("ETag"), header(LINKED_ETAG)
        return cls(bytes=size, etag=etag, linked_etag=linked, modified_ns=modified_ns)

    @property
    def validator(self) -> str | None:
        """Return the value for If-Range: a strong ETag, or else the time, or else None."""
        if self.linked_etag:  # which the CDN does not know, and which comes with each answer
            return None
        if self.etag and not self.etag.startswith("W/"):
            return self.etag
        return formatdate(self.modified_ns / 1e9, usegmt=True) if self.modified_ns else None

    def differs_from(self, other: "Version | Fingerprint") -> bool:
        """Tell whether two versions differ in size, or in the best mark that both have."""
        marks: list[tuple[object, object]] = [
            (self.linked_etag, other.linked_etag),
            (self.etag, other.etag),
            (self.modified_ns, other.modified_ns),
        ]
        has_other_size = None not in (self.bytes, other.bytes) and self.bytes != other.bytes
        return has_other_size or next((a != b for a, b in marks if a and b), False)


def transfer(
    remote: Remote,
    path: Path,
    held: Version | None,
    begin: Callable[[Version], None],
    advance: Callable[[int], None],
) -> Version:
    """Download the rest of a file to `path`, and return its version.

    `path` holds the start of the version `held`. If the download starts from the beginning instead,
    `begin` is called with the new version.
    """
    with path.open("a+b") as file:
        size = file.tell() if held else 0
        start = size if held and held.validator else max(size - _OVERLAP_BYTES, 0)
        headers = {"Range": f"bytes={start}-"} if start else {}
        if start and held and held.validator:
            headers["If-Range"] = held.validator
        try:
            with remote.get(headers) as response:
                version = Version.of(response)
                # Without a length, a connection that breaks would look like the file's end.
                if version.bytes is None and not response.chunked:
                    version = version.model_copy(update={"bytes": remote.announced_bytes()})
                if response.status != 206:
                    file.truncate(0)
                    begin(version)
                elif not (held and _goes_on(response, start, held, file)):
                    raise _starting_over(file, "the file changed while it was being downloaded")
                _copy(response, file, version.bytes, advance)
        except RefusedError as error:
            if error.status != 416:
                raise
            raise _starting_over(file, "the file is shorter than the server said") from None
        os.fsync(file.fileno())
        return version.model_copy(update={"bytes": file.seek(0, os.SEEK_END)})


def _starting_over(file: BinaryIO, why: str) -> TransientError:
    file.truncate(0)
    return StartingOverError(why)


def _goes_on(response: HTTPResponse, start: int, held: Version, file: BinaryIO) -> bool:
    """Tell whether a response continues what the file holds. Not every server heeds If-Range."""
    span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    if not span or int(span[1]) != start or Version.of(response).differs_from(held):
        return False
    file.seek(start)
    overlap = file.read()
    with explaining():
        return response.read(len(overlap)) == overlap


def _copy(
    response: HTTPResponse, file: BinaryIO, promised: int | None, advance: Callable[[int], None]
) -> None:
    response.length = None  # read until it closes, or too small a length would cut it in silence
    size = file.seek(0, os.SEEK_END)
    while promised is None or size <= promised:
        try:
            with explaining():
                chunk = response.read1(_CHUNK_BYTES)
        except TransientError:
            if size != promised:
                raise
            chunk = b""
        if not chunk:
            break
        size += file.write(chunk)
        file.flush()
        advance(len(chunk))
    if promised is not None and size > promised:
        raise _starting_over(file, f"the server sent more than the {promised:,} bytes it announced")
    if promised is not None and size < promised:
        raise TransientError(f"the download broke off after {size:,} of {promised:,} bytes")
