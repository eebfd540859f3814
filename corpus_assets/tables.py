"""How a table and a kind of source are declared.

Assets, schema checks, views, the UI's column docs and the reference page all come from these.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import pyarrow as pa

from corpus_assets.looks import Looks
from corpus_assets.options import ReadingOptions
from corpus_assets.origins import (
    RAW_EXCERPT_LENGTH,
    FromAll,
    FromFiles,
    FromTable,
    Grouped,
    Lookup,
    Origin,
    Packed,
    Replay,
    Setup,
)

RAW = "raw"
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


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    version: int  # raise it when the same input gives other rows: partitions then go stale
    columns: tuple[Column, ...]
    origin: Origin
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that shape its rows
    looks: Looks = field(default_factory=Looks)
    size_ratio: float = 1  # its usual bytes for each of its upstream's, or of a packed input's
    is_default: bool = True  # whether it is built when `tables` is not set
    is_switched_on: bool = False  # by a section of its own, whatever `tables` says

    @property
    def upstream(self) -> str:
        return RAW if isinstance(self.origin, FromFiles) else self.origin.upstream

    @property
    def lookup(self) -> Lookup | None:
        return self.origin.lookup if isinstance(self.origin, FromTable) else None

    @property
    def condition(self) -> tuple[str, str] | None:
        """The table that its `where` is about, and the `where`."""
        if not isinstance(self.origin, FromFiles | FromTable) or self.origin.where is None:
            return None
        return self.name if self.upstream == RAW else self.upstream, self.origin.where

    @property
    def replay(self) -> Replay | None:
        return self.origin.replay if isinstance(self.origin, FromTable) else None

    @property
    def setup(self) -> Setup | None:
        return self.origin.setup if isinstance(self.origin, FromTable | Packed) else None

    @property
    def marks(self) -> str | None:
        return self.origin.marks if isinstance(self.origin, FromTable) else None

    @property
    def other_sources(self) -> tuple[str, ...]:
        return self.origin.sources if isinstance(self.origin, FromAll) else ()

    @property
    def needs(self) -> tuple[str, ...]:
        """The tables of its own source that it reads."""
        others = filter(None, [self.lookup.table if self.lookup else None, self.marks])
        return () if self.other_sources else (self.upstream, *others)

    @property
    def is_partitioned(self) -> bool:
        return not isinstance(self.origin, FromAll | Grouped)

    def stored_columns(self, dimensions: Iterable[str]) -> tuple[Column, ...]:
        """Its own columns, then those that say where a row came from."""
        provenance = PROVENANCE if isinstance(self.origin, FromFiles) else ()
        return (
            *self.columns,
            *provenance,
            *partition_columns(dimensions if self.is_partitioned else ()),
        )


@dataclass(frozen=True)
class Kind:
    name: str
    suffixes: tuple[str, ...]  # of the files to take from a folder or an archive
    recognises: Callable[[bytes], bool]  # from the start of an unpacked file
    tables: Callable[[Any], tuple[Table, ...]]  # for a source's options; each after those it needs
    options: type[ReadingOptions] = ReadingOptions  # the keys that it adds to a source
    reads_anything: bool = False  # so that it is the last resort for a file of unknown kind
    macros: tuple[str, ...] = ()  # SQL, as it follows CREATE MACRO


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
