"""Declare the `text`, `jsonl` and `python` kinds of source, and their tables."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pyarrow as pa

from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.columns import Column, required
from corpus_assets.spec.display import Display, Doubling
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import BuildMethod, FromFiles, HtmlPolicy, SideFile
from corpus_assets.spec.tables import Table
from corpus_assets.text.cleaning.tables import clean_tables
from corpus_assets.text.dedup.tables import dedup_tables
from corpus_assets.text.options import DocumentOptions, JsonlOptions, PythonOptions, TextOptions
from corpus_assets.text.readers.boundaries import between_objects, between_samples
from corpus_assets.text.readers.python import read_documents, read_records
from corpus_assets.text.tokens.tables import tokens_table
from corpus_assets.text.words.tables import word_tables
from corpus_assets.util.imports import deferred
from corpus_assets.util.streams import Stream

_read_text = deferred("text.readers.plain:read_text")
_read_jsonl = deferred("text.readers.jsonl:read_jsonl")

# Perhaps after a comment line or a code fence.
_OBJECT_WITH_A_KEY = re.compile(rb'(?:\xef\xbb\xbf)?(?:[#/`].*\n)?\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
TEXT_COLUMN = required("text", pa.string(), "The text.")


def _from_files(
    read: Callable[[Stream, Any], Iterator[Callable[[], Parsed]]], takes_html: HtmlPolicy = "never"
) -> FromFiles:
    return FromFiles(read, "doc_id", 1 << 20, 64 << 20, takes_html)


def documents_table(method: BuildMethod, text: Column = TEXT_COLUMN, **fields: Any) -> Table:
    """Declare `documents`, with any other fields of a table."""
    lengths = Doubling("lengths", "Document lengths, in bytes", text.name)
    return Table(
        name="documents",
        display=Display((lengths,) if text.type == pa.string() else ()),
        size_ratio=1.15,
        description="One row per sample: a line, a paragraph, a file or a JSON object.",
        version=1,
        method=method,
        columns=(
            required("doc_id", pa.int64(), "A hash of the text."),
            text,
            Column("url", pa.string(), "The `url` of a JSON record."),
            Column("timestamp", pa.string(), "The `timestamp` of a JSON record, as it was given."),
            Column(
                "meta", pa.string(), "A JSON record's other keys, as JSON; null if it has none."
            ),
        ),
        **fields,
    )


def with_stages(options: DocumentOptions, documents: Table) -> tuple[Table, ...]:
    """Declare the stages that are switched on. Each reads the last table of the one before it."""
    tables = [documents]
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
    method = _from_files(lambda stream, _: _read_text(options, stream), takes_html)
    settings |= options.model_dump(include={"encoding", "encoding_errors"})
    boundaries = between_samples(options).in_encoding(options.encoding)
    documents = documents_table(method, text, settings=settings, boundaries=boundaries)
    return with_stages(options, documents)


def _jsonl_tables(options: JsonlOptions) -> tuple[Table, ...]:
    settings = options.model_dump(include={"max_nesting", "field"}, exclude_defaults=True)
    settings |= {"text_field": options.text_field, **options.decoding_settings}
    method = _from_files(lambda stream, _: _read_jsonl(options, stream))
    boundaries = between_objects(options).in_encoding(options.encoding)
    documents = documents_table(method, settings=settings, boundaries=boundaries)
    return with_stages(options, documents)


def _python_tables(options: PythonOptions) -> tuple[Table, ...]:
    read = read_records if options.gives_records else read_documents
    table = documents_table(
        _from_files(partial(read, options), "always"),
        settings={"reader": options.reader, **options.decoding_settings},
        side_files=(SideFile(options.reader, "function"),),
        prepare=lambda loaded: loaded[options.reader],
    )
    if not options.gives_records:
        return with_stages(
            options, replace(table, description="One row per document of the reader.")
        )
    records = replace(
        table,
        name="records",
        description="One row per record, with the columns that the reader gives.",
        method=replace(cast(FromFiles, table.method), id_column=None),
        display=Display(),
        columns=(),
    )
    return (replace(records, is_custom=True, has_columns=False, infers_columns=True),)


PYTHON = Kind(
    "python",
    suffixes=(),
    recognises=lambda head: False,
    tables=_python_tables,
    options=PythonOptions,
    reads_anything=True,
    has_own_reader=False,
)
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
