"""Parse JSON records into rows of `documents`. A bad record costs no more than a good one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.jit import inlined, kernel, outlined, signed
from corpus_assets.kernels.lexing import COMMA, QUOTE, SLACK, append, at, copy_span, starts_with
from corpus_assets.kernels.records import Records, cut_records
from corpus_assets.kernels.unicode import is_utf8
from corpus_assets.kernels.xxh64 import xxh64
from corpus_assets.spec.batches import Parsed
from corpus_assets.text.options import JsonlOptions
from corpus_assets.text.readers.json_records import record_finder
from corpus_assets.text.readers.json_syntax import (
    CLOSE_OBJECT,
    INVALID,
    NULL,
    OPEN_OBJECT,
    read_key,
    read_string,
    skip_space,
    skip_value,
)
from corpus_assets.util.arrays import Array, allocate, strings
from corpus_assets.util.decoding import decoded_if_needed
from corpus_assets.util.streams import Stream

_SOUND, _BAD_JSON, _BAD_ENCODING, _MISSING_TEXT, _TOO_DEEP = range(5)
_COLUMNS = ("text", "url", "timestamp", "meta")
_TEXT, _META = _COLUMNS.index("text"), _COLUMNS.index("meta")
_HEAD_BYTES = 4096


class _Output(NamedTuple):
    """The kernel writes into these. The first three have one row per column."""

    data: tuple[Array, ...]
    offsets: Array
    present: Array
    closers: Array
    scratch: Array


def read_jsonl(options: JsonlOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a stream of JSON records into blocks, and yield for each a call that parses it."""
    stream = decoded_if_needed(stream, options.encoding, options.encoding_errors)
    head = b"" if stream.follows_boundary else stream.peek(_HEAD_BYTES)
    find_spans = record_finder(head, options.field)
    for records in cut_records(stream, find_spans, options.max_record_bytes):
        yield partial(_parse, options.text_field, options.max_nesting, records)


def _parse(text_field: str, max_nesting: int, records: Records) -> Parsed:
    count, room = len(records.spans), len(records.text) + SLACK
    keys = tuple(np.frombuffer(key.encode(), np.uint8) for key in (text_field, *_COLUMNS[1:_META]))
    out = _Output(
        data=tuple(allocate(room, np.uint8) for _ in _COLUMNS),
        offsets=np.zeros((len(_COLUMNS), count + 1), np.int32),
        present=np.zeros((len(_COLUMNS), count), np.bool_),
        closers=np.empty(max_nesting, np.uint8),
        scratch=allocate(room, np.uint8),
    )
    ids, faults = np.empty(count, np.int64), np.empty(count, np.int8)
    kept = _parse_records(records.text, records.spans, keys, out, ids, faults)
    columns = {
        name: strings(out.offsets[index, : kept + 1], out.data[index], out.present[index, :kept])
        for index, name in enumerate(_COLUMNS)
    }
    refusals = {
        _BAD_JSON: ("bad_json", "it is not JSON"),
        _TOO_DEEP: ("bad_json", f"it is nested deeper than max_nesting = {max_nesting:,}"),
        _BAD_ENCODING: ("bad_encoding", "it is not UTF-8; `encoding` can name another"),
        _MISSING_TEXT: (
            "missing_text",
            f"it has no string under {text_field!r}; `text_field` can name another key, and "
            "`field` one that holds a list of the records",
        ),
    }
    rejects = [
        records.reject(row, *refusals[faults[row]]) for row in np.flatnonzero(faults).tolist()
    ]
    numbers = np.flatnonzero(faults == _SOUND) + 1
    return Parsed(count, pa.table(columns | {"doc_id": ids[:kept], "record": numbers}), rejects)


@kernel
def _parse_records(
    text: Array, spans: Array, keys: tuple[Array, ...], out: _Output, ids: Array, faults: Array
) -> int:
    """Fill the output with the sound records alone, and return their number."""
    kept = 0
    for row in range(len(spans)):
        start, end = signed(spans[row].start), signed(spans[row].end)
        for column in range(_META + 1):
            out.offsets[column, kept + 1] = out.offsets[column, kept]
            out.present[column, kept] = False
        if not is_utf8(text, start, end):
            faults[row] = _BAD_ENCODING
            continue
        out.closers[-1] = 0
        if at(text, start) == OPEN_OBJECT:
            position = _read_object(text, start, end, keys, out, kept)
        else:
            position = skip_value(text, start, end, out.closers, out.scratch)
        if position == INVALID or skip_space(text, position, end) != end:
            faults[row] = _TOO_DEEP if out.closers[-1] else _BAD_JSON
        elif not out.present[_TEXT, kept]:
            faults[row] = _MISSING_TEXT
        else:
            first, last = out.offsets[_TEXT, kept], out.offsets[_TEXT, kept + 1]
            faults[row], ids[kept] = _SOUND, xxh64(out.data[_TEXT][first:], signed(last - first))
            kept += 1
    return kept


@inlined
def _read_object(
    text: Array, position: int, end: int, keys: tuple[Array, ...], out: _Output, row: int
) -> int:
    position = skip_space(text, position + 1, end)
    if at(text, position) == CLOSE_OBJECT:
        return position + 1
    while True:
        value, key_length = read_key(text, position, end, out.scratch)
        if value == INVALID or value >= end:
            return INVALID
        column = _column_of(out.scratch, key_length, keys)
        if column != _META and at(text, value) == QUOTE:
            first = signed(out.offsets[column, row])
            after, size = read_string(text, value + 1, out.data[column], first)
            out.offsets[column, row + 1], out.present[column, row] = size, True
        else:
            after = skip_value(text, value, end, out.closers, out.scratch)
            if after != INVALID:
                _keep_as_written(
                    text, position if column == _META else value, after, out, column, row
                )
        if after == INVALID:
            return INVALID
        position = skip_space(text, after, end)
        if position < end and at(text, position) == CLOSE_OBJECT:
            return position + 1
        if position >= end or at(text, position) != COMMA:
            return INVALID
        position = skip_space(text, position + 1, end)


@inlined
def _column_of(key: Array, length: int, keys: tuple[Array, ...]) -> int:
    for column in range(_META):
        matched = 0
        while matched < length == len(keys[column]) and key[matched] == keys[column][matched]:
            matched += 1
        if matched == length == len(keys[column]):
            return column
    return _META


@outlined
def _keep_as_written(
    text: Array, start: int, end: int, out: _Output, column: int, row: int
) -> None:
    """Copy unchanged a whole member for `meta`, or a url or timestamp that is no string."""
    data, size = out.data[column], signed(out.offsets[column, row])
    if column == _META:
        has_members = out.present[_META, row]
        size = signed(out.offsets[_META, row + 1]) - has_members  # over the closing brace
        size = append(data, size, COMMA if has_members else OPEN_OBJECT)
        size = append(data, copy_span(text, start, end, data, size), CLOSE_OBJECT)
    elif column != _TEXT and not starts_with(text, start, NULL):
        size = copy_span(text, start, end, data, size)
    out.offsets[column, row + 1], out.present[column, row] = size, size > out.offsets[column, row]
