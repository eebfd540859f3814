"""Define what a table's functions are given, and what they give back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import Array
from corpus_assets.util.decoding import decode_loosely

RAW_EXCERPT_LENGTH = 2000
UPSTREAM_ROW = "upstream_row"  # the column by which a removal names its row


class RejectedRecord(NamedTuple):
    """A rejected record has its number, a short reason, a detail and the start of its text."""

    record: int
    reason: str
    detail: str
    raw: str

    @classmethod
    def of(cls, record: int, reason: str, detail: str, raw: bytes) -> "RejectedRecord":
        """Make one from the record's bytes, which are decoded loosely and cut short."""
        end = 4 * RAW_EXCERPT_LENGTH
        while 0 < end < len(raw) and raw[end] & 0xC0 == 0x80:
            end -= 1  # a character that is cut would make it all look like Windows-1252
        return cls(record, reason, detail, decode_loosely(raw[:end])[:RAW_EXCERPT_LENGTH])


class Parsed(NamedTuple):
    """Hold one parsed block of a file. `record`, in rows and rejects, counts from 1 within it."""

    records: int
    rows: pa.Table
    rejects: Sequence[RejectedRecord] = ()
    counters: Mapping[str, int] = {}
    doubts: Mapping[str, tuple[int, str]] = {}  # by topic: the first such record, and a warning
    filtered: int = 0  # records that are sound, and give no row


class Derived(NamedTuple):
    """Hold the rows that a transform made of one batch, and what it counted."""

    rows: pa.Table
    filtered: int = 0  # records that were left out on purpose
    counters: Mapping[str, int] = {}


class BatchContext(NamedTuple):
    """Every transform gets this beside its batch of upstream rows."""

    first_row: int  # the batch's place in its Parquet file
    removals: pa.Table  # the rows of the `removals` table that name one of the batch's
    prepared: Any  # what the table's `prepare` made
    lookup: Any  # what its method's `lookup` made, or None if that table is empty


class Encoder(Protocol):
    """An encoder turns texts into tokens of one integer type."""

    dtype: np.dtype

    def encode(self, texts: pa.Array) -> tuple[Array, Array]:
        """Return the texts' tokens end to end, and how many each text has."""


class Combined(NamedTuple):
    """Hold the rows, counts and warnings that come of combining a table's summaries."""

    records: int
    rows: Iterable[pa.Table]  # a row group each
    filtered: int
    warnings: Sequence[str]


class Database(Protocol):
    """A database is DuckDB with the view `summaries`, which may be larger than memory."""

    @property
    def summaries(self) -> Iterable[pa.RecordBatch]:
        """Give the batches of that view as they were made, in the order of the partitions."""

    def add_up(self, *keys: str) -> None:
        """Turn that view into the table `totals`: the sums of its other columns for each key."""

    def query(self, sql: str, **tables: pa.Table) -> pa.Table: ...
    def stream(self, sql: str) -> Iterator[pa.Table]: ...
