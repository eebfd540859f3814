"""Unpack Zstandard. The library takes a cut-off file for a whole one, so frames are walked here."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import zstandard

from corpus_assets.util.streams import Chunk, Fill, Stream, chunks_of
from corpus_assets.util.workers import Workers

FRAME_MAGIC = b"\x28\xb5\x2f\xfd"
SKIPPABLE_MAGICS = tuple(bytes([0x50 + kind]) + b"\x2a\x4d\x18" for kind in range(16))
# pzstd, which packs the Lichess dumps, announces each frame's size in a skippable frame.
_PZSTD_MARK = SKIPPABLE_MAGICS[0] + (4).to_bytes(4, "little")
_PZSTD_HEADER_BYTES = 12
_LARGEST_PZSTD_FRAME = 64 << 20
_UNPACKED_AHEAD_BYTES = 32 << 20  # a whole frame of pzstd -19
# Unpacking in sequence stays in the CPU's cache and costs a third less, so it is preferred.
_JOBS_FED_BY_ONE_THREAD = 3
_LARGEST_FRAME_HEADER = 18
_LARGEST_WINDOW = 1 << 31  # zstd --long=31
_RUN_LENGTH_BLOCK = 1


def unpack_zstd(packed: Stream, workers: Workers) -> Fill:
    """Return a `readinto` for the unpacked bytes. With many jobs, pzstd frames unpack at once."""
    if workers.jobs <= _JOBS_FED_BY_ONE_THREAD:
        return _reader(packed).readinto
    frames = chain.from_iterable(workers.map(_unpack_ahead, _pzstd_frames(packed)))
    return Stream(chain(frames, chunks_of(_reader(packed)))).readinto


def pzstd_frame_starts(file: BinaryIO, most: int | None = None) -> list[int]:
    """List the frames' offsets by hopping between headers, or none if pzstd did not write it."""
    starts, position = list[int](), 0
    while len(starts) != most:
        header = os.pread(file.fileno(), _PZSTD_HEADER_BYTES, position)
        if not header.startswith(_PZSTD_MARK):
            break
        starts.append(position)
        position += _PZSTD_HEADER_BYTES + int.from_bytes(header[len(_PZSTD_MARK) :], "little")
    return starts


def _pzstd_frames(packed: Stream) -> Iterator[bytes]:
    while (header := packed.peek(_PZSTD_HEADER_BYTES)).startswith(_PZSTD_MARK):
        size = int.from_bytes(header[len(_PZSTD_MARK) :], "little")
        if size > _LARGEST_PZSTD_FRAME:
            return
        _exactly(packed, _PZSTD_HEADER_BYTES)
        yield _exactly(packed, size)


def _unpack_ahead(frame: bytes) -> Iterator[Chunk]:
    reader = _reader(Stream([frame]))
    buffer = memoryview(pa.allocate_buffer(_UNPACKED_AHEAD_BYTES)).cast("B")
    size = 0
    while size < len(buffer) and (count := reader.readinto(buffer[size:])):
        size += count
    return chain([buffer[:size]], chunks_of(reader))


def _reader(packed: Stream) -> zstandard.ZstdDecompressionReader:
    decompressor = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW)
    whole_frames = Stream(_whole_frames(packed))
    return decompressor.stream_reader(whole_frames, read_across_frames=True)  # type: ignore[arg-type]


def _whole_frames(packed: Stream) -> Iterator[bytes]:
    """Yield the bytes of the data frames, and raise EOFError if the last one is not complete."""
    while header := packed.peek(_LARGEST_FRAME_HEADER):
        if header.startswith(SKIPPABLE_MAGICS):
            if header.startswith(_PZSTD_MARK) and len(header) == _PZSTD_HEADER_BYTES:
                raise EOFError  # the frame that it announces is not there
            left = int.from_bytes(_exactly(packed, 8)[4:], "little")
            while left:
                left -= len(_exactly(packed, min(left, 1 << 20)))
            continue
        if len(header) <= len(FRAME_MAGIC):
            raise EOFError
        if not header.startswith(FRAME_MAGIC):
            raise zstandard.ZstdError("a frame is followed by something that is no frame")
        yield _exactly(packed, zstandard.frame_header_size(header))
        is_last = False
        while not is_last:
            block_header = _exactly(packed, 3)
            fields = int.from_bytes(block_header, "little")
            is_last, kind, size = bool(fields & 1), fields >> 1 & 3, fields >> 3
            yield block_header + _exactly(packed, 1 if kind == _RUN_LENGTH_BLOCK else size)
        if zstandard.get_frame_parameters(header).has_checksum:
            yield _exactly(packed, 4)


def _exactly(packed: Stream, size: int) -> bytes:
    data = packed.read(size)
    if len(data) < size:
        raise EOFError
    return data
