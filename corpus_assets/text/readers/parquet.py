"""Read a Parquet file, or some of its row groups, in batches of a bounded size."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.delimited.layout import place_among
from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Parsed
from corpus_assets.text.options import FieldOptions
from corpus_assets.text.readers.fields import OWN_FIELDS, Block, required_place
from corpus_assets.util.arrow_types import conformed, is_bytes, mapped_type, storable
from corpus_assets.util.decoding import as_utf8
from corpus_assets.util.streams import Stream

_BLOCK_BYTES, _MOST_BLOCK_ROWS, _FIRST_ROWS = 8 << 20, 1 << 16, 64
_UNREADABLE = (OSError, pa.ArrowException, UnicodeError)


class _Layout(NamedTuple):
    schema: pa.Schema  # as it is stored
    texts: list[str]
    own: dict[str, str]  # the file's names for `url` and `timestamp`


def parquet_columns(start: bytes, file: BinaryIO | None) -> list[str]:
    """List a file's columns, or none if its end is not at hand."""
    with suppress(*_UNREADABLE):
        return list(pq.read_schema(file or pa.BufferReader(start)).names)
    return []


def read_parquet(options: FieldOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Yield a call for each batch of the stream's shard. Shards get whole row groups."""
    assert stream.file
    stream.file.seek(0)
    if not (head := stream.file.read(4)):
        return
    try:
        file = pq.ParquetFile(
            stream.file, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
        )
        layout, (shard, shards) = _layout(options, file.schema_arrow), stream.shard
        count = file.num_row_groups
        if groups := [group for group in range(count) if group * shards // count == shard]:
            for batch in file.iter_batches(_batch_rows(file, groups), groups, use_threads=False):
                yield partial(_parse, options, layout, batch)
    except _UNREADABLE as error:
        problem = "it is cut off or damaged" if head == b"PAR1" else "it is no Parquet file"
        raise DataError(f"{problem} ({str(error).strip().rstrip('.')}).") from None


def _batch_rows(file: pq.ParquetFile, groups: list[int]) -> int:
    """Go by the widest rows. A dictionary hides their width, so the first few are read too."""
    first = next(file.iter_batches(_FIRST_ROWS, groups, use_threads=False), None)
    sizes = [(g.total_byte_size, g.num_rows) for g in map(file.metadata.row_group, groups)]
    sizes += [(first.nbytes, len(first))] if first else []
    widest = max((size / rows for size, rows in sizes if rows > 1), default=1)
    return int(np.clip(_BLOCK_BYTES / max(widest, 1), 1, _MOST_BLOCK_ROWS))


def _layout(options: FieldOptions, given: pa.Schema) -> _Layout:
    schema = storable(
        pa.schema(
            pa.field(field.name, mapped_type(field.type, _narrow)) for field in storable(given)
        )
    )
    names = schema.names
    texts = [names[required_place(names, name, "text_field")] for name in options.text_fields]
    for kind in (schema.field(name).type for name in texts if len(texts) == 1):
        if kind not in (pa.string(), pa.binary(), pa.null()):
            raise DataError(f"its column {texts[0]!r} holds {kind}, and `text_field` needs text.")
    places = {own: place_among(names, own) for own in OWN_FIELDS if texts}
    found = {own: schema.field(place) for own, place in places.items() if place is not None}
    flat = {own: f.name for own, f in found.items() if not pa.types.is_nested(f.type)}
    return _Layout(schema, texts, flat)


def _narrow(kind: pa.DataType) -> pa.DataType:
    """Give a type one width of offsets, since the files of one source may differ in that."""
    if pa.types.is_large_list(kind):
        return pa.list_(kind.value_field)
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(kind, kind)


def _parse(options: FieldOptions, layout: _Layout, batch: pa.RecordBatch) -> Parsed:
    rows = conformed(pa.table(batch), layout.schema)
    block = Block(np.arange(1, len(rows) + 1), partial(_as_bytes, rows))
    as_text = {*layout.texts, *layout.own.values()}
    columns = {
        name: _checked(options, block, name, rows[name].chunk(0), name in as_text)
        for name in rows.column_names
    }
    if options.gives_records:
        return block.parsed(len(rows), block.records(columns))
    fields = {name: _as_text(name, columns[name]) for name in layout.texts}
    own = {ours: _as_text(name, columns[name]) for ours, name in layout.own.items()}
    others = {name: values for name, values in columns.items() if name not in as_text}
    texts = block.text(fields, options.max_record_bytes)
    return block.parsed(len(rows), block.documents(texts, own, others))


def _checked(
    options: FieldOptions, block: Block, name: str, values: pa.Array, is_text: bool
) -> pa.Array:
    """Make sure that strings are UTF-8, which Parquet promises and no writer has to check."""
    if not (is_text and is_bytes(values.type)):
        try:
            values.validate(full=True)
            return values
        except pa.ArrowInvalid as error:
            if values.type != pa.string():
                raise DataError(f"its column {name!r} is damaged: {error}") from None
    encoding, texts = options.encoding or "utf-8", list[str | None]()
    for row, raw in enumerate(values.view(pa.binary()).to_pylist()):
        try:
            text = raw if raw is None else raw.decode(encoding, options.encoding_errors)
            texts.append(text and as_utf8(text).decode())
        except UnicodeError:
            texts.append("")
            block.reject(
                row, "bad_encoding", f"{name} is not {encoding}; `encoding` can name another"
            )
    return pa.array(texts, pa.string())


def _as_text(name: str, values: pa.Array) -> pa.Array:
    try:
        if pa.types.is_list(values.type):
            return pc.binary_join(values.cast(pa.list_(pa.string())), "\n")
        return values.cast(pa.string())
    except pa.ArrowException:
        raise DataError(f"its column {name!r} holds {values.type}, which is no text.") from None


def _as_bytes(rows: pa.Table, row: int) -> bytes:
    """Show a rejected row's flat values."""

    def shown(values: pa.ChunkedArray) -> bytes:
        own = values.chunk(0).slice(row, 1)
        own = own if is_bytes(own.type) else own.cast(pa.string())
        return bytes(own.view(pa.binary())[0].as_py() or b"")

    flat = (f.name for f in rows.schema if pa.types.is_primitive(f.type) or f.type in _STRINGS)
    return b", ".join(name.encode() + b"=" + shown(rows[name]) for name in flat)


_STRINGS = (pa.string(), pa.binary())
