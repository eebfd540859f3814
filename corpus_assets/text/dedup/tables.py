"""Declare the tables of `[dedup]`. Their kernels load only when one is built."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.spec.batches import BatchContext, Combined, Database, Derived
from corpus_assets.spec.columns import PROVENANCE, ROW_KEY, Column, list_of, required, schema_of
from corpus_assets.spec.display import Categories, Display
from corpus_assets.spec.methods import Dependency, FromAll, FromTable, Grouped
from corpus_assets.spec.replay import SAME_COLUMNS
from corpus_assets.spec.tables import Table
from corpus_assets.text.documents import (
    ROWS_PER_GROUP,
    UPSTREAM_ROW_COLUMN,
    document_columns,
    from_documents,
    text_column_of,
    with_columns_like,
    without_removed,
)
from corpus_assets.text.options import DedupOptions
from corpus_assets.util.imports import deferred

_ngrams = deferred("text.dedup.overlaps:ngrams_of")
_benchmarks = deferred("text.dedup.overlaps:Benchmarks")
_signatures = deferred("text.dedup.signatures:signatures")
_choose_survivors = deferred("text.dedup.survivors:choose_survivors")
_bucket_keys = deferred("text.dedup.survivors:bucket_keys")

GROUPS = "duplicate_groups"
_BY_REASON = Display((Categories("reason", "Why documents were removed"),))
_DOCUMENT = required("document", ROW_KEY, "The document's key.", "DICTIONARY")
_VERDICT = (
    required(
        "duplicate_of", ROW_KEY, "The key of the row that stays, or of a benchmark's.", "DICTIONARY"
    ),
    required("reason", pa.string(), "`exact`, `near` or `contaminated`.", "DICTIONARY"),
    UPSTREAM_ROW_COLUMN,
)
_NGRAM_COLUMNS = (
    _DOCUMENT,
    required("ngrams", list_of(pa.int64()), "A hash of each run of `overlap_words` words."),
)
_NGRAM_SCHEMA = schema_of(_NGRAM_COLUMNS)
_OVERLAPS = Column(
    "overlaps", ROW_KEY, "With `against`: a benchmark document that it overlaps.", "DICTIONARY"
)


def _long_enough(size: int, database: Database, files: Mapping[str, bytes]) -> Combined:
    def kept(batch: pa.RecordBatch) -> pa.Table:
        return pa.table(batch).filter(pc.greater(pc.list_value_length(batch["ngrams"]), 0))

    records = sum(map(len, database.summaries))
    short = records - sum(len(kept(batch)) for batch in database.summaries)
    warning = (
        f"{short:,} of the {records:,} documents in `against` have under {size} words, and "
        "nothing is removed for them."
    )
    rows = filter(len, map(kept, database.summaries))
    return Combined(records, rows, short, [warning] if short else [])


def _duplicates(documents: pa.RecordBatch, context: BatchContext) -> Derived:
    rows = pa.table(documents)
    for column in _VERDICT:
        rows = rows.append_column(column.name, context.removals[column.name])
    reasons = Counter(f"duplicates/{reason}" for reason in rows["reason"].to_pylist())
    return Derived(rows, 0, reasons)


def _benchmark_table(options: DedupOptions) -> Table:
    return Table(
        name="benchmark_ngrams",
        description="One row per document of the sources in `against`, with its runs of words.",
        version=2,
        settings={"overlap_words": options.overlap_words},
        method=FromAll(
            tuple(Dependency("documents", name, "all") for name in sorted({*options.against})),
            summarise=lambda batch: _ngrams(options.overlap_words, batch).cast(_NGRAM_SCHEMA),
            summary_schema=_NGRAM_SCHEMA,
            combine=partial(_long_enough, options.overlap_words),
        ),
        columns=_NGRAM_COLUMNS,
    )


def _signature_table(options: DedupOptions, documents: Table, benchmarks: Table | None) -> Table:
    lookups = [Dependency(benchmarks.name, columns=("document", "ngrams"))] if benchmarks else []
    return Table(
        name="signatures",
        size_ratio=0.3,
        description="One row per document, with its MinHash signature.",
        version=2,
        settings=options.model_dump(include={"shingle_words", "bands", "band_size"}),
        method=FromTable(
            (Dependency(documents.name), *lookups),
            reads=(text_column_of(documents), "file", "record", "split"),
            transform=lambda batch, context: _signatures(options, batch, context.lookup),
            upstream_rows_per_group=ROWS_PER_GROUP,
            lookup=partial(_benchmarks, options.overlap_words) if benchmarks else None,
        ),
        columns=(
            *PROVENANCE,
            required("text_hash", pa.int64(), "A hash of the text as this stage reads it."),
            required(
                "signature",
                pa.binary(2 * options.bands * options.band_size),
                "`bands` times `band_size` values of 16 bits.",
            ),
            *([_OVERLAPS] if benchmarks else []),
        ),
    )


def dedup_tables(options: DedupOptions, documents: Table) -> list[Table]:
    """Declare the tables that lead from some documents to `unique_documents`, which comes last."""
    benchmarks = _benchmark_table(options) if options.against else None
    signatures = _signature_table(options, documents, benchmarks)
    earlier = (
        Dependency(table, source, "all", alias=f"{source}.{table}")
        for source in sorted(set(options.after))
        for table in (signatures.name, GROUPS)
    )
    groups = Table(
        name=GROUPS,
        display=_BY_REASON,
        size_ratio=0.02,
        scratch_ratio=2,
        description="One row per document to remove, from all partitions.",
        version=1,
        settings=options.model_dump(include={"bands", "min_agreement"}),
        method=Grouped(
            (Dependency(signatures.name, partitions="all"), *earlier),
            options.bands * options.band_size,
            partial(_bucket_keys, options),
            partial(_choose_survivors, options),
        ),
        columns=(_DOCUMENT, *_VERDICT),
    )
    duplicates = Table(
        name="duplicates",
        display=_BY_REASON,
        size_ratio=0.1,
        description="One row per document that was removed as a copy, or for `against`.",
        version=1,
        method=replace(
            from_documents(documents, transform=_duplicates, removals=groups.name),
            reads_only_removed=True,
        ),
        drop_counters="duplicates/",
        columns=(*document_columns(documents), *_VERDICT),
    )
    unique = Table(
        name="unique_documents",
        display=documents.display,
        size_ratio=0.9,
        description="One row per document that is left.",
        version=1,
        method=from_documents(documents, transform=without_removed, removals=duplicates.name),
        replay=SAME_COLUMNS,
        columns=document_columns(documents),
    )
    whole = (with_columns_like(documents, table) for table in (duplicates, unique))
    return [*filter(None, [benchmarks]), signatures, groups, *whole]
