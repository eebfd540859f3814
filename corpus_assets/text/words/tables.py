"""Declare the tables of `[words]`. Kernels load only when a table is built."""

from functools import partial

import pyarrow as pa

from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import list_of, required
from corpus_assets.spec.display import Display, Doubling, Row
from corpus_assets.spec.methods import Dependency, FromAll, FromTable, SideFile
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.text.documents import text_column_of
from corpus_assets.text.options import WordsOptions
from corpus_assets.text.words.vocabulary import SUMMARY_SCHEMA, build_vocabulary
from corpus_assets.util.imports import deferred

_count_words = deferred("text.words.splitting:count_words")
_index_words = deferred("text.words.splitting:index_words")
_word_sequences = deferred("text.words.splitting:word_sequences")
_count_lines = deferred("text.words.splitting:count_lines")


def _in_words(line: Row, words: pa.ChunkedArray | None) -> Row:
    if words is None or max(line["word_ids"]) >= len(words):  # The vocabulary has changed.
        return {}
    return {"words": words.take(line["word_ids"]).to_pylist()}


def word_tables(options: WordsOptions, documents: Table) -> tuple[Table, ...]:
    """Declare `vocabulary` and `word_sequences`, from the text of the given table."""
    text_column = text_column_of(documents)
    vocabulary = Table(
        name="vocabulary",
        display=Display((Doubling("counts", "Words by how often they occur", "count"),)),
        storage=Storage(size_ratio=0.02),
        description="One row per word, with its cell in LightRNN's square table.",
        version=2,
        settings=options.model_dump(),
        method=FromAll(
            (Dependency(documents.name, partitions="train", ignores_order=True),),
            reads=(text_column,),
            summarise=lambda batch: _count_words(batch.column(0)),
            summary_schema=SUMMARY_SCHEMA,
            combine=partial(build_vocabulary, options),
        ),
        side_files=tuple(SideFile(name) for name in (options.vocab, options.locations) if name),
        columns=(
            required("word", pa.string(), "The word. `<unk>` stands for all that are not listed."),
            required("word_id", pa.int32(), "From 0: commonest first, or as `vocab` lists them."),
            required("count", pa.int64(), "How often its id occurs in the train split's text."),
            required("row", pa.int32(), "Its row in the table, whose side is ceil(sqrt(words))."),
            required("col", pa.int32(), "Its column."),
        ),
    )
    sequences = Table(
        name="word_sequences",
        display=Display((Doubling("lengths", "Line lengths, in words", "word_ids"),), _in_words),
        storage=Storage(size_ratio=0.8),
        description="One row per line of two or more words.",
        checks=Checks(drop_counters="filtered/"),
        version=1,
        method=FromTable(
            (Dependency(documents.name), Dependency(vocabulary.name, columns=("word",))),
            reads=(text_column,),
            transform=lambda batch, context: _word_sequences(batch.column(0), context.lookup),
            count_records=lambda batch: _count_lines(batch.column(0)),
            upstream_rows_per_group=1 << 17,
            lookup=lambda batches, _: _index_words(pa.concat_batches(batches).column(0)),
        ),
        columns=(
            required(
                "word_ids",
                list_of(pa.int32()),
                "The line's words, as their ids.",
            ),
        ),
    )
    return vocabulary, sequences
