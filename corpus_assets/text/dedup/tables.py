"""The tables of `[dedup]`. Their kernels load only when one is built."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from corpus_assets.spec.batches import BatchContext, Combined, Database, Derived
from corpus_assets.spec.columns import PROVENANCE, ROW_KEY, Column, list_of, required, schema_of
from corpus_assets.spec.display import Categories, Display
from corpus_assets.spec.methods import FromAll, FromTable, Grouped, Lookup
from corpus_assets.spec.tables import Table
from corpus_assets.text.documents import (
    MARK,
    ROWS_PER_GROUP,
    document_columns,
    from_documents,
    marked_rows,
    text_column_of,
    unmarked,
)
from corpus_assets.text.options import DedupOptions
from corpus_assets.util.arrays import Array, as_arrow

_BY_REASON = Display((Categories("reason", "Why documents were removed"),))
_DOCUMENT = required("document", ROW_KEY, "The document's key.", "DICTIONARY")
_VERDICT = (
    required(
        "duplicate_of", ROW_KEY, "The key of the row that stays, or of a benchmark's.", "DICTIONARY"
    ),
    required("reason", pa.string(), "`exact`, `near` or `contaminated`.", "DICTIONARY"),
    MARK,
)
_NGRAM_COLUMNS = (
    _DOCUMENT,
    required("ngrams", list_of(pa.int64()), "A hash of each run of `overlap_words` words."),
)
_OVERLAPS = Column(
    "overlaps", ROW_KEY, "With `against`: a benchmark document that it overlaps.", "DICTIONARY"
)


def _ngrams(size: int, documents: pa.RecordBatch) -> pa.Table:
    from corpus_assets.text.dedup.overlaps import ngrams_of

    return ngrams_of(size, documents).cast(schema_of(_NGRAM_COLUMNS))


def _benchmarks(size: int, documents: pa.Array, ngrams: pa.Array) -> object:
    from corpus_assets.text.dedup.overlaps import Benchmarks

    return Benchmarks(size, documents, ngrams)


def _signatures(options: DedupOptions, documents: pa.RecordBatch, found: Any = None) -> Derived:
    from corpus_assets.text.dedup.signatures import signatures

    return signatures(options, documents, found)


def _bucket_keys(options: DedupOptions, signatures: pa.RecordBatch) -> Mapping[str, Array]:
    from corpus_assets.text.dedup.survivors import bucket_keys

    return bucket_keys(options, signatures)


def _choose_survivors(options: DedupOptions, *arrays: Array) -> None:
    from corpus_assets.text.dedup.survivors import choose_survivors

    choose_survivors(options, *arrays)


def _long_enough(size: int, database: Database, files: Mapping[str, bytes]) -> Combined:
    tally = "SELECT count(*) AS all, count(*) FILTER (len(ngrams) = 0) AS short FROM summaries"
    (counts,) = database.query(tally).to_pylist()
    warning = (
        f"{counts['short']:,} of the {counts['all']:,} documents in `against` have under {size} "
        "words, and nothing is removed for them."
    )
    rows = database.stream("FROM summaries WHERE len(ngrams) > 0 ORDER BY document")
    return Combined(counts["all"], rows, counts["short"], [warning] if counts["short"] else [])


def _duplicates(documents: pa.RecordBatch, place: BatchContext) -> Derived:
    rows = pa.table(documents.take(as_arrow(marked_rows(place))))
    if not len(rows):
        return Derived(rows, len(documents))
    for column in _VERDICT:
        rows = rows.append_column(column.name, place.marks[column.name])
    reasons = Counter(f"duplicates/{reason}" for reason in rows["reason"].to_pylist())
    return Derived(rows, len(documents) - len(place.marks), reasons)


def _benchmark_table(options: DedupOptions) -> Table:
    return Table(
        name="benchmark_ngrams",
        description="One row per document of the sources in `against`, with its runs of words.",
        version=1,
        settings={"overlap_words": options.overlap_words},
        origin=FromAll(
            upstream="documents",
            reads=None,
            summarise=partial(_ngrams, options.overlap_words),
            summary_schema=schema_of(_NGRAM_COLUMNS),
            combine=partial(_long_enough, options.overlap_words),
            is_train_only=False,
            sources=tuple(sorted(set(options.against))),
        ),
        columns=_NGRAM_COLUMNS,
    )


def _signature_table(options: DedupOptions, documents: Table, benchmarks: Table | None) -> Table:
    index = partial(_benchmarks, options.overlap_words)
    lookup = Lookup(benchmarks.name, ("document", "ngrams"), index) if benchmarks else None
    return Table(
        name="signatures",
        size_ratio=0.3,
        description="One row per document, with its MinHash signature.",
        version=1,
        settings=options.model_dump(include={"shingle_words", "bands", "band_size"}),
        origin=FromTable(
            upstream=documents.name,
            reads=(text_column_of(documents), "file", "record", "split"),
            transform=partial(_signatures, options),
            count_records=len,
            upstream_rows_per_group=ROWS_PER_GROUP,
            lookup=lookup,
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
    benchmarks = _benchmark_table(options) if options.against else None
    signatures = _signature_table(options, documents, benchmarks)
    groups = Table(
        name="duplicate_groups",
        display=_BY_REASON,
        size_ratio=0.02,
        description="One row per document to remove, from all partitions.",
        version=1,
        settings=options.model_dump(include={"bands", "min_agreement"}),
        origin=Grouped(
            signatures.name,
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
        origin=from_documents(documents, transform=_duplicates, marks=groups.name),
        columns=(*document_columns(documents), *_VERDICT),
    )
    unique = Table(
        name="unique_documents",
        display=documents.display,
        size_ratio=0.9,
        description="One row per document that is left.",
        version=1,
        origin=from_documents(documents, transform=unmarked, marks=duplicates.name),
        columns=document_columns(documents),
    )
    return [*filter(None, [benchmarks]), signatures, groups, duplicates, unique]
