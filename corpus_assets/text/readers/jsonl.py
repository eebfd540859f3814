"""Parse JSON records into rows. A bad record takes no longer than a good record."""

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
from corpus_assets.text.readers.fields import Block
from corpus_assets.text.readers.json_fields import as_before_export, rows_from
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
from corpus_assets.util.arrays import Array, allocate, as_arrow, offsets_of, strings
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream

_SOUND, _BAD_JSON, _BAD_ENCODING, _MISSING_TEXT, _TOO_DEEP = range(5)
_ABSENT, _STRING, _OTHER_VALUE = range(3)
_TEXT = 0  # the text's column; a column for each wanted key follows, and the last is `meta`
_HEAD_BYTES = 4096


class _Keys(NamedTuple):
    """Hold the wanted keys end to end. The first key is the text's, unused unless `has_text`."""

    names: Array
    offsets: Array
    has_text: bool


class _Output(NamedTuple):
    """Hold the kernel's output. `others`, `offsets` and `present` have a row per column."""

    text: Array
    others: Array
    offsets: Array
    present: Array
    closers: Array
    scratch: Array


def read_jsonl(options: JsonlOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a stream of JSON records into blocks, and yield for each a call that parses it."""
    stream = decoded(stream, options.encoding, options.encoding_errors, by_record=True)
    head = b"" if stream.follows_boundary else stream.peek(_HEAD_BYTES)
    find_spans = record_finder(head, options.field)
    for records in cut_records(stream, find_spans, options.max_record_bytes):
        yield partial(_parse, options, records)


def _parse(options: JsonlOptions, records: Records) -> Parsed:
    count, room, fields = len(records.spans), len(records.text) + SLACK, options.text_fields
    has_text, max_nesting = len(fields) == 1 and "." not in fields[0], options.max_nesting
    own = options.own_fields.values()
    others = dict.fromkeys([*own, *([] if has_text else fields), *options.columns])
    names = [fields[0] if has_text else "", *others]
    encoded = [name.encode() for name in names]
    lengths = np.array([len(name) for name in encoded])
    keys = _Keys(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths), has_text)
    out = _Output(
        text=allocate(room, np.uint8),
        others=allocate(len(names) * room, np.uint8).reshape(len(names), room),
        offsets=np.zeros((len(names) + 1, count + 1), np.int32),
        present=np.zeros((len(names) + 1, count), np.int8),
        closers=np.empty(max_nesting, np.uint8),
        scratch=allocate(room, np.uint8),
    )
    ids, faults = np.empty(count, np.int64), np.empty(count, np.int8)
    kept = _parse_records(records.text, records.spans, keys, out, ids, faults)
    present = out.present[:, :kept]
    *columns, meta = (
        strings(out.offsets[index, : kept + 1], data, present[index] != _ABSENT)
        for index, data in enumerate([out.text, *out.others])
    )
    refusals = {
        _BAD_JSON: ("bad_json", "it is not JSON"),
        _TOO_DEEP: ("bad_json", f"it is nested deeper than max_nesting = {max_nesting:,}"),
        _BAD_ENCODING: ("bad_encoding", "it is not UTF-8; `encoding` can name another"),
        _MISSING_TEXT: (
            "missing_text",
            f"it has no string under {names[0]!r}; `text_field` can name another key, and "
            "`field` one that holds a list of the records",
        )
        if has_text
        else ("bad_json", "it is no object"),
    }
    rejects = [
        records.reject(row, *refusals[faults[row]]) for row in np.flatnonzero(faults).tolist()
    ]
    numbers = np.flatnonzero(faults == _SOUND) + 1
    cells = dict(zip(others, columns[1:], strict=True))
    if has_text and not options.columns and options.url_field == "url":
        rows = pa.table({"text": columns[0], **cells, "meta": meta})
        rows = rows.append_column("doc_id", as_arrow(ids[:kept]))
        return Parsed(
            count, as_before_export(rows.append_column("record", as_arrow(numbers))), rejects
        )
    block = Block(numbers, lambda row: records.reject(numbers[row] - 1, "", "").raw.encode())
    cells |= {names[0]: columns[0]} if has_text else {}
    is_json = {name: flags == _OTHER_VALUE for name, flags in zip(names, present, strict=False)}
    rows = rows_from(options, block, cells, meta, is_json)
    return block.parsed(count, rows if options.gives_records else as_before_export(rows), rejects)


@kernel
def _parse_records(
    text: Array, spans: Array, keys: _Keys, out: _Output, ids: Array, faults: Array
) -> int:
    """Fill the output with the sound records alone, and return their number."""
    kept = 0
    for row in range(len(spans)):
        start, end = signed(spans[row].start), signed(spans[row].end)
        for column in range(len(out.offsets)):
            out.offsets[column, kept + 1] = out.offsets[column, kept]
            out.present[column, kept] = _ABSENT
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
        elif at(text, start) != OPEN_OBJECT or (keys.has_text and not out.present[_TEXT, kept]):
            faults[row] = _MISSING_TEXT
        else:
            first, last = out.offsets[_TEXT, kept], out.offsets[_TEXT, kept + 1]
            faults[row], ids[kept] = _SOUND, xxh64(out.text[first:], signed(last - first))
            kept += 1
    return kept


@inlined
def _read_object(text: Array, position: int, end: int, keys: _Keys, out: _Output, row: int) -> int:
    meta = len(out.others)
    position = skip_space(text, position + 1, end)
    if at(text, position) == CLOSE_OBJECT:
        return position + 1
    while True:
        value, key_length = read_key(text, position, end, out.scratch)
        if value == INVALID or value >= end:
            return INVALID
        column = _column_of(out.scratch, key_length, keys)
        if column != meta and at(text, value) == QUOTE:
            first = signed(out.offsets[column, row])
            data = out.text if column == _TEXT else out.others[column - 1]
            after, size = read_string(text, value + 1, data, first)
            out.offsets[column, row + 1], out.present[column, row] = size, _STRING
        else:
            after = skip_value(text, value, end, out.closers, out.scratch)
            if after != INVALID:
                _keep_as_written(
                    text, position if column == meta else value, after, out, column, row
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
def _column_of(key: Array, length: int, keys: _Keys) -> int:
    for column in range(1 - keys.has_text, len(keys.offsets) - 1):
        first, matched = at(keys.offsets, column), 0
        size = at(keys.offsets, column + 1) - first
        while matched < length == size and at(key, matched) == at(keys.names, first + matched):
            matched += 1
        if matched == length == size:
            return column
    return len(keys.offsets) - 1


@outlined
def _keep_as_written(
    text: Array, start: int, end: int, out: _Output, column: int, row: int
) -> None:
    """Copy unchanged a whole member for `meta`, or a wanted value that is no string."""
    data, size = out.others[column - 1], signed(out.offsets[column, row])  # unused for the text
    if column == len(out.others):
        has_members = out.present[column, row] != _ABSENT
        size = signed(out.offsets[column, row + 1]) - has_members  # overwrite the closing brace
        size = append(data, size, COMMA if has_members else OPEN_OBJECT)
        size = append(data, copy_span(text, start, end, data, size), CLOSE_OBJECT)
    elif column != _TEXT and not starts_with(text, start, NULL):
        size = copy_span(text, start, end, data, size)
    out.offsets[column, row + 1] = size
    out.present[column, row] = _OTHER_VALUE if size > out.offsets[column, row] else _ABSENT
