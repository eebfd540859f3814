"""The ways in which a table is made, and what its functions are given and give back."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from corpus_assets.spec.batches import Combined, Database, Derived, Parsed
from corpus_assets.util.arrays import Array
from corpus_assets.util.streams import Stream

HtmlPolicy = Literal["never", "by name", "always"]


class SideFile(NamedTuple):
    """Something small that corpus.toml names. Its content is part of a table's recipe."""

    name: str
    kind: Literal["file", "tokenizer", "function"] = "file"


@dataclass(frozen=True)
class Preparation:
    """What a transform needs made once. It raises ConfigError if that cannot be."""

    supplied: tuple[SideFile, ...]
    prepare: Callable[[Mapping[str, Any]], Any]  # from their bytes or functions, by name


class Unique(NamedTuple):
    """Asks for a warning where an id occurs twice."""

    noun: str
    id_column: str
    time_column: str  # one that equal ids agree on


class Boundaries(NamedTuple):
    """Where a file can be cut, so that its pieces hold the same records."""

    pattern: re.Pattern[bytes]  # ends at one
    holds_before: Callable[[bytes], bool] = lambda following: True
    obstacle: Callable[[bytes], str | None] = lambda head: None  # why this file cannot be


@dataclass(frozen=True)
class FromFiles:
    """A table with one row per record of the source's files."""

    # Cuts one file into blocks, each as a call that parses it. Any thread may make the calls.
    read: Callable[[Stream], Iterator[Callable[[], Parsed]]]
    boundaries: Boundaries
    id_column: str
    rows_per_part: int
    bytes_per_part: int  # in memory; a part also ends with the block that takes it past this
    # Reasons that refuse a well-formed record, and so do not count toward `max_reject_rate`.
    harmless_rejects: frozenset[str] = frozenset()
    takes_html: HtmlPolicy = "never"  # mostly, a page is what a failed download leaves
    where: str | None = None  # a condition on its own rows
    groups_per_part: int = 8
    unique: Unique | None = None


@dataclass(frozen=True)
class Lookup:
    """Some columns of a `FromAll` table. Changes to its other columns make nothing stale."""

    table: str
    columns: tuple[str, ...]
    prepare: Callable[..., object]  # from those; the transform gets None if they are empty


@dataclass(frozen=True)
class Replay:
    """How a loader makes a `FromTable` table that is not stored, from its upstream."""

    length_column: str  # how many records each upstream row gives
    kept: Callable[[pa.RecordBatch], Array | None]  # a flag per record, unless all are
    choosing_reads: tuple[str, ...]  # the upstream columns that those two need
    columns: Callable[[pa.RecordBatch, Sequence[str]], dict[str, pa.Array]]  # of all records
    reads: Callable[[Sequence[str]], Sequence[str]]  # the upstream columns that those need


@dataclass(frozen=True)
class FromTable:
    """A table made from the same partition of another table, part by part."""

    upstream: str
    reads: tuple[str, ...]
    # Of a batch of upstream rows; then of the setup, the lookup and the `Place`, if it has them.
    transform: Callable[..., Derived]
    # How many records a batch holds, found without the transform so that the count check can fail.
    count_records: Callable[[pa.RecordBatch], int]
    upstream_rows_per_group: int
    spans_row_groups: bool = False  # whether a batch may be larger than the upstream's groups
    lookup: Lookup | None = None
    where: str | None = None  # a condition on the upstream's rows
    replay: Replay | None = None
    setup: Preparation | None = None
    takes_place: bool = False
    marks: str | None = None  # a table whose rows each name one of the upstream's


@dataclass(frozen=True)
class Packed:
    """Sequences of tokens, which run on through all parts of a partition's split."""

    upstream: str
    text_column: str
    setup: Preparation  # gives an `Encoder`
    seq_length: int


@dataclass(frozen=True)
class FromAll:
    """An unpartitioned table, made from all partitions of another."""

    upstream: str
    reads: tuple[str, ...] | None  # None for all columns, and the source's name as `source`
    summarise: Callable[[pa.RecordBatch], pa.Table]
    summary_schema: pa.Schema
    combine: Callable[[Database, Mapping[str, bytes]], Combined]  # is given `files` too
    is_train_only: bool = True
    files: tuple[str, ...] = ()  # small inputs that corpus.toml names
    sources: tuple[str, ...] = ()  # whose upstream it reads, if not its own source's


@dataclass(frozen=True)
class Grouped:
    """An unpartitioned table of marks: the duplicates among all partitions' signatures."""

    upstream: str
    signature_length: int
    bucket_keys: Callable[[pa.RecordBatch], Mapping[str, Array]]  # candidates share one of these
    # Sets each document's survivor, from signatures and from pairs of places in those.
    choose_survivors: Callable[[Array, Array, Array, Array], None]
    is_train_only: bool = False


Origin = FromFiles | FromTable | Packed | FromAll | Grouped
