"""Define what a table's functions are given, and what they give back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import booleans, numbers_of

RAW_EXCERPT_LENGTH, _END_LENGTH = 2000, 600
REASON = "reason"  # the column that says why a removal's row went
DUPLICATE_OF = "duplicate_of"  # the column with the key of the row that stayed in its place
UPSTREAM_ROW = "upstream_row"  # the column by which a removal names its row
# By this column, a row that is made of several lists their numbers in the same partition of its
# table's first dependency. They count from 0 through all of `row_parts`, across splits.
UPSTREAM_ROWS = "upstream_rows"
INPUT_IDS = "input_ids"  # the column of a table of sequences that holds their tokens


class RejectedRecord(NamedTuple):
    """A rejected record has its number, a short reason, a detail and an excerpt of its text."""

    record: int
    reason: str
    detail: str
    raw: str

    @classmethod
    def of(cls, record: int, reason: str, detail: str, raw: bytes) -> "RejectedRecord":
        """Make one from the record's bytes. A byte that is not UTF-8 is escaped."""
        most = 4 * RAW_EXCERPT_LENGTH
        ends = raw[:most] + raw[most:][-most:]
        text = ends.decode(errors="backslashreplace")
        # The end stays, since `corpus forget` needs a URL that follows a long text.
        if len(text) > RAW_EXCERPT_LENGTH:
            text = f"{text[: RAW_EXCERPT_LENGTH - _END_LENGTH - 1]}…{text[-_END_LENGTH:]}"
        return cls(record, reason, detail, text)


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


def without_removed(rows: pa.RecordBatch, context: BatchContext) -> Derived:
    """Leave out the rows that the batch's removals name, and count them as filtered."""
    if not len(context.removals):
        return Derived(pa.table(rows))
    is_kept = np.ones(len(rows), np.bool_)
    is_kept[numbers_of(context.removals[UPSTREAM_ROW].combine_chunks()) - context.first_row] = False
    return Derived(pa.table(rows.filter(booleans(is_kept))), len(context.removals))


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
