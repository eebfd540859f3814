"""The `text` and `jsonl` kinds of source, and their tables."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import pyarrow as pa

from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.columns import Column, required
from corpus_assets.spec.display import Display, Doubling
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import FromFiles, HtmlPolicy
from corpus_assets.spec.tables import Boundaries, Table
from corpus_assets.text.cleaning.tables import clean_tables
from corpus_assets.text.dedup.tables import dedup_tables
from corpus_assets.text.options import DocumentOptions, JsonlOptions, TextOptions
from corpus_assets.text.readers.boundaries import BETWEEN_OBJECTS, between_samples
from corpus_assets.text.tokens.tables import tokens_table
from corpus_assets.text.words.tables import word_tables
from corpus_assets.util.imports import deferred
from corpus_assets.util.streams import Stream

_read_text = deferred("text.readers.plain:read_text")
_read_jsonl = deferred("text.readers.jsonl:read_jsonl")

# Perhaps after a comment line or a code fence.
_OBJECT_WITH_A_KEY = re.compile(rb'(?:\xef\xbb\xbf)?(?:[#/`].*\n)?\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_Reader = Callable[[Stream], Iterator[Callable[[], Parsed]]]


def _tables(
    options: DocumentOptions,
    read: _Reader,
    boundaries: Boundaries,
    text: Column,
    settings: Mapping[str, object],
    takes_html: HtmlPolicy = "never",
) -> tuple[Table, ...]:
    lengths = Doubling("lengths", "Document lengths, in bytes", text.name)
    documents = Table(
        name="documents",
        display=Display((lengths,) if text.type == pa.string() else ()),
        size_ratio=1.15,
        description="One row per sample: a line, a paragraph, a file or a JSON object.",
        version=1,
        settings=settings,
        boundaries=boundaries,
        method=FromFiles(
            read,
            id_column="doc_id",
            rows_per_part=1 << 20,
            bytes_per_part=64 << 20,
            takes_html=takes_html,
        ),
        columns=(
            required("doc_id", pa.int64(), "A hash of the text."),
            text,
            Column("url", pa.string(), "The `url` of a JSON record."),
            Column("timestamp", pa.string(), "The `timestamp` of a JSON record, as it was given."),
            Column(
                "meta", pa.string(), "A JSON record's other keys, as JSON; null if it has none."
            ),
        ),
    )
    tables = [documents]  # each stage reads the last table of the one before it
    if options.clean:
        tables += clean_tables(options.clean, options.language, tables[-1])
    if options.dedup:
        tables += dedup_tables(options.dedup, tables[-1])
    return (
        *tables,
        *([tokens_table(options.tokens, tables[-1])] if options.tokens else ()),
        *(word_tables(options.words, tables[-1]) if options.words else ()),
    )


def _text_tables(options: TextOptions) -> tuple[Table, ...]:
    shapeless = {*DocumentOptions.model_fields, "chunksize", "allow_html"}
    settings = options.model_dump(include=set(TextOptions.model_fields) - shapeless)
    text = required(*options.feature, "The sample. `features` can give it another name or type.")
    takes_html: HtmlPolicy = "always" if options.allow_html else "by name"
    return _tables(
        options, partial(_read_text, options), between_samples(options), text, settings, takes_html
    )


def _jsonl_tables(options: JsonlOptions) -> tuple[Table, ...]:
    text = required("text", pa.string(), "The text.")
    settings = options.model_dump(include={"max_nesting"}, exclude_defaults=True)
    settings["text_field"] = options.text_field
    return _tables(options, partial(_read_jsonl, options), BETWEEN_OBJECTS, text, settings)


JSONL = Kind(
    "jsonl",
    (".jsonl", ".json", ".ndjson"),
    recognises=lambda head: bool(_OBJECT_WITH_A_KEY.match(head)),
    tables=_jsonl_tables,
    options=JsonlOptions,
)
TEXT = Kind(
    "text",
    (".txt", ".text", ".md", ".tokens", ".raw"),
    recognises=lambda head: b"\0" not in head,
    tables=_text_tables,
    options=TextOptions,
    reads_anything=True,
)
