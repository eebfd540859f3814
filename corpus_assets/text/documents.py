"""What the tables of documents share: their columns, and leaving out the rows that are marked."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext, Derived
from corpus_assets.spec.columns import PARTITION_COLUMNS, Column, required
from corpus_assets.spec.methods import Dependency, FromTable
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, booleans, numbers_of

TEXT = 1  # the place of the text among the columns, since `features` can rename it
UPSTREAM_ROW_COLUMN = required(
    UPSTREAM_ROW,
    pa.int32(),
    "The document's row in its Parquet file of the stage before, from 0.",
    "DELTA_BINARY_PACKED",
)
ROWS_PER_GROUP = 1 << 17


def text_column_of(documents: Table) -> str:
    return documents.columns[TEXT].name


def document_columns(documents: Table) -> tuple[Column, ...]:
    return tuple(c for c in documents.stored_columns if c not in PARTITION_COLUMNS)


def from_documents(
    documents: Table, transform: Callable[..., Derived], removals: str | None = None
) -> FromTable:
    """Declare a stage that reads whole documents, and perhaps a table of those to remove."""
    names = tuple(column.name for column in document_columns(documents))
    removing = (Dependency(removals, lists_removals=True),) if removals else ()
    return FromTable(
        (Dependency(documents.name), *removing), transform, ROWS_PER_GROUP, reads=names
    )


def removed_rows(context: BatchContext) -> Array:
    return numbers_of(context.removals[UPSTREAM_ROW].combine_chunks()) - context.first_row


def without_removed(documents: pa.RecordBatch, context: BatchContext) -> Derived:
    if not len(context.removals):
        return Derived(pa.table(documents))
    is_kept = np.ones(len(documents), np.bool_)
    is_kept[removed_rows(context)] = False
    return Derived(pa.table(documents.filter(booleans(is_kept))), len(context.removals))
