"""Read conversations from JSON, JSON Lines or Parquet."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from corpus_assets.chat.layouts import DECODER, UnusableError, as_json
from corpus_assets.chat.options import ChatOptions
from corpus_assets.chat.rows import rows_of, without_nulls
from corpus_assets.errors import DataError
from corpus_assets.kernels.records import Records, cut_records
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.text.readers.json_records import record_finder
from corpus_assets.text.readers.parquet import parquet_batches
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream

_HEAD_BYTES = 4096


def read_chat(options: ChatOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of records, and yield for each a call that parses it."""
    # Parquet that had to be unpacked has gone from the stream into its file.
    if stream.file and is_parquet(stream.peek(_HEAD_BYTES) or _start_of(stream.file)):
        yield from (partial(_parse_rows, batch) for _, batch in parquet_batches(stream, str))
        return
    stream = decoded(stream, options.encoding, options.encoding_errors, by_record=True)
    head = b"" if stream.follows_boundary else stream.peek(_HEAD_BYTES)
    find_spans = record_finder(head, options.field)
    for records in cut_records(stream, find_spans, options.max_record_bytes):
        yield partial(_parse_json, records)


def _start_of(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read(_HEAD_BYTES)


def _parse_json(records: Records) -> Parsed:
    text = records.text.data
    rows, refusals = rows_of((text[start:end] for start, end in records.spans.tolist()), _loaded)
    rejects = [records.reject(place, *why) for place, why in refusals.items()]
    return Parsed(len(records.spans), rows, rejects)


def _loaded(record: memoryview) -> Any:
    try:
        return DECODER.decode(str(record, "utf-8"))
    except UnicodeDecodeError:
        detail = "it is not UTF-8; `encoding` can name another"
        raise UnusableError("bad_encoding", detail) from None
    except ValueError as error:
        raise UnusableError("bad_json", f"it is not JSON: {error}") from None


def _parse_rows(batch: pa.RecordBatch) -> Parsed:
    try:
        records = batch.to_pylist(maps_as_pydicts="lossy")
    except (ValueError, OverflowError) as error:
        raise DataError(f"one of its values cannot be read: {error}") from None
    rows, refusals = rows_of(records, without_nulls)
    rejects = [
        RejectedRecord.of(place + 1, *why, as_json(records[place]).encode())
        for place, why in refusals.items()
    ]
    return Parsed(len(records), rows, rejects)
