"""Declare `documents`, and the stages that a source can have after it."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from corpus_assets.spec.columns import Column, required
from corpus_assets.spec.display import Display, Doubling
from corpus_assets.spec.methods import BuildMethod
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.text.cleaning.tables import clean_tables
from corpus_assets.text.dedup.tables import dedup_tables
from corpus_assets.text.options import DocumentOptions
from corpus_assets.text.tokens.tables import tokens_table
from corpus_assets.text.words.tables import word_tables

REPLAYABLE = ("clean_documents", "unique_documents")  # `unstored` may name these in any source.
TEXT_COLUMN = required("text", pa.string(), "The text.")


def documents_table(method: BuildMethod, text: Column = TEXT_COLUMN, **fields: Any) -> Table:
    """Declare `documents`, with any other fields of a table."""
    lengths = Doubling("lengths", "Document lengths, in bytes", text.name)
    return Table(
        name="documents",
        display=Display((lengths,) if text.type == pa.string() else ()),
        storage=Storage(size_ratio=1.15),
        description="One row per document: a line, a paragraph, a file, a record or a page.",
        version=1,
        method=method,
        columns=(
            required("doc_id", pa.int64(), "A hash of the text."),
            text,
            Column("url", pa.string(), "The record's `url`."),
            Column("timestamp", pa.string(), "The record's `timestamp`, as it was given."),
            Column("meta", pa.string(), "Its fields that have no column, as JSON; null if none."),
        ),
        **fields,
    )


def stages_after(
    options: DocumentOptions, documents: Table, completed: Callable[[Table], Table]
) -> Iterator[Table]:
    """Declare the stages that are switched on. Each reads the last table of the stage before.

    `completed` gives a table the columns that only the lake knows, when a later table needs them.
    """
    if options.clean:
        for table in clean_tables(options.clean, options.language, documents, completed):
            yield table
        documents = table
    if options.dedup:
        yield from (tables := dedup_tables(options.dedup, completed(documents)))
        documents = tables[-1]
    if options.tokens:
        yield tokens_table(options.tokens, documents)
    if options.words:
        yield from word_tables(options.words, documents)


def with_stages(options: DocumentOptions, documents: Table) -> tuple[Table, ...]:
    """Declare `documents` and its stages, before any is built."""
    return documents, *stages_after(options, documents, lambda table: table)
