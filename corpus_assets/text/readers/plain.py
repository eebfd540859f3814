"""Parse plain text into rows of `documents`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.jit import kernel, signed
from corpus_assets.kernels.lexing import SLACK, copy_span
from corpus_assets.kernels.records import Records, cut_records
from corpus_assets.kernels.xxh64 import xxh64
from corpus_assets.spec.batches import Parsed
from corpus_assets.text.options import TextOptions
from corpus_assets.text.readers.column_types import cast_or_null
from corpus_assets.text.readers.samples import sample_finder, sample_stream
from corpus_assets.util.arrays import Array, allocate, as_arrow, offsets_of, strings
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream


def read_text(options: TextOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Decode a stream and cut it into blocks, and yield for each a call that parses it."""
    text = sample_stream(options, decoded(stream, options.encoding, options.encoding_errors))
    for records in cut_records(
        text, sample_finder(options), options.max_record_bytes, options.chunksize
    ):
        yield partial(_parse, *options.feature, records)


def _parse(name: str, kind: pa.DataType, records: Records) -> Parsed:
    count, offsets = len(records.spans), offsets_of(records.spans["end"] - records.spans["start"])
    data, ids = allocate(offsets[-1] + SLACK, np.uint8), np.empty(count, np.int64)
    _gather(records.text, records.spans, data, ids)
    samples, absent = strings(offsets, data), pa.nulls(count, pa.string())
    values, refused = samples, list[int]()
    if kind != pa.string():
        values, refused = cast_or_null(pc.utf8_trim_whitespace(samples), kind)
    columns = {"doc_id": as_arrow(ids), name: values, "record": records.numbers()}
    rows = pa.table(columns | dict.fromkeys(["url", "timestamp", "meta"], absent))
    if not refused:
        return Parsed(count, rows)
    rejects = [records.reject(row, "bad_value", f"it is no {kind}") for row in refused]
    return Parsed(count, rows.filter(values.is_valid()), rejects)


@kernel
def _gather(text: Array, spans: Array, data: Array, ids: Array) -> None:
    size = 0
    for row in range(len(spans)):
        start, end = signed(spans[row].start), signed(spans[row].end)
        ids[row] = xxh64(text[start:], end - start)
        size = copy_span(text, start, end, data, size)
