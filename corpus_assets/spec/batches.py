"""This module defines what a table's functions are given, and what they give back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import Array
from corpus_assets.util.streams import decode_loosely

RAW_EXCERPT_LENGTH = 2000
UPSTREAM_ROW = "upstream_row"  # the column by which a removal names its row


class RejectedRecord(NamedTuple):
    record: int
    reason: str
    detail: str
    raw: str

    @classmethod
    def of(cls, record: int, reason: str, detail: str, raw: bytes) -> "RejectedRecord":
        return cls(record, reason, detail, decode_loosely(raw)[:RAW_EXCERPT_LENGTH])


class Parsed(NamedTuple):
    """One block of a file. `record`, in rows and rejects, counts from 1 within the block."""

    records: int
    rows: pa.Table
    rejects: Sequence[RejectedRecord] = ()
    counters: Mapping[str, int] = {}
    doubts: Mapping[str, tuple[int, str]] = {}  # by topic: the first such record, and a warning


class Derived(NamedTuple):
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
    dtype: np.dtype

    def encode(self, texts: pa.Array) -> tuple[Array, Array]:
        """Their tokens end to end, and how many each has."""


class Combined(NamedTuple):
    records: int
    rows: Iterable[pa.Table]  # a row group each
    filtered: int
    warnings: Sequence[str]


class Database(Protocol):
    """DuckDB, with the view `summaries`, which may be larger than memory."""

    def query(self, sql: str, **tables: pa.Table) -> pa.Table: ...
    def stream(self, sql: str) -> Iterator[pa.Table]: ...
