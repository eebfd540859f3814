"""Read one shard of a file that is cut by byte range.

A shard runs from the first record boundary after its range's start to the first boundary after
its end. Neighbours find their shared boundary in the same way, so no record is lost or read twice.
"""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.inputs.unpacking import packing_of, unpacked
from corpus_assets.inputs.zstd import pzstd_frame_starts
from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.util.decoding import encoding_of
from corpus_assets.util.streams import CHUNK_BYTES, Chunk, Stream
from corpus_assets.util.workers import Workers

_REACH = 1 << 16  # the longest match that counts, and how far a boundary's test may look ahead
_HEAD_BYTES = 4096


class Cut(NamedTuple):
    """A cut names one shard of a file: its number from 0, and how many shards there are."""

    shard: int
    shards: int


def refuse_uncuttable(file: BinaryIO, boundaries: Boundaries) -> None:
    """Raise a DataError if a file's packing, encoding or format rules out cutting it."""
    head = os.pread(file.fileno(), _HEAD_BYTES, 0)
    by_reader = boundaries.by_reader(head)
    if pzstd_frame_starts(file, 1) and not by_reader:
        text = unpacked(Stream(_read(file, 0, None, lambda _: None)), Workers(1), layers=1)
        head = text.read(_HEAD_BYTES)
    if packing := packing_of(head):
        problem: str | None = f"it is {packing}, and only plain files and pzstd's can be entered"
    elif encoding_of(head) != "utf-8":
        problem = "it is UTF-16 or UTF-32"
    else:
        problem = None if by_reader else boundaries.obstacle(head)
    if problem:
        raise DataError(
            f"it cannot be cut into `shards`: {problem}. Remove `shards`; one file still uses "
            "all cores."
        )


def text_of(
    file: BinaryIO,
    cut: Cut,
    boundaries: Boundaries,
    workers: Workers,
    advance: Callable[[int], None],
) -> Stream:
    """Return the unpacked text of one shard, which holds whole records only."""
    if boundaries.by_reader(os.pread(file.fileno(), _HEAD_BYTES, 0)):
        whole = Stream(_read(file, 0, None, lambda _: None))
        whole.file, whole.shard = file, cut
        return whole
    size, frames = os.fstat(file.fileno()).st_size, pzstd_frame_starts(file)
    start, end = (size * edge // cut.shards for edge in (cut.shard, cut.shard + 1))
    if frames:
        start, end = ([*frames, size][bisect_left(frames, edge)] for edge in (start, end))

    def text(first: int, last: int | None, workers: Workers, is_counted: bool = False) -> Stream:
        stored = Stream(_read(file, first, last, advance if is_counted else lambda _: None))
        return unpacked(stored, workers, layers=1) if frames else stored

    def rest_of_last_record() -> Iterator[Chunk]:
        length = _first_boundary(text(end, None, Workers(1)), boundaries)
        following = text(end, None, Workers(1))
        while length and (chunk := following.take(length)):
            length -= len(chunk)
            yield chunk

    if start == end:
        return Stream([])
    skipped = _first_boundary(text(start, None, Workers(1)), boundaries) if start else 0
    stream = Stream(chain(text(start, end, workers, is_counted=True), rest_of_last_record()))
    stream.follows_boundary = start > 0
    while skipped and (chunk := stream.take(skipped)):
        skipped -= len(chunk)
    return stream


def _read(
    file: BinaryIO, start: int, end: int | None, advance: Callable[[int], None]
) -> Iterator[bytes]:
    while chunk := os.pread(
        file.fileno(), CHUNK_BYTES if end is None else min(end - start, CHUNK_BYTES), start
    ):
        start += len(chunk)
        advance(len(chunk))
        yield chunk


def _first_boundary(text: Stream, boundaries: Boundaries) -> int:
    """Return the offset of the first record boundary, or else the text's length.

    Whether a place is a boundary never depends on where the search began.
    """
    passed = 0
    while window := text.peek(3 * _REACH):
        position = 0
        while (found := boundaries.pattern.search(window, position)) and found.start() < _REACH:
            ahead = window[found.end() : found.end() + _REACH]
            if len(found[0]) < _REACH - 1 and boundaries.holds_before(ahead):
                return passed + found.end()
            position = found.start() + 1
        passed += len(text.read(_REACH))
    return passed
