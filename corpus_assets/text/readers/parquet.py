"""Read a Parquet file, or some of its row groups, in batches of a bounded size."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Parsed
from corpus_assets.text.options import FieldOptions
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.text.readers.fields import Block
from corpus_assets.text.readers.folder_columns import folder_columns
from corpus_assets.text.readers.nested import Place, own_places, place_of, values_under
from corpus_assets.util.arrays import as_table
from corpus_assets.util.arrow_types import conformed, is_bytes, mapped_type, storable
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.streams import Stream

Layout = TypeVar("Layout")
_BLOCK_BYTES, _MOST_BLOCK_ROWS, _FIRST_ROWS = 8 << 20, 1 << 16, 64
_UNREADABLE = (OSError, pa.ArrowException, UnicodeError)


class _Layout(NamedTuple):
    schema: pa.Schema  # the schema that the rows are stored with
    labels: dict[str, str | None]  # the columns that the file's folders give
    texts: dict[str, Place]
    own: dict[str, Place]  # of `url` and `timestamp`


def parquet_columns(start: bytes, file: BinaryIO | None) -> dict[str, bool]:
    """Tell of each column whether it can be the text. Without a footer, there are no columns."""
    with suppress(*_UNREADABLE):
        schema = storable(pq.read_schema(file or pa.BufferReader(start)))
        return {field.name: _narrow(field.type) in _STRINGS for field in schema}
    return {}


def read_parquet(options: FieldOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Yield a call for each batch of the stream's shard. Shards get whole row groups."""

    def lay_out(schema: pa.Schema) -> _Layout:
        return _layout(options, schema, folder_columns(stream.name, schema.names))

    return (partial(_parse, options, *read) for read in parquet_batches(stream, lay_out))


def parquet_batches(
    stream: Stream, lay_out: Callable[[pa.Schema], Layout]
) -> Iterator[tuple[Layout, pa.RecordBatch]]:
    """Yield the batches of the stream's shard, each with what `lay_out` made of the schema."""
    assert stream.file
    stream.file.seek(0)
    if not (head := stream.file.read(4)):
        return
    try:
        file = pq.ParquetFile(
            stream.file,
            buffer_size=1 << 18,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # Nanoseconds reach only from 1677 to 2262.
        )
        layout, (shard, shards) = lay_out(file.schema_arrow), stream.shard
        count = file.num_row_groups
        if groups := [group for group in range(count) if group * shards // count == shard]:
            for batch in file.iter_batches(_batch_rows(file, groups), groups, use_threads=False):
                yield layout, batch
    except _UNREADABLE as error:
        problem = "it is cut off or damaged" if is_parquet(head) else "it is no Parquet file"
        raise DataError(f"{problem} ({str(error).strip().rstrip('.')}).") from None


def _batch_rows(file: pq.ParquetFile, groups: list[int]) -> int:
    """Size batches by the widest rows. Dictionaries hide the width, so a few rows are read too."""
    first = next(file.iter_batches(_FIRST_ROWS, groups, use_threads=False), None)
    sizes = [(g.total_byte_size, g.num_rows) for g in map(file.metadata.row_group, groups)]
    sizes += [(first.nbytes, len(first))] if first else []
    widest = max((size / rows for size, rows in sizes if rows > 1), default=1)
    return int(np.clip(_BLOCK_BYTES / max(widest, 1), 1, _MOST_BLOCK_ROWS))


def _layout(options: FieldOptions, given: pa.Schema, labels: dict[str, str | None]) -> _Layout:
    given = pa.schema([*given, *((key, pa.string()) for key in labels)])
    schema = storable(
        pa.schema(
            pa.field(field.name, mapped_type(field.type, _narrow)) for field in storable(given)
        )
    )
    texts = {name: place_of(schema.names, name, "text_field") for name in options.text_fields}

    def type_of(place: Place) -> pa.DataType:
        return values_under(pa.nulls(0, schema.field(place.column).type), place.keys).type

    for name, place in texts.items():
        if len(texts) == 1 and (kind := type_of(place)) not in (*_STRINGS, pa.null()):
            raise DataError(f"its column {name!r} holds {kind}, and `text_field` needs text.")
    own = own_places(options, schema.names).items()
    flat = {
        n: p for n, p in own if options.own_fields[n] != n or not pa.types.is_nested(type_of(p))
    }
    return _Layout(schema, labels, texts, flat)


def _narrow(kind: pa.DataType) -> pa.DataType:
    """Give a type 32-bit offsets, since the files of one source may differ in their width."""
    if pa.types.is_large_list(kind):
        return pa.list_(kind.value_field)
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(kind, kind)


def _parse(options: FieldOptions, layout: _Layout, batch: pa.RecordBatch) -> Parsed:
    for key, value in layout.labels.items():
        batch = batch.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
    rows = conformed(as_table(batch), layout.schema)
    block = Block(np.arange(1, len(rows) + 1), partial(_as_bytes, rows))
    as_text = {p.column for p in (*layout.texts.values(), *layout.own.values()) if not p.keys}
    columns = {
        name: _checked(options, block, name, rows[name].chunk(0), name in as_text)
        for name in rows.column_names
    }
    if options.gives_records:
        return block.parsed(len(rows), block.records(columns))
    fields, own = (
        {
            name: _as_text(p.column, values_under(columns[p.column], p.keys))
            for name, p in some.items()
        }
        for some in (layout.texts, layout.own)
    )
    others = {name: values for name, values in columns.items() if name not in as_text}
    texts = block.text(fields, options.max_record_bytes)
    return block.parsed(len(rows), block.documents(texts, own, others))


def _checked(
    options: FieldOptions, block: Block, name: str, values: pa.Array, is_text: bool
) -> pa.Array:
    """Make sure that strings are UTF-8, which Parquet promises but writers need not check."""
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
            texts.append(
                raw if raw is None else decode_file(raw, encoding, options.encoding_errors)
            )
        except ValueError:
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
