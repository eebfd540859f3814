"""Tell files of conversations from other JSON and Parquet, by their first records."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.chat.layouts import DECODER, UnusableError, take_conversation
from corpus_assets.spec.kinds import Suggestion, suggest_encoding
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.util.decoding import decode_file

_MOST_SAMPLED = 20
_KEYS = {"messages", "conversations", "conversation", "instruction", "prompt", "chosen"}
# An object starts a line, or follows the bracket or a comma of the file's array.
_OBJECT = re.compile(r"(?:^|[\r\[,])[\s\ufeff]*(?=\{)", re.MULTILINE)
_LIST_UNDER_A_KEY = re.compile(r'"([^"\\]+)"\s*:\s*(?=\[\s*\{)')


def holds_conversations(start: bytes, file: BinaryIO | None) -> bool:
    """Tell whether more of a file's first records are conversations than are of another layout."""
    if is_parquet(start):
        return _are_conversations(_first_rows(start, file))
    text = _text(start)
    return _are_conversations(_first_objects(text, 0)) or _field(text) is not None


def suggest_keys(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest `encoding`, and `field` if the records are a list under a key of one object."""
    if not is_parquet(start):
        yield from suggest_encoding(start, file)
        if not _are_conversations(_first_objects(text := _text(start), 0)):
            yield Suggestion("field", _field(text))


def _text(start: bytes) -> str:
    return decode_file(start, errors="replace")


def _field(text: str) -> str | None:
    """Name the key of the first list of objects, if the file is one object and they are records."""
    objects = list(islice(_first_objects(text, 0), 2))
    if not text.lstrip().startswith("{") or not (found := _LIST_UNDER_A_KEY.search(text)):
        return None
    is_whole_file = len(objects) == 1 or objects[0] is None
    is_top = not objects[0] or found[1] in objects[0]
    is_fitting = is_whole_file and is_top and _are_conversations(_first_objects(text, found.end()))
    return found[1] if is_fitting else None


def _first_objects(text: str, position: int) -> Iterator[Any]:
    """Yield objects in turn, and None for one that is broken or cut off."""
    while found := _OBJECT.search(text, position):
        try:
            record, position = DECODER.raw_decode(text, found.end())
        except (ValueError, RecursionError):
            # Only an object at the start of a line is surely none of this one's members.
            record, position = None, text.find("\n{", found.end()) % (len(text) + 1)
        yield record


def _first_rows(start: bytes, file: BinaryIO | None) -> Iterator[Any]:
    with suppress(OSError, ValueError, OverflowError, pa.ArrowException):
        parquet = pq.ParquetFile(file or pa.BufferReader(start), buffer_size=1 << 18)
        if _KEYS.intersection(parquet.schema_arrow.names):
            for batch in islice(parquet.iter_batches(_MOST_SAMPLED, use_threads=False), 1):
                yield from batch.to_pylist(maps_as_pydicts="lossy")


def _are_conversations(records: Iterator[Any]) -> bool:
    sound = others = 0
    for record in filter(None, islice(records, _MOST_SAMPLED)):
        try:
            take_conversation(record)
            sound += 1
        except UnusableError as error:
            others += error.args[0] == "unknown_layout"
    return sound > others
