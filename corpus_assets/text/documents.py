"""Provide what the tables of documents share: their columns, their ids and their stages."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.spec.batches import UPSTREAM_ROW, Derived
from corpus_assets.spec.columns import PARTITION_COLUMNS, Column, required
from corpus_assets.spec.methods import Dependency, FromTable
from corpus_assets.spec.tables import ColumnOrigin, Table
from corpus_assets.util.arrays import as_arrow, string_buffers

TEXT = 1  # The text is found by its place, since `features` can rename it.
UPSTREAM_ROW_COLUMN = required(
    UPSTREAM_ROW,
    pa.int32(),
    "The document's row in its Parquet file of the stage before, from 0.",
    "DELTA_BINARY_PACKED",
)
ROWS_PER_GROUP = 1 << 17


def text_column_of(documents: Table) -> str:
    """Name the column that holds a table's text."""
    return documents.columns[TEXT].name


def document_columns(documents: Table) -> tuple[Column, ...]:
    """Return the columns that follow a document to the next stage: all but the labels."""
    return tuple(c for c in documents.stored_columns if c not in PARTITION_COLUMNS)


def with_columns_like(documents: Table, stage: Table, is_custom: bool = False) -> Table:
    """Mark a table of whole documents as having a user's columns, if its upstream has them."""
    is_custom = is_custom or documents.origin.is_custom
    return replace(stage, origin=ColumnOrigin(is_custom, documents.has_columns))


def from_documents(
    documents: Table, transform: Callable[..., Derived], removals: str | None = None, **more: Any
) -> FromTable:
    """Declare a stage that reads whole documents, and perhaps a table that lists removals."""
    names = tuple(column.name for column in document_columns(documents))
    removing = (Dependency(removals, lists_removals=True),) if removals else ()
    return FromTable(
        (Dependency(documents.name), *removing), transform, ROWS_PER_GROUP, reads=names, **more
    )


def spans_of(texts: pa.Array) -> Iterator[memoryview]:
    """Give the bytes of each text, without a copy."""
    offsets, data = string_buffers(texts)
    bounds = offsets.tolist()
    return map(data.data.__getitem__, map(slice, bounds, bounds[1:]))


def document_ids(texts: pa.ChunkedArray) -> pa.Array:
    """Compute `doc_id` as the readers' kernels do."""
    spans = (span for chunk in texts.chunks if len(chunk) for span in spans_of(chunk))
    hashes = map(xxhash.xxh64_intdigest, spans)
    return as_arrow(np.fromiter(hashes, np.uint64, len(texts)).view(np.int64))


def with_text_and_ids(rows: pa.Table) -> Derived:
    """Drop the rows of a branch that have no text, and compute each `doc_id` that is missing."""
    kept = rows.filter(rows["text"].is_valid()) if rows["text"].null_count else rows
    ids = kept["doc_id"].cast(pa.int64()) if "doc_id" in kept.column_names else None
    if ids is None or ids.null_count:
        computed = document_ids(kept["text"])
        kept = kept.select([name for name in kept.column_names if name != "doc_id"])
        kept = kept.append_column("doc_id", computed if ids is None else pc.coalesce(ids, computed))
    dropped = len(rows) - len(kept)
    return Derived(kept, dropped, {"rows_without_text": dropped} if dropped else {})


def documents_of(rows: list[dict[str, Any]]) -> pa.Table:
    """Make rows of `documents` from dicts, and compute each `doc_id`."""
    fields = [(name, pa.string()) for name in ("text", "url", "timestamp", "meta")]
    table = pa.Table.from_pylist(rows, pa.schema([*fields, ("record", pa.int64())]))
    return table.append_column("doc_id", document_ids(table["text"]))
