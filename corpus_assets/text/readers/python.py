"""Run a user's reader on a file, and turn what it yields into rows and rejects."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from datetime import date, time
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.spec.columns import RESERVED_NAMES, without_clashes
from corpus_assets.spec.options import ReadingOptions, too_long
from corpus_assets.spec.rejects import Reject
from corpus_assets.text.documents import documents_of
from corpus_assets.text.options import PythonOptions
from corpus_assets.text.readers.fields import columns_from
from corpus_assets.util.arrow_types import agreed_schema, conformed, storable
from corpus_assets.util.decoding import decoded
from corpus_assets.util.stream_file import StreamFile
from corpus_assets.util.streams import CHUNK_BYTES, Stream
from corpus_assets.util.tracebacks import running

_BLOCK_RECORDS, _BLOCK_BYTES = 8192, 4 << 20
_OWN_KEYS = ("text", "url", "timestamp")
_Record = dict[str, Any] | Reject
_Block: TypeAlias = list[_Record] | pa.Table
_Reader = Callable[[io.BufferedReader], Any]


def _yielded(name: str, reader: _Reader, stream: Stream) -> Iterator[object]:
    file = StreamFile(stream)
    try:
        with running(name, reader):
            items = reader(io.BufferedReader(file, CHUNK_BYTES))
            if items is None:
                raise TypeError("it has to yield its records, and returned None.")
            yield from [items] if isinstance(items, pa.Table | pa.RecordBatch) else items
    except DataError as error:
        raise file.damage or error from None
    if file.damage:
        raise file.damage
    for _ in stream:  # read to the end, since only there does a packed file show that it is whole
        pass


def yielded_blocks(
    name: str, options: ReadingOptions, reader: _Reader, stream: Stream
) -> Iterator[_Block]:
    """Run a reader on a file, and gather what it yields into blocks."""
    held, size = list[_Record](), 0
    if options.decoding_settings:  # decode only if asked to, since the file may be binary
        stream = decoded(stream, options.encoding, options.encoding_errors)
    for item in _yielded(name, reader, stream):
        is_batch = isinstance(item, pa.Table | pa.RecordBatch)
        if held and (is_batch or len(held) == _BLOCK_RECORDS or size >= _BLOCK_BYTES):
            yield held
            held, size = [], 0
        if is_batch:
            yield pa.table(item)
        elif isinstance(item, Mapping):
            held.append(dict(item))  # a copy, since a reader may fill the same dict again
            size += sum(
                len(value) for value in item.values() if isinstance(value, str | bytes | list)
            )
        elif isinstance(item, Reject):
            held.append(item)
        else:
            raise DataError(
                f"{name} has to yield dicts, Arrow batches or Rejects, and gave a "
                f"{type(item).__name__}."
            )
    if held:
        yield held


def _rejected(record: int, reject: Reject) -> RejectedRecord:
    def encoded(value: object) -> bytes:
        return value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")

    reason, detail = (
        encoded(text).decode(errors="backslashreplace") for text in (reject.reason, reject.detail)
    )
    return RejectedRecord.of(record, reason, detail, encoded(reject.raw or b""))


def read_documents(
    options: PythonOptions, stream: Stream, reader: _Reader
) -> Iterator[Callable[[], Parsed]]:
    """Read a file as rows of `documents`. Keys that have no column go to `meta`."""
    blocks = yielded_blocks(options.reader, options, reader, stream)
    return (partial(_documents, options.max_record_bytes, block) for block in blocks)


def _documents(limit: int, block: _Block) -> Parsed:
    rows, rejects = [], []
    for record, item in enumerate(block if isinstance(block, list) else block.to_pylist(), 1):
        row = item if isinstance(item, Reject) else _document(item, limit)
        if isinstance(row, Reject):
            rejects.append(_rejected(record, row))
        else:
            rows.append(row | {"record": record})
    return Parsed(len(block), documents_of(rows), rejects)


def _document(item: dict[str, Any], limit: int) -> _Record:
    if not isinstance(item.get("text"), str):
        return Reject("missing_text", "it has no `text` that is a string", repr(item))
    row = {key: _as_text(item[key]) for key in _OWN_KEYS if item.get(key) is not None}
    if others := {key: value for key, value in item.items() if key not in _OWN_KEYS}:
        try:
            row["meta"] = json.dumps(others, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError) as error:
            return Reject("bad_value", f"it cannot be written as JSON: {error}", repr(item))
    try:
        size = sum(len(text.encode()) for text in row.values())
    except UnicodeEncodeError:
        return Reject("bad_encoding", "it holds a lone surrogate", repr(item))
    if size > limit:
        raise DataError(too_long("a record", limit))
    return row


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _as_json(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else _as_text(value)  # `tolist` is for NumPy


def read_records(
    options: PythonOptions, stream: Stream, reader: _Reader
) -> Iterator[Callable[[], Parsed]]:
    """Read a file as rows with any columns. A key that a dict lacks is null."""
    seen: list[pa.Schema] = []
    for block in yielded_blocks(options.reader, options, reader, stream):
        if isinstance(block, pa.Table) and len(block):
            seen = [
                agreed_schema(options.reader, [*seen, storable(block.schema)], is_lenient=False)
            ]
        yield partial(_records, block)


def _records(block: _Block) -> Parsed:
    numbered = list(enumerate(block, 1)) if isinstance(block, list) else []
    rejects = [_rejected(record, item) for record, item in numbered if isinstance(item, Reject)]
    if isinstance(block, list):
        kept = {record: item for record, item in numbered if isinstance(item, dict)}
        rows = pa.table(columns_from(list(kept.values())))
        records = pa.array(kept, pa.int64())
    else:
        rows, records = block, pa.array(range(1, len(block) + 1), pa.int64())
    rows = rows.rename_columns(without_clashes(rows.column_names, RESERVED_NAMES))
    rows = conformed(rows, storable(rows.schema))
    fields = [*rows.schema, pa.field("record", pa.int64())]
    return Parsed(len(block), pa.table([*rows.columns, records], pa.schema(fields)), rejects)
