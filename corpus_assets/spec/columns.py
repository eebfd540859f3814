"""This module declares columns, and those that say where a row came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pyarrow as pa

from corpus_assets.spec.batches import RAW_EXCERPT_LENGTH

WIDTH = b"width"  # in a field's metadata
BOARD = pa.binary(64)  # as a list of int8, it is written and read seven times slower
Encoding = Literal["PLAIN", "DICTIONARY", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    description: str
    encoding: Encoding = "PLAIN"  # in Parquet; chosen by measuring size and time
    indexed: bool = False  # whether row groups record its least and greatest value
    required: bool = False  # never null, which Parquet writes faster
    narrower: tuple[pa.DataType, ...] = ()  # types that it may be stored in instead
    width: int | None = None  # to which a loader pads its lists


required = partial(Column, required=True)


def list_of(entry: pa.DataType, nullable: bool = False) -> pa.DataType:
    """Named as Parquet names it, so that the type is the same when read back."""
    return pa.list_(pa.field("element", entry, nullable))


PROVENANCE = (
    Column("file", pa.string(), "The input file, or `archive/member`.", "DICTIONARY", indexed=True),
    Column(
        "record",
        pa.int64(),
        "The record's number in its file, from 1, rejects counted.",
        "DELTA_BINARY_PACKED",
        indexed=True,
    ),
)
ROW_KEY = pa.struct(
    [
        *((name, pa.string()) for name in ("source", "split", "month", "shard", "file")),
        ("record", pa.int64()),
    ]
)
PARTITION_COLUMNS = tuple(
    Column(name, pa.string(), description, "DICTIONARY", indexed=True, required=True)
    for name, description in [
        ("split", "`train`, a split that `path` names, or a `holdout` split."),
        ("month", "The partition's month, as `2023-01`, if the source has months."),
        ("shard", "The partition's shard, if the source has shards."),
    ]
)
_REJECT_COLUMNS = (
    *PROVENANCE,
    Column("reason", pa.string(), "Why the record was refused, as a short code.", "DICTIONARY"),
    Column("detail", pa.string(), "What is wrong, and where."),
    Column("raw", pa.string(), f"The record's first {RAW_EXCERPT_LENGTH:,} characters."),
)


def partition_columns(dimensions: Iterable[str]) -> tuple[Column, ...]:
    names = {"split", *dimensions}
    return tuple(column for column in PARTITION_COLUMNS if column.name in names)


def reject_columns(dimensions: Iterable[str]) -> tuple[Column, ...]:
    return (*_REJECT_COLUMNS, *partition_columns(dimensions))


def schema_of(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema(
        pa.field(c.name, c.type, not c.required, {WIDTH: str(c.width)} if c.width else None)
        for c in columns
    )
