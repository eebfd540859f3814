"""Declare the tables of `[clean]`. Their kernels load only when one is built.

The rules are judged once, for `dropped_documents`. `clean_documents` only rewrites the others.
"""

from functools import partial

import pyarrow as pa

from corpus_assets.spec.columns import required
from corpus_assets.spec.display import Categories, Display
from corpus_assets.spec.methods import SideFile
from corpus_assets.spec.tables import Table
from corpus_assets.text.cleaning.languages import language_code, stop_words
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.text.documents import UPSTREAM_ROW_COLUMN, document_columns, from_documents
from corpus_assets.util.imports import deferred

_judges = deferred("text.cleaning.cleaner:judges")
_dropped = deferred("text.cleaning.cleaner:dropped_documents")
_clean = deferred("text.cleaning.cleaner:clean_documents")


def clean_tables(options: CleanOptions, language: str | None, documents: Table) -> list[Table]:
    """Declare `dropped_documents` and `clean_documents`."""
    code, columns = language_code(language, options), document_columns(documents)
    limits = options.model_dump(include=set[str](options.rules))
    supplied = (
        *map(SideFile, [*options.bad_words, *options.blocked_urls]),
        *(SideFile(name, "filter") for name in options.filters),
    )
    dropped = Table(
        name="dropped_documents",
        display=Display((Categories("reason", "What each rule dropped"),)),
        size_ratio=0.25,
        description="One row per document that a rule dropped, as it was before cleaning.",
        version=1,
        settings={
            **limits,
            **options.model_dump(include={"bad_words", "blocked_urls", "filters"}),
            "supplied": [],  # the checksums of side files take its place, if there are any
            "stop_words": stop_words(code, options),
            "language": code,
            "language_sample": options.language_sample_bytes if options.check_language else None,
        },
        method=from_documents(documents, transform=_dropped),
        side_files=supplied,
        prepare=partial(_judges, options, code),
        columns=(
            *columns,
            required("reason", pa.string(), "The first rule that it failed.", "DICTIONARY"),
            UPSTREAM_ROW_COLUMN,
        ),
    )
    rewriting = {rule: values for rule, values in limits.items() if rule != "gopher"}
    clean = Table(
        name="clean_documents",
        display=documents.display,
        size_ratio=0.7,
        description="One row per kept document, with the `doc_id` that it had before cleaning.",
        version=1,
        settings={**rewriting, "mask": sorted(set(options.mask))},
        method=from_documents(documents, transform=partial(_clean, options), removals=dropped.name),
        columns=columns,
    )
    return [dropped, clean]
