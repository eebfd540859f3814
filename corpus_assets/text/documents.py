"""What the tables of documents share: their columns, and leaving out the rows that are marked."""

from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext, Derived
from corpus_assets.spec.columns import PARTITION_COLUMNS, Column, required
from corpus_assets.spec.methods import FromTable
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, booleans, numbers_of

TEXT = 1  # the place of the text among the columns, since `features` can rename it
MARK = required(
    UPSTREAM_ROW,
    pa.int32(),
    "The document's row in its Parquet file of the stage before, from 0.",
    "DELTA_BINARY_PACKED",
)
ROWS_PER_GROUP = 1 << 17


def text_column_of(documents: Table) -> str:
    return documents.columns[TEXT].name


def document_columns(documents: Table) -> tuple[Column, ...]:
    return tuple(c for c in documents.stored_columns(()) if c not in PARTITION_COLUMNS)


def from_documents(documents: Table, **origin: Any) -> FromTable:
    names = tuple(column.name for column in document_columns(documents))
    return FromTable(
        documents.name,
        names,
        count_records=len,
        upstream_rows_per_group=ROWS_PER_GROUP,
        takes_place=True,
        **origin,
    )


def marked_rows(place: BatchContext) -> Array:
    return numbers_of(place.marks[UPSTREAM_ROW].combine_chunks()) - place.first_row


def unmarked(documents: pa.RecordBatch, place: BatchContext) -> Derived:
    if not len(place.marks):
        return Derived(pa.table(documents))
    is_kept = np.ones(len(documents), np.bool_)
    is_kept[marked_rows(place)] = False
    return Derived(pa.table(documents.filter(booleans(is_kept))), len(place.marks))
