"""Ask for a file's version, or try its download once, going on from what earlier tries left."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO

import httpx2

from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.replies import RefusedError, TransientError, Version
from corpus_assets.inputs.remote.web import Web, moment_of
from corpus_assets.inputs.unpacking import is_packed
from corpus_assets.util.streams import Stream

_OVERLAP_BYTES = 1024  # fetched again and compared, where no strong ETag names the version
_PIECE_BYTES = 10**10  # CloudFront, which serves the Hub, answers 400 if asked for over 50 GB.


def current_version(web: Web) -> Version:
    """Ask with HEAD, or else for one byte. A signed link refuses HEAD, and S3 does not say why."""
    try:
        with web.request("HEAD", {}) as response:
            return _version_of(web, response)
    except (RefusedError, TransientError) as error:
        if error.status in (None, 429, 503):
            raise
    try:
        with web.request("GET", {"Range": "bytes=0-0"}) as response:
            return _version_of(web, response)
    except RefusedError as error:
        if error.status == 416:
            return Version(bytes=0)
        raise


def start_of(web: Web, most: int) -> bytes:
    """Fetch up to so many bytes of a file."""
    with web.request("GET", {}) as response:
        return Stream(_content(web, response)).read(most)


def transfer(
    web: Web,
    file: BinaryIO,
    held: Version | None,
    begin: Callable[[Version], None],
    reached: Callable[[int], None],
) -> Version:
    """Append the rest of a download to a file that holds the start of the version `held`.

    If the download starts from the beginning instead, `begin` is called with the new version.
    """
    is_exact = held and held.etag and not held.etag.startswith("W/")
    start = max(file.tell() - (0 if is_exact else _OVERLAP_BYTES), 0) if held else 0
    with ExitStack() as stack:
        try:
            rest = {"Range": f"bytes={start}-"} if start else {}
            response = stack.enter_context(web.request("GET", rest))
        except RefusedError as error:
            if error.status != 400:
                raise _starting_over(file) if error.status == 416 else error from None
            piece = {"Range": f"bytes={start}-{start + _PIECE_BYTES - 1}"}
            response = stack.enter_context(web.request("GET", piece))
        version, span = _version_of(web, response), response.headers.get("Content-Range", "")
        # Without a length, a connection that breaks would look like the file's end.
        if response.headers.keys().isdisjoint(["content-length", "transfer-encoding"]):
            with suppress(RefusedError), web.request("HEAD", {}) as head:
                version = version.model_copy(update={"bytes": _version_of(web, head).bytes})
        is_named = version.bytes and (version.etag or not is_exact)
        is_same = held and is_named and not version.differs_from(held)
        if response.status_code != 206 or span.startswith("bytes 0-"):
            file.truncate(start := 0)
            begin(version)
        elif not (is_same and span.startswith(f"bytes {start}-")):
            raise _starting_over(file)
        file.seek(start)
        overlap = file.read()
        for chunk in _content(web, response):
            if not (chunk.startswith(overlap) or overlap.startswith(chunk)):
                raise _starting_over(file)
            file.write(chunk[len(overlap) :])
            file.flush()
            overlap = overlap[len(chunk) :]
            reached(file.tell())
    if version.bytes not in (None, size := file.tell()):
        raise TransientError(f"the download ended after {size:,} of {version.bytes:,} bytes")
    os.fsync(file.fileno())
    return version.model_copy(update={"bytes": size})


def _starting_over(file: BinaryIO) -> TransientError:
    file.truncate(0)
    return TransientError("the file changed while it was being downloaded", pause=0)


def _is_coded(web: Web, response: httpx2.Response) -> bool:
    """Tell whether to undo a Content-Encoding. A .gz file is published in its gzip."""
    is_own = is_packed(web.url.partition("?")[0])
    codings = "deflate|br" if is_own else "deflate|br|gzip|zstd"
    return bool(re.search(codings, response.headers.get("Content-Encoding", "").lower()))


def _content(web: Web, response: httpx2.Response) -> Iterator[bytes]:
    if not _is_coded(web, response):
        yield from response.iter_raw()
        return
    coding = response.headers["Content-Encoding"].lower()
    response.headers["Content-Encoding"] = coding.replace("x-gzip", "gzip")
    try:
        yield from response.iter_bytes()
    except httpx2.DecodingError:
        raise DataError(f"the server calls it {coding}, but it cannot be unpacked so.") from None


def _version_of(web: Web, response: httpx2.Response) -> Version:
    """Read a response's version. Under a Content-Encoding, its length is not the file's size."""
    header = response.headers.get
    length = header("Content-Range" if response.status_code == 206 else "Content-Length", "")
    size = "" if _is_coded(web, response) else length.rpartition("/")[2]
    linked = (hop.headers.get("X-Linked-ETag") for hop in [*response.history, response])
    return Version(
        bytes=int(size) if size.isdecimal() else None,
        etag=header("ETag"),
        linked_etag=next(filter(None, linked), None),
        modified_ns=int(moment_of(header("Last-Modified", ""))) * 10**9,
    )
