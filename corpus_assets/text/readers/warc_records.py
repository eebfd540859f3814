"""Cut a WARC file into records.

fastwarc takes a cut-off record for whole, and stops for good at a damaged record, so it is given
one record at a time.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.util.streams import CHUNK_BYTES, Stream

DAMAGED_MEMBER = b"WARC/1.0\r\nDamaged: its gzip member cannot be unpacked\r\n\r\n"
_START = re.compile(rb"WARC/(?:1\.[01]|0\.1[78])\r?\n(?=[\w-]{1,60}[ \t]*:)")
HEADER_END = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"\ncontent-length[ \t]*:[ \t]*(\d{1,18})[ \t]*\r?\n", re.IGNORECASE)
_ENDING = re.compile(rb"\r?\n\r?\n|[\r\n]*(?:WARC/|\Z)")
_USUAL_ENDING = b"\r\n\r\n"
_USUAL_HEAD_BYTES, _HEAD_BYTES, _OVERLAP = 1 << 10, 1 << 15, 128


class RawRecord(NamedTuple):
    """A raw record holds a whole record, or only the start of a damaged or overlong record."""

    content: bytes
    damage: str = ""
    is_too_long: bool = False


def raw_records(stream: Stream, limit: int) -> Iterator[RawRecord]:
    """Yield each record. A damaged record runs to the next header. A cut-off file is an error."""
    if (head := stream.peek(CHUNK_BYTES).strip()) and not (_START.search(head) or _is_cut(head)):
        raise DataError(
            f"it is no WARC file. It starts with {head[:60].decode(errors='replace')!r}."
        )
    while True:
        if not (head := stream.peek(_USUAL_HEAD_BYTES)):
            return
        if gap := len(head) - len(head.lstrip(b"\r\n\0 ")):
            stream.read(gap)
            continue
        if (size := _declared_size(head)) is None or size > limit:
            size = _declared_size(head := stream.peek(_HEAD_BYTES))
        if size is not None and size <= limit:
            content = stream.read(size)
            after = stream.read(len(_USUAL_ENDING))
            is_usual = after == _USUAL_ENDING
            if not is_usual:
                stream.unread(after)
            if len(content) == size and (is_usual or _ENDING.match(stream.peek(9))):
                yield RawRecord(content)
                continue
            stream.unread(content)
        passed = _skip_to_next(stream)
        if not stream.peek(1) and (_is_cut(head) if size is None else passed < size):
            problem = "the file is cut off inside a record, or its line ends were changed."
            raise DataError(f"{problem} Download or copy it again.")
        if size is not None and limit < size <= passed <= size + 4:
            yield RawRecord(head, is_too_long=True)
        elif head.startswith(DAMAGED_MEMBER):
            yield RawRecord(b"", "its gzip member is damaged")
        else:
            wrong = "header cannot be read" if size is None else "Content-Length is wrong"
            yield RawRecord(head[:passed], f"its {wrong}")


def _is_cut(head: bytes) -> bool:
    return b"WARC/".startswith(head[:5]) and not HEADER_END.search(head)


def _declared_size(head: bytes) -> int | None:
    end = HEADER_END.search(head)
    if not (end and _START.match(head)) or _START.search(head, 1, end.end()):
        return None
    length = _LENGTH.search(head, 0, end.end())
    return end.end() + int(length[1]) if length else None


def _skip_to_next(stream: Stream) -> int:
    """Move on to the next record's header or to the end, and return how far that is."""
    passed = len(stream.read(1))
    while window := stream.peek(_HEAD_BYTES):
        if found := _START.search(window):
            return passed + len(stream.read(found.start()))
        passed += len(stream.read(_HEAD_BYTES - _OVERLAP))
    return passed
