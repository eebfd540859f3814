"""Make a byte stream from an iterator of chunks. This is how unpacked input reaches readers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, Protocol, TypeAlias

Chunk: TypeAlias = bytes | memoryview
Fill: TypeAlias = Callable[[memoryview], int]
CHUNK_BYTES = 1 << 20
_PEEKED_BYTES = 1 << 16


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
        self.name = ""  # the file's name, set when a reader gets the stream
        self.follows_boundary = False  # true for each shard of a cut file but the first
        self.file: BinaryIO | None = None  # a seekable file of just these bytes, if any
        self.shard = 0, 1  # (index, count), for a reader that cuts its file by itself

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
        """Return up to `limit` of the next bytes without a copy. At the end, the view is empty."""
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

    def unread(self, data: Chunk) -> None:
        """Put bytes back, so that they are read next."""
        if data:
            self._pending.appendleft(memoryview(data))
