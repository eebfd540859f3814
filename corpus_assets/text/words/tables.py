"""The tables of `[words]`. Their kernels load only when one is built."""

from functools import partial

import pyarrow as pa

from corpus_assets.spec.batches import Derived
from corpus_assets.spec.columns import list_of, required
from corpus_assets.spec.display import Display, Doubling, Row
from corpus_assets.spec.methods import FromAll, FromTable, Lookup
from corpus_assets.spec.tables import Table
from corpus_assets.text.documents import text_column_of
from corpus_assets.text.options import WordsOptions
from corpus_assets.text.words.vocabulary import SUMMARY_SCHEMA, build_vocabulary


def _count_words(documents: pa.RecordBatch) -> pa.Table:
    from corpus_assets.text.words.splitting import count_words

    return count_words(documents.column(0))


def _index_words(words: pa.Array) -> object:
    from corpus_assets.text.words.splitting import index_words

    return index_words(words)


def _word_sequences(documents: pa.RecordBatch, index: object) -> Derived:
    from corpus_assets.text.words.splitting import WordTable, word_sequences

    assert isinstance(index, WordTable)
    return word_sequences(documents.column(0), index)


def _count_lines(documents: pa.RecordBatch) -> int:
    from corpus_assets.text.words.splitting import count_lines

    return count_lines(documents.column(0))


def _in_words(line: Row, words: pa.ChunkedArray | None) -> Row:
    if words is None or max(line["word_ids"]) >= len(words):  # the vocabulary has changed since
        return {}
    return {"words": words.take(line["word_ids"]).to_pylist()}


def word_tables(options: WordsOptions, documents: Table) -> tuple[Table, ...]:
    text_column = text_column_of(documents)
    vocabulary = Table(
        name="vocabulary",
        display=Display((Doubling("counts", "Words by how often they occur", "count"),)),
        size_ratio=0.02,
        description="One row per word, with its cell in LightRNN's square table.",
        version=1,
        settings=options.model_dump(),
        origin=FromAll(
            upstream=documents.name,
            reads=(text_column,),
            summarise=_count_words,
            summary_schema=SUMMARY_SCHEMA,
            combine=partial(build_vocabulary, options),
            files=tuple(filter(None, [options.vocab, options.locations])),
        ),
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
        size_ratio=0.8,
        description="One row per line of two or more words.",
        version=1,
        origin=FromTable(
            upstream=documents.name,
            reads=(text_column,),
            transform=_word_sequences,
            count_records=_count_lines,
            upstream_rows_per_group=1 << 17,
            lookup=Lookup(vocabulary.name, ("word",), _index_words),
        ),
        columns=(
            required(
                "word_ids",
                list_of(pa.int32()),
                "The line's words, as their ids.",
                "BYTE_STREAM_SPLIT",
            ),
        ),
    )
    return vocabulary, sequences
