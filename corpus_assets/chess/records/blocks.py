"""Cut a file of any layout into blocks of records, and give each block's fields as text."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, time
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.records.layouts import STARTS_GAMES_LIST, named
from corpus_assets.chess.records.options import RecordsOptions
from corpus_assets.delimited.layout import HEAD_BYTES, Layout, layout_of
from corpus_assets.delimited.rows import RowBlock, row_blocks
from corpus_assets.errors import DataError
from corpus_assets.kernels.records import Records, cut_records
from corpus_assets.spec.batches import RejectedRecord
from corpus_assets.spec.rejects import Reject
from corpus_assets.text.readers.json_records import record_finder
from corpus_assets.text.readers.parquet import parquet_batches
from corpus_assets.text.readers.python import yielded_blocks
from corpus_assets.util.arrays import as_table
from corpus_assets.util.arrow_types import is_ragged
from corpus_assets.util.decoding import decoded
from corpus_assets.util.messages import listed
from corpus_assets.util.streams import Stream

Record = Mapping[str, Any]
Flatten = Callable[[Record], Record]  # gives a record of a known nested layout flat fields
NOT_UTF8 = Refusal("bad_encoding", "it is not UTF-8; `encoding` can name another")
_MISSHAPEN = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


class Block(NamedTuple):
    """A block has a value in each field for every record, also for one that is refused."""

    size: int
    fields: dict[str, pa.Array]  # of strings
    refusals: dict[int, Refusal]  # by the record's place
    raw: Callable[[int], bytes]
    doubts: dict[str, tuple[int, str]]
    has_header: bool  # If not, a field is only missing because none of these records has it.

    def rejects(self) -> list[RejectedRecord]:
        """Make a reject of each refusal."""
        refused = sorted(self.refusals.items())
        return [RejectedRecord.of(row + 1, *why, self.raw(row)) for row, why in refused]


Load = Callable[[], Block]


def reader_blocks(
    options: RecordsOptions, stream: Stream, reader: Any, flatten: Flatten
) -> Iterator[Load]:
    """Run a user's reader on a file."""
    for block in yielded_blocks(str(options.reader), options, reader, stream):
        yield partial(_of_objects if isinstance(block, list) else _of_table, block, flatten)


def parquet_blocks(stream: Stream, flatten: Flatten) -> Iterator[Load]:
    return (
        partial(_of_table, as_table(batch), flatten)
        for _, batch in parquet_batches(stream, lambda schema: None)
    )


def json_records(options: RecordsOptions, stream: Stream) -> Iterator[Records]:
    """Cut a decoded stream of JSON into blocks of records."""
    head = b"" if stream.follows_boundary else stream.peek(HEAD_BYTES)
    field = options.field or ("games" if STARTS_GAMES_LIST.match(head) else None)
    return cut_records(stream, record_finder(head, field), options.max_record_bytes)


def csv_blocks(options: RecordsOptions, stream: Stream, *wanted: str) -> Iterator[Load]:
    """Cut a table into blocks of rows. It has to have one of the wanted columns."""
    stream = decoded(stream, None, options.encoding_errors)  # Any `encoding` has been applied.
    layouts = [layout_of(options, stream.peek(HEAD_BYTES), [name]) for name in wanted]
    if (layout := next((own for own in layouts if named(own.names, *wanted)), None)) is None:
        raise DataError(
            f"it is neither JSON nor Parquet, and as CSV it has no column {' or '.join(wanted)}. "
            f"Its first row has {listed(layouts[0].names):.200}."
        )
    for rows in row_blocks(options, stream, layout):
        yield partial(_of_rows, layout, rows)


def of_json(records: Records, flatten: Flatten) -> Block:
    """Read a block of JSON objects."""

    def loaded(row: int) -> Record | Reject:
        try:
            record = json.loads(records.raw(row).decode(), strict=False)
        except UnicodeDecodeError:
            return Reject(*NOT_UTF8)
        except (ValueError, RecursionError) as error:
            return Reject("bad_json", f"it is not JSON: {error}")
        return record if isinstance(record, dict) else Reject("bad_json", "it is no object")

    objects = [*map(loaded, range(len(records.spans)))]
    return _of_objects(objects, flatten)._replace(raw=records.raw)


def _of_objects(records: Sequence[Record | Reject], flatten: Flatten) -> Block:
    refusals, fields = {}, dict[str, list[bytes | None]]()
    for row, record in enumerate(records):
        if isinstance(record, Reject):
            refusals[row] = Refusal(str(record.reason), str(record.detail))
            continue
        try:
            texts = {str(name): _text_of(value) for name, value in flatten(record).items()}
        except _MISSHAPEN as error:
            detail = f"one of its fields is not as its layout has it: {error!r:.200}"
            refusals[row], texts = Refusal("bad_record", detail), {}
        for name, text in texts.items():
            if name not in fields:
                fields[name] = [None] * len(records)
            fields[name][row] = None if text is None else _utf8(text)

    def raw(row: int) -> bytes:
        shown = own.raw or b"" if isinstance(own := records[row], Reject) else repr(own)
        return shown if isinstance(shown, bytes) else _utf8(str(shown))

    columns = {_utf8(n).decode(): pa.array(texts, pa.string()) for n, texts in fields.items()}
    return Block(len(records), columns, refusals, raw, {}, has_header=False)


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")  # JSON can spell half a surrogate pair.


def _text_of(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return " ".join(value)
    is_json = isinstance(value, bool | list | dict)
    return json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)


def _of_table(rows: pa.Table, flatten: Flatten) -> Block:
    def raw(row: int) -> bytes:
        cells = ((name, own[row : row + 1].view(pa.binary())[0]) for name, own in fields.items())
        return b", ".join(b"%b=%b" % (name.encode(), cell.as_py() or b"") for name, cell in cells)

    try:
        fields = {name: _as_text(rows[name].combine_chunks()) for name in rows.column_names}
    except pa.ArrowException:  # It has nested values, or bytes that are no text.
        try:
            return _of_objects(rows.to_pylist(), flatten)
        except (ValueError, OverflowError) as error:
            raise DataError(f"one of its values cannot be read: {error}") from None
    return Block(len(rows), fields, _without_broken_text(fields), raw, {}, has_header=True)


def _as_text(values: pa.Array) -> pa.Array:
    kind = values.type
    if is_ragged(kind) and pa.types.is_string(kind.value_type):
        return pc.binary_join(values.cast(pa.list_(pa.string())), " ")
    if pa.types.is_nested(kind):
        raise pa.ArrowNotImplementedError(f"{kind} is no text")
    if pa.types.is_floating(kind):
        values = pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_time(kind):
        values = values.cast(pa.time32("s"), safe=False)
    if (
        pa.types.is_timestamp(kind)
        and pc.all(pc.equal(pc.floor_temporal(values, 1, "day"), values)).as_py()
    ):
        values = values.cast(pa.date32())  # pandas stores a date as its midnight.
    texts = values.cast(pa.string())
    return pc.replace_substring(texts, "-", ".") if pa.types.is_date(values.type) else texts


def _without_broken_text(fields: dict[str, pa.Array]) -> dict[int, Refusal]:
    """Refuse the records that are not UTF-8, which Parquet promises but writers need not check."""
    refusals = dict[int, Refusal]()
    for name, values in fields.items():
        try:
            values.validate(full=True)
        except pa.ArrowInvalid:
            given = values.view(pa.binary()).to_pylist()
            texts = [own and own.decode(errors="replace").encode() for own in given]
            broken = (row for row, own in enumerate(given) if own != texts[row])
            refusals |= dict.fromkeys(broken, Refusal("bad_encoding", f"{name} is not UTF-8"))
            fields[name] = pa.array(texts, pa.string())
    return refusals


def _of_rows(layout: Layout, given: RowBlock) -> Block:
    (rows, faults, doubts), width = given, len(layout.names)
    refusals = {place: Refusal("bad_csv", fault) for place, fault in faults.items()}
    cells = [[""] * width if place in refusals else row.cells for place, row in enumerate(rows)]
    fields = {
        name: pa.array([own[column] for own in cells], pa.string())
        for column, name in enumerate(layout.names)
    }
    return Block(
        len(rows), fields, refusals, lambda row: rows[row].raw.encode(), doubts, has_header=True
    )
