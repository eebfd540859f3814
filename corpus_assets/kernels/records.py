"""Cut a stream into blocks of whole records, each with the spans of its records."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import inlined, unsigned
from corpus_assets.kernels.lexing import PADDING
from corpus_assets.spec.batches import RejectedRecord
from corpus_assets.spec.options import too_long
from corpus_assets.util.arrays import Array, allocate, as_arrow, read_only
from corpus_assets.util.streams import Stream

BLOCK_BYTES = 8 << 20
_MOST_RECORDS = 1 << 18  # per block, since even an empty line takes memory as a row
_LOOK_AHEAD = 1 << 17  # more than any reader needs to see a record end
SPAN = np.dtype([("start", np.int32), ("end", np.int32)])

# A kernel (text, length, is_last, spans) that adds a span for each complete record. It returns the
# number of records, even if `spans` is too small, and where the first incomplete record starts.
FindSpans = Callable[[Array, int, bool, Array], tuple[int, int]]


class Records(NamedTuple):
    """Hold a block of text and the span of each whole record in it."""

    text: Array  # ends in PADDING
    spans: Array

    def numbers(self) -> pa.Array:
        """Return the records' numbers within the block, from 1."""
        return as_arrow(np.arange(1, len(self.spans) + 1))

    def raw(self, row: int) -> bytes:
        """Return the text of one record."""
        start, end = self.spans[row].tolist()
        return self.text[start:end].tobytes()

    def reject(self, row: int, reason: str, detail: str) -> RejectedRecord:
        """Make the reject for one record, with an excerpt of its text."""
        return RejectedRecord.of(row + 1, reason, detail, self.raw(row))


def padded(text: bytes) -> Array:
    """Copy bytes into a read-only array that ends in PADDING."""
    return read_only(np.frombuffer(text + PADDING, np.uint8))


def pad(buffer: Array, size: int) -> Array:
    """Write PADDING after the first `size` bytes of a buffer, and return both as a view."""
    buffer.data[size : size + len(PADDING)] = PADDING
    return read_only(buffer[: size + len(PADDING)])


def refill(
    stream: Stream, rest: memoryview, block_bytes: int, limit: int
) -> tuple[Array, int, bool]:
    """Read on behind `rest`. Return the buffer, its size, and whether the stream has ended.

    The buffer doubles until it is past `limit`, so that a huge record takes linear time.
    """
    capacity = len(rest) + max(block_bytes, min(len(rest), limit + _LOOK_AHEAD - len(rest)))
    buffer = allocate(capacity + len(PADDING), np.uint8)
    buffer.data[: len(rest)] = rest
    size = len(rest) + stream.readinto(buffer.data[len(rest) : capacity])
    return buffer, size, size < capacity


def is_past(limit: int, unfinished_bytes: int) -> bool:
    """Tell whether a record whose end has not been found yet is surely longer than `limit`."""
    return unfinished_bytes >= limit + _LOOK_AHEAD


def cut_records(
    stream: Stream, find_spans: FindSpans, limit: int, block_bytes: int = BLOCK_BYTES
) -> Iterator[Records]:
    """Yield a stream as blocks of whole records. A record over `limit` bytes is a DataError."""
    rest, is_last, done = memoryview(b""), False, 0
    while not is_last:
        buffer, size, is_last = refill(stream, rest, block_bytes, limit)
        text, room = pad(buffer, size), size // 32 + 1
        while True:
            spans = allocate(room, SPAN)
            count, consumed = find_spans(text, size, is_last, spans)
            if count <= room:
                break
            room = count
        rest = text[consumed:size].data
        overlong = np.flatnonzero(spans["end"][:count] - spans["start"][:count] > limit)
        if len(overlong) or is_past(limit, len(rest)):
            record = done + int(overlong[0] if len(overlong) else count) + 1
            raise DataError(too_long(f"record {record:,}", limit))
        done += count
        for first in range(0, count, _MOST_RECORDS):
            yield Records(text, spans[first : min(first + _MOST_RECORDS, count)])


@inlined
def add_span(spans: Array, count: int, start: int, end: int) -> int:
    """Store a span if `spans` has room, and return `count` + 1 either way."""
    if count < len(spans):
        span = spans[unsigned(count)]
        span.start, span.end = start, end
    return count + 1
