"""Define how a column is declared, and the columns that say where a row came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import pyarrow as pa

from corpus_assets.spec.batches import RAW_EXCERPT_LENGTH
from corpus_assets.util.arrays import REPEATED

WIDTH = b"width"  # in a field's metadata
# Not BYTE_STREAM_SPLIT, which DuckDB 1 and Spark cannot read for integers.
Encoding = Literal["PLAIN", "DICTIONARY", "DELTA_BINARY_PACKED"]


@dataclass(frozen=True)
class Column:
    """A column has a name, a type and a meaning, and says how it is stored."""

    name: str
    type: pa.DataType
    description: str
    encoding: Encoding = "PLAIN"  # in Parquet; chosen by measuring size and time
    indexed: bool = False  # whether row groups record its least and greatest value
    required: bool = False  # never null, which Parquet writes faster
    narrower: tuple[pa.DataType, ...] = ()  # types that it may be stored in instead
    width: int | None = None  # to which a loader pads its lists
    is_label: bool = False  # whether it has one value throughout a part, which its manifest gives
    # If so, loaders and exports give it only when asked to, and a saved state does not pin it.
    is_on_request: bool = False

    @property
    def is_repeated(self) -> bool:
        """Tell whether it is a dictionary in memory, since a path can be longer than its row."""
        return self.is_label or self == PROVENANCE[0]


required = partial(Column, required=True)


def list_of(entry: pa.DataType, nullable: bool = False) -> pa.DataType:
    """Make a list type named as Parquet names it, so that it is the same when read back."""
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
PARTITION_COLUMNS = tuple(
    Column(name, pa.string(), description, "DICTIONARY", indexed=True, required=True, is_label=True)
    for name, description in [
        ("split", "`train`, a split that `path` names, or a `holdout` split."),
        ("month", "The partition's month, as `2023-01`, if the source has months."),
        ("shard", "The partition's shard, if the source has shards."),
    ]
)
LABELS = tuple(column.name for column in PARTITION_COLUMNS)
_REJECT_COLUMNS = (
    *PROVENANCE,
    Column("reason", pa.string(), "Why the record was refused, as a short code.", "DICTIONARY"),
    Column("detail", pa.string(), "What is wrong, and where."),
    Column("raw", pa.string(), f"The record, or {RAW_EXCERPT_LENGTH:,} characters of its ends."),
)


def partition_columns(dimensions: Iterable[str]) -> tuple[Column, ...]:
    """Return the column `split`, and `month` and `shard` if they are among the dimensions."""
    names = {"split", *dimensions}
    return tuple(column for column in PARTITION_COLUMNS if column.name in names)


def reject_columns(dimensions: Iterable[str]) -> tuple[Column, ...]:
    """Return the columns of `rejects` for a source with these dimensions."""
    return (*_REJECT_COLUMNS, *partition_columns(dimensions))


def schema_of(columns: Iterable[Column]) -> pa.Schema:
    """Return the Arrow schema of some columns, with any `width` in a field's metadata."""
    return pa.schema(
        pa.field(c.name, c.type, not c.required, {WIDTH: str(c.width)} if c.width else None)
        for c in columns
    )


def columns_of(schema: pa.Schema, like: Sequence[Column] = ()) -> tuple[Column, ...]:
    """Describe the fields of a user's table, each like a known column of its name and type."""
    widths = {column.name: column.width for column in like}
    known = {
        (c.name, kind): c
        for c in like
        for kind in (c.type, *c.narrower, *[REPEATED] * c.is_repeated)
    }

    def column(field: pa.Field) -> Column:
        is_flat = not pa.types.is_nested(field.type)
        new = Column(field.name, field.type, "", "DICTIONARY" if is_flat else "PLAIN", is_flat)
        if pa.types.is_list(field.type) and pa.types.is_primitive(field.type.value_type):
            new = replace(new, width=widths.get(field.name))  # Changed sequences stay sequences.
        return replace(known.get((field.name, field.type), new), required=not field.nullable)

    return tuple(map(column, schema))


def without_clashes(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Add a trailing _ to each name that is taken, in any case, until it is free."""
    given, reserved, renamed = list(names), set(taken), list[str]()
    used = reserved | {name.lower() for name in given}
    for name in given:
        if name.lower() in reserved:
            while name.lower() in used:
                name += "_"
            used.add(name.lower())
        renamed.append(name)
    return renamed


# Users' columns of these names get a trailing _. Adding a name would rename stored columns.
RESERVED_NAMES = (
    *("doc_id", "meta", "file", "record", "split", "month", "shard"),
    *("reason", "duplicate_of", "upstream_row"),
)
