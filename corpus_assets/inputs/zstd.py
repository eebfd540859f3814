"""Unpack Zstandard, walking the frames here since the library does not notice a cut-off file."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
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
# Up to so many jobs, one thread unpacks, which stays in the CPU's cache and costs a third less.
_JOBS_FED_BY_ONE_THREAD = 3
_LARGEST_FRAME_HEADER = 18
_LARGEST_WINDOW = 1 << 31  # zstd --long=31
_BLOCK_HEADER_BYTES, _RUN_LENGTH_BLOCK = 3, 1
# A .warc.zst may start with its dictionary, plain or compressed, in a skippable frame.
_DICTIONARY = re.compile(rb"\x5d\x2a\x4d\x18(....)(?=\x37\xa4\x30\xec|\x28\xb5\x2f\xfd)", re.DOTALL)
_LARGEST_DICTIONARY = 32 << 20


def unpack_zstd(packed: Stream, workers: Workers) -> Fill:
    """Return a `readinto` for the unpacked bytes. With many jobs, pzstd frames unpack at once."""
    if workers.jobs <= _JOBS_FED_BY_ONE_THREAD:
        return _reader(packed).readinto
    frames = chain.from_iterable(workers.map(_unpack_ahead, _pzstd_frames(packed)))
    return Stream(chain(frames, chunks_of(_reader(packed)))).readinto


def pzstd_frame_starts(file: BinaryIO, most: int | None = None) -> list[int]:
    """List the offsets of a file's frames. The list is empty if pzstd did not write the file."""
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


def _dictionary(packed: Stream) -> zstandard.ZstdCompressionDict | None:
    if not (frame := _DICTIONARY.match(packed.peek(_LARGEST_FRAME_HEADER))):
        return None
    size = min(int.from_bytes(frame[1], "little"), _LARGEST_DICTIONARY)
    content = packed.peek(frame.end() + size)[frame.end() :]
    if content.startswith(FRAME_MAGIC):
        content = zstandard.ZstdDecompressor().stream_reader(content).read(_LARGEST_DICTIONARY)
    return zstandard.ZstdCompressionDict(content)


def _reader(packed: Stream) -> zstandard.ZstdDecompressionReader:
    decompressor = zstandard.ZstdDecompressor(_dictionary(packed), _LARGEST_WINDOW)
    # The library accepts short reads, which spares joining the pieces.
    source = SimpleNamespace(read=Stream(_whole_frames(packed)).take)
    return decompressor.stream_reader(source, read_across_frames=True)


def _whole_frames(packed: Stream) -> Iterator[Chunk]:
    """Yield the bytes of the data frames, and raise EOFError if the last frame is cut off."""
    while header := packed.peek(_LARGEST_FRAME_HEADER):
        if header.startswith(SKIPPABLE_MAGICS):
            if header.startswith(_PZSTD_MARK) and len(header) == _PZSTD_HEADER_BYTES:
                raise EOFError  # the announced frame is missing
            for _ in _pieces(packed, int.from_bytes(_exactly(packed, 8)[4:], "little")):
                pass
            continue
        if len(header) <= len(FRAME_MAGIC):
            raise EOFError
        if not header.startswith(FRAME_MAGIC):
            raise zstandard.ZstdError("a frame is followed by something that is no frame")
        yield _exactly(packed, zstandard.frame_header_size(header))
        yield from _blocks(packed)
        if zstandard.get_frame_parameters(header).has_checksum:
            yield _exactly(packed, 4)


def _blocks(packed: Stream) -> Iterator[Chunk]:
    """Yield the blocks of one frame, as many at a time as start in one chunk of the stream."""
    is_last = False
    while not is_last:
        chunk: Chunk = packed.take()
        if len(chunk) < _BLOCK_HEADER_BYTES:
            chunk = bytes(chunk) + _exactly(packed, _BLOCK_HEADER_BYTES - len(chunk))
        end = 0
        while not is_last and end + _BLOCK_HEADER_BYTES <= len(chunk):
            fields = int.from_bytes(chunk[end : end + _BLOCK_HEADER_BYTES], "little")
            is_last, kind, size = bool(fields & 1), fields >> 1 & 3, fields >> 3
            end += _BLOCK_HEADER_BYTES + (1 if kind == _RUN_LENGTH_BLOCK else size)
        packed.unread(chunk[end:])
        yield chunk[:end]
        yield from _pieces(packed, max(end - len(chunk), 0))


def _pieces(packed: Stream, size: int) -> Iterator[memoryview]:
    while size:
        if not (piece := packed.take(size)):
            raise EOFError
        size -= len(piece)
        yield piece


def _exactly(packed: Stream, size: int) -> bytes:
    return b"".join(_pieces(packed, size))
