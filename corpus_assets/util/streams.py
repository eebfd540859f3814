"""Make a byte stream from an iterator of chunks. This is how unpacked input reaches readers."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeAlias

from corpus_assets.errors import DataError

Chunk: TypeAlias = bytes | memoryview
Fill: TypeAlias = Callable[[memoryview], int]
CHUNK_BYTES = 1 << 20
_PEEKED_BYTES = 1 << 16
# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_WIDE_STARTS = [
    (re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff"), "utf-32"),
    (re.compile(rb"\xff\xfe|\xfe\xff"), "utf-16"),
    (re.compile(rb"(?:[^\0]\0){4}"), "utf-16-le"),
    (re.compile(rb"(?:\0[^\0]){4}"), "utf-16-be"),
]
SNIFFED_BYTES = 8


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def chunks_of(file: Readable) -> Iterator[bytes]:
    """Read a file to its end, a chunk at a time."""
    return iter(lambda: file.read(CHUNK_BYTES), b"")


class Stream:
    """A stream reads bytes from chunks.

    Reads come up short only at the end, and `peek` sees as far ahead as it is asked to.
    """

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._chunks = iter(chunks)
        self._pending: deque[memoryview] = deque()
        self._fill: Fill | None = None
        self.name = ""  # of its file, once a reader is given it
        self.follows_boundary = False  # as all shards of a cut file do, but for the first

    @classmethod
    def filled_by(cls, fill: Fill) -> "Stream":
        """Make a stream over a `readinto` function, which large reads call on their own buffer."""

        def chunks() -> Iterator[Chunk]:
            while size := fill(buffer := memoryview(bytearray(_PEEKED_BYTES))):
                yield buffer[:size]

        stream = cls(chunks())
        stream._fill = fill
        return stream

    def take(self, limit: int = CHUNK_BYTES) -> memoryview:
        """Return up to `limit` of the next bytes at hand, without a copy, or none at the end."""
        while not self._pending:
            chunk = next(self._chunks, None)
            if chunk is None:
                return memoryview(b"")
            if len(chunk):
                self._pending.append(memoryview(chunk))
        head = self._pending.popleft()
        if len(head) > limit:
            self._pending.appendleft(head[limit:])
        return head[:limit]

    def __iter__(self) -> Iterator[memoryview]:
        while chunk := self.take():
            yield chunk

    def read(self, size: int, /) -> bytes:
        pieces = []
        while size and (piece := self.take(size)):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def readinto(self, buffer: memoryview) -> int:
        size = 0
        while size < len(buffer):
            if self._fill and not self._pending:
                count = self._fill(buffer[size:])
            else:
                piece = self.take(len(buffer) - size)
                count = len(piece)
                buffer[size : size + count] = piece
            if count == 0:
                break
            size += count
        return size

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes without consuming them."""
        ahead = self.read(size)
        self.unread(ahead)
        return ahead

    def unread(self, data: bytes) -> None:
        """Put bytes back, so that they are read next."""
        if data:
            self._pending.appendleft(memoryview(data))


def wide_encoding(head: bytes) -> str | None:
    """Detect UTF-16 or UTF-32 by a byte order mark, or UTF-16 by zeros in its first letters."""
    return next((name for start, name in _WIDE_STARTS if start.match(head)), None)


def decode_unicode(content: bytes) -> str:
    """Decode a small file as UTF-8, or as its byte order mark says. A ValueError names the line."""
    try:
        return content.decode(wide_encoding(content) or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line:,}: this is not UTF-8.") from None


def narrowed(stream: Stream) -> Stream:
    """Convert a stream of UTF-16 or UTF-32 to UTF-8, and leave any other as it is."""
    encoding = wide_encoding(stream.peek(SNIFFED_BYTES))
    if encoding is None:
        return stream
    texts = codecs.iterdecode(map(bytes, stream), encoding, "replace")
    return Stream(text.encode() for text in texts)


def decode_loosely(raw: bytes) -> str:
    """Decode bytes for a message or an excerpt: as UTF-8, or else as Windows-1252."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")


def lines_of(name: str, content: bytes) -> list[str]:
    """Return the lines of a small file that corpus.toml names. An empty one is a DataError."""
    try:
        text = decode_unicode(content)
    except ValueError as error:
        raise DataError(f"{name}, {error}") from None
    if not text.strip():
        raise DataError(f"{name} is empty.")
    return re.split(r"\r\n?|\n", text.rstrip())
