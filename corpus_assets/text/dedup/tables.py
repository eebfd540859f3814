"""Declare the tables of `[dedup]`. Kernels load only when a table is built."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError
from corpus_assets.spec.batches import BatchContext, Combined, Database, Derived, without_removed
from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import PROVENANCE, Column, list_of, required, schema_of
from corpus_assets.spec.display import Categories, Display
from corpus_assets.spec.methods import COMBINED_CHECKS, Dependency, FromAll, FromJob, FromTable
from corpus_assets.spec.options import Section
from corpus_assets.spec.replay import SAME_COLUMNS
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.text.dedup.compared import SAID_IN
from corpus_assets.text.dedup.keys import ROW_KEY
from corpus_assets.text.documents import (
    ROWS_PER_GROUP,
    TEXT,
    UPSTREAM_ROW_COLUMN,
    document_columns,
    from_documents,
    text_column_of,
    with_columns_like,
)
from corpus_assets.text.options import DedupOptions
from corpus_assets.util.imports import deferred
from corpus_assets.util.messages import unknown

_ngrams = deferred("text.dedup.overlaps:ngrams_of")
_benchmarks = deferred("text.dedup.overlaps:Benchmarks")
_signatures = deferred("text.dedup.signatures:signatures")
_build_groups = deferred("text.dedup.grouping:build_groups")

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
        version=3,
        settings={"overlap_words": options.overlap_words},
        method=FromAll(
            tuple(
                Dependency(
                    "documents",
                    name,
                    "all",
                    alias="documents",
                    key="against",
                    or_else="conversations",
                )
                for name in sorted({*options.against})
            ),
            summarise=lambda batch: _ngrams(options.overlap_words, batch).cast(_NGRAM_SCHEMA),
            summary_schema=_NGRAM_SCHEMA,
            combine=partial(_long_enough, options.overlap_words),
        ),
        columns=_NGRAM_COLUMNS,
    )


def _signature_table(options: DedupOptions, documents: Table, benchmarks: Table | None) -> Table:
    lookups = [Dependency(benchmarks.name, columns=("document", "ngrams"))] if benchmarks else []
    has_messages = pa.types.is_list(documents.columns[TEXT].type)
    return Table(
        name="signatures",
        storage=Storage(size_ratio=0.3),
        description="One row per document, with its MinHash signature.",
        version=2,
        settings=options.model_dump(include={"shingle_words", "bands", "band_size"}),
        method=FromTable(
            (Dependency(documents.name), *lookups),
            reads=(
                *(SAID_IN if has_messages else [text_column_of(documents)]),
                "file",
                "record",
                "split",
            ),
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


def dedup_tables(options: DedupOptions, documents: Table, noun: str = "documents") -> list[Table]:
    """Declare the tables that lead from some documents to `unique_NOUN`, which comes last."""
    benchmarks = _benchmark_table(options) if options.against else None
    signatures = _signature_table(options, documents, benchmarks)
    earlier = (
        Dependency(table, source, "all", alias=f"{source}.{table}", key="after")
        for source in sorted(set(options.after))
        for table in (signatures.name, GROUPS)
    )
    groups = Table(
        name=GROUPS,
        display=_BY_REASON,
        storage=Storage(size_ratio=0.02, scratch_ratio=2),
        description="One row per document to remove, from all partitions.",
        version=1,
        settings=options.model_dump(include={"bands", "min_agreement"}),
        method=FromJob(
            (Dependency(signatures.name, partitions="all"), *earlier),
            partial(_build_groups, options),
            checks=COMBINED_CHECKS,
            combines_partitions=True,
        ),
        columns=(_DOCUMENT, *_VERDICT),
    )
    duplicates = Table(
        name="duplicates",
        display=replace(_BY_REASON, readable=documents.display.readable),
        storage=Storage(size_ratio=0.1),
        description="One row per document that was removed as a copy, or for `against`.",
        version=1,
        method=from_documents(documents, _duplicates, groups.name, reads_only_removed=True),
        checks=Checks(drop_counters="duplicates/"),
        columns=(*document_columns(documents), *_VERDICT),
    )
    unique = Table(
        name=f"unique_{noun}",
        display=documents.display,
        storage=Storage(size_ratio=0.9, replay=SAME_COLUMNS),
        description=f"One row per {noun.removesuffix('s')} that is left.",
        version=1,
        method=from_documents(documents, transform=without_removed, removals=duplicates.name),
        columns=document_columns(documents),
    )
    whole = (with_columns_like(documents, table) for table in (duplicates, unique))
    return [*filter(None, [benchmarks]), signatures, groups, *whole]


def check_earlier_sources(name: str, sources: Mapping[str, Section]) -> None:
    """Refuse an `after` that names a source whose signatures are missing or are made otherwise."""
    dedups: dict[str, Any] = {key: getattr(own, "dedup", None) for key, own in sources.items()}
    for other in dedups[name].after:
        if other not in dedups:
            raise ConfigError(f"in `after`, {unknown('source', other, dedups)}")
        if dedups[other] is None:
            raise ConfigError(f"in `after`, {other} has no `dedup`. Add [sources.{other}.dedup].")
        for key in ("shingle_words", "bands", "band_size", "min_agreement"):
            if getattr(dedups[name], key) != getattr(dedups[other], key):
                raise ConfigError(f"in `after`, {other} has another `{key}`. Give both the same.")
