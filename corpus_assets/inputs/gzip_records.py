"""Unpack a gzip file that has a member for each record, and go on past a damaged member."""

from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from isal import igzip_lib

from corpus_assets.util.streams import CHUNK_BYTES, Chunk, Stream

GZIP_MAGIC = b"\x1f\x8b\x08"
ISAL_ERROR = cast(type[Exception], igzip_lib.IsalError)  # its type stub declares an instance
_PIECE_BYTES = 1 << 15
_MOST_HELD_BYTES = 32 << 20  # a larger member is passed on unchecked, and its damage fails the file
_COMPARED_BYTES = 5


def unpack_records(packed: Stream, stand_in: bytes) -> Iterator[Chunk]:
    """Yield each member once its checksum has held, and `stand_in` for a damaged member."""
    is_first = True
    while head := packed.take(_PIECE_BYTES):
        packed.unread(head if head[0] else bytes(head).lstrip(b"\0"))  # zeros are padding
        if not head[0]:
            continue
        decompressor = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
        taken, held, size = list[Chunk](), list[bytes](), 0
        try:
            while not decompressor.eof:
                is_hungry = decompressor.needs_input
                taken.append(packed.take(_PIECE_BYTES) if is_hungry else b"")
                held.append(decompressor.decompress(taken[-1], CHUNK_BYTES))
                if is_hungry and not (taken[-1] or held[-1] or decompressor.eof):
                    raise EOFError
                if (size := size + max(len(held[-1]), len(taken[-1]))) > _MOST_HELD_BYTES:
                    yield from held
                    taken, held = [], []
            rest = decompressor.unused_data
            packed.unread(
                rest + packed.take(_PIECE_BYTES) if len(rest) < _PIECE_BYTES // 4 else rest
            )
        except (EOFError, ISAL_ERROR) as error:
            packed.unread(b"".join(taken)[1:])
            is_only_or_cut = is_first or isinstance(error, EOFError)
            if size > _MOST_HELD_BYTES or (not _find_member(packed, stand_in) and is_only_or_cut):
                raise
            held = [stand_in]
        yield from held
        is_first = False


def _find_member(packed: Stream, like: bytes) -> bool:
    """Move on to the next member whose content starts as `like` does. Return False if none."""
    while window := packed.peek(_PIECE_BYTES):
        if (place := window.find(GZIP_MAGIC)) == 0:
            with suppress(ISAL_ERROR):
                decompressor = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
                if decompressor.decompress(window, _COMPARED_BYTES) == like[:_COMPARED_BYTES]:
                    return True
        packed.read(max(place if place >= 0 else len(window) - len(GZIP_MAGIC), 1))
    return False
