"""Declare all that text adds to the core."""

import pyarrow as pa

from corpus_assets.spec.domain import Domain, Format, Shape
from corpus_assets.spec.methods import BuildMethod
from corpus_assets.text.dedup.tables import check_earlier_sources
from corpus_assets.text.documents import ROWS_PER_GROUP, with_text_and_ids
from corpus_assets.text.kinds import CSV, JSONL, PARQUET, PYTHON, TEXT, WARC
from corpus_assets.text.options import DocumentOptions
from corpus_assets.text.presets import PRESETS
from corpus_assets.text.stages import REPLAYABLE, documents_table, stages_after
from corpus_assets.text.urls import MATCHERS
from corpus_assets.util.imports import deferred

_DOCUMENTS = Shape(
    first=documents_table(BuildMethod(())),
    needs=("text",),
    needs_in_words="a `text` column of strings",
    options=DocumentOptions,
    later=stages_after,
    rows_per_group=ROWS_PER_GROUP,
    converts=lambda given: given.name == "timestamp" and pa.types.is_temporal(given.type),
    complete=with_text_and_ids,
    replayable=REPLAYABLE,
)
DOMAIN = Domain(
    kinds={kind.name: kind for kind in (PARQUET, WARC, JSONL, CSV, TEXT, PYTHON)},
    shapes={"documents": _DOCUMENTS},
    ids={"doc_id": ()},
    matchers=MATCHERS,
    formats={
        "lightrnn": Format(
            deferred("text.words.lightrnn:write_lightrnn"),
            "vocabulary",
            reads=("word", "word_id", "row", "col"),
            takes_where=False,
        ),
    },
    presets=PRESETS,
    source_checks={"dedup": check_earlier_sources},
)
