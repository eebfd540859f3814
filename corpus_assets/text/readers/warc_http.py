"""Read the headers of a WARC record, and the HTTP response that a crawler stored in it."""

import re
from base64 import b32encode, b64encode, urlsafe_b64encode
from hashlib import algorithms_guaranteed, new
from io import BytesIO

from fastwarc.warc import HeaderMap
from urllib3 import HTTPResponse

from corpus_assets.text.readers.warc_records import HEADER_END

STARTS_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!|\?xml|[a-z]+\d?[\s>])", re.IGNORECASE)
_ALGORITHMS = {n.replace("_", ""): n for n in algorithms_guaranteed if not n.startswith("shake")}
_CHUNK = re.compile(rb"[\r\n]*([0-9a-f]{1,16})[ \t]*(?:;.*)?\r?\n", re.IGNORECASE)
_LAST_CHUNK = b"\r\n0\r\n\r\n"
_CODINGS_BY_START = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_CODINGS_BY_START |= {b"x" + bytes([level]): "deflate" for level in b"\x01\x9c\xda"}
_MOST_CODINGS = 3


def split_message(message: bytes) -> tuple[HeaderMap, bytes]:
    """Split a record or a response into its headers and the rest, whatever its line ends."""
    end = found.end() if (found := HEADER_END.search(message)) else len(message)
    headers = HeaderMap()
    headers.parse(BytesIO(message[:end].replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")))
    return headers, message[end:]


def contradicts(digest: str, block: bytes) -> bool:
    """Tell whether a digest is not this block's. One in an unknown form contradicts nothing."""
    label, _, given = digest.rpartition(":")
    if not (algorithm := _ALGORITHMS.get(re.sub(r"urn:|[-_\s]", "", label.lower()))):
        return False
    own, spelt = new(algorithm, block).digest(), given.strip().rstrip("=").lower().encode()
    forms = [own.hex().encode(), b32encode(own), b64encode(own), urlsafe_b64encode(own)]
    alike = [form for raw in forms if len(form := raw.rstrip(b"=").lower()) == len(spelt)]
    return bool(alike) and spelt not in alike


def unpacked_body(headers: HeaderMap, body: bytes, limit: int) -> bytes:
    """Undo a body's chunks and compression, but stop just past `limit` bytes.

    Crawlers undo either and keep the header, or the reverse, so the body's own start comes first.
    """
    named = (*headers.get_multiple("Content-Encoding"), *headers.get_multiple("Transfer-Encoding"))
    declared = re.findall(r"\w+", " ".join(named).lower())
    unmarked = [coding for coding in declared if coding in ("br", "deflate")]
    body = _unchunked(body) if "chunked" in declared or body.endswith(_LAST_CHUNK) else body
    for _ in range(_MOST_CODINGS):
        marked = [coding for start, coding in _CODINGS_BY_START.items() if body.startswith(start)]
        if len(body) > limit or STARTS_MARKUP.match(body) or not (marked or unmarked):
            break
        coding = (marked or unmarked)[-1]
        unmarked = [other for other in unmarked if other != coding]
        reply = HTTPResponse(BytesIO(body), {"Content-Encoding": coding}, preload_content=False)
        body = reply.read(limit + 1)
    return body


def _unchunked(body: bytes) -> bytes:
    """Join the chunks. HTTP libraries refuse a body that a crawler has cut short or joined."""
    chunks, place = [], 0
    while (line := _CHUNK.match(body, place)) and (size := int(line[1], 16)):
        place = min(line.end() + size, len(body))
        chunks.append(body[line.end() : place])
    if chunks and not line and b"\n" in body[place:].strip():
        raise OSError("a chunk has no size")
    return b"".join(chunks) if chunks or line else body
