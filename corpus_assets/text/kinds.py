"""Declare the kinds of source that give documents, and their first tables."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pyarrow as pa

from corpus_assets.errors import require_extra
from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.columns import columns_of, required
from corpus_assets.spec.display import Display
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import FromFiles, HtmlPolicy, SideFile
from corpus_assets.spec.tables import Boundaries, Table
from corpus_assets.text.options import (
    EXTRACTORS,
    RECORDS,
    CsvOptions,
    DocumentOptions,
    FieldOptions,
    JsonlOptions,
    PythonOptions,
    RecordOptions,
    TextOptions,
    TypedOptions,
    WarcOptions,
)
from corpus_assets.text.readers.boundaries import between_objects, between_samples
from corpus_assets.text.readers.fields import column_names
from corpus_assets.text.readers.python import read_documents, read_records
from corpus_assets.text.readers.warc_records import DAMAGED_MEMBER
from corpus_assets.text.stages import documents_table, with_stages
from corpus_assets.util.imports import deferred
from corpus_assets.util.streams import Stream

_read_text = deferred("text.readers.plain:read_text")
_read_jsonl = deferred("text.readers.jsonl:read_jsonl")
_read_csv = deferred("text.readers.csv_rows:read_csv")
_read_parquet = deferred("text.readers.parquet:read_parquet")
_read_warc = deferred("text.readers.warc:read_warc")

# Perhaps after a comment line or a code fence.
_OBJECT_WITH_A_KEY = re.compile(rb'(?:\xef\xbb\xbf)?(?:[#/`].*\n)?\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_THE_FILES = "the input files"


def _from_files(
    read: Callable[[Stream, Any], Iterator[Callable[[], Parsed]]], takes_html: HtmlPolicy = "never"
) -> FromFiles:
    return FromFiles(read, "doc_id", 1 << 20, 64 << 20, takes_html)


def _text_tables(options: TextOptions) -> tuple[Table, ...]:
    shapeless = {*DocumentOptions.model_fields, "chunksize", "allow_html"}
    settings = options.model_dump(include=set(TextOptions.model_fields) - shapeless)
    text = required(*options.feature, "The sample. `features` can give it another name or type.")
    takes_html: HtmlPolicy = "always" if options.allow_html else "by name"
    method = _from_files(lambda stream, _: _read_text(options, stream), takes_html)
    settings |= options.model_dump(include={"encoding", "encoding_errors"})
    boundaries = between_samples(options).in_encoding(options.encoding)
    documents = documents_table(method, text, settings=settings, boundaries=boundaries)
    return tuple(with_stages(options, documents))


def _documents_or_records(
    options: RecordOptions, documents: Table, reader: str
) -> tuple[Table, ...]:
    if not options.gives_records:
        return tuple(with_stages(options, documents))
    records = replace(
        documents,
        name=RECORDS,
        description="One row per record, with its own columns.",
        method=replace(cast(FromFiles, documents.method), id_column=None),
        display=Display(),
        columns=(),
    )
    return (_inferred(records, reader),)


def _inferred(table: Table, reader: str) -> Table:
    return replace(table, is_custom=True, has_columns=False, inferred_from=reader)


def _field_settings(options: FieldOptions) -> dict[str, Any]:
    first, *others = options.text_field
    return {"text_field": options.text_field if others else first, **options.decoding_settings}


def _typed_tables(options: TypedOptions, documents: Table, *keys: str) -> tuple[Table, ...]:
    """Add the declared columns to `documents`, and the keys that are set to its settings."""
    settings = options.model_dump(include={*keys}, exclude_defaults=True) | _field_settings(options)
    if types := options.column_types:
        schema = pa.schema(zip(column_names(types, False), types.values(), strict=True))
        settings["columns"] = [[name, str(kind)] for name, kind in types.items()]
        documents = replace(
            documents, columns=documents.columns + columns_of(schema), is_custom=True
        )
    return _documents_or_records(options, replace(documents, settings=settings), _THE_FILES)


def _jsonl_tables(options: JsonlOptions) -> tuple[Table, ...]:
    method = _from_files(lambda stream, _: _read_jsonl(options, stream))
    boundaries = between_objects(options).in_encoding(options.encoding)
    return _typed_tables(
        options, documents_table(method, boundaries=boundaries), "max_nesting", "field"
    )


def _csv_tables(options: CsvOptions) -> tuple[Table, ...]:
    method = _from_files(lambda stream, _: _read_csv(options, stream))
    boundaries = Boundaries(re.compile(b""), obstacle=lambda head: "a cell may span lines")
    return _typed_tables(
        options, documents_table(method, boundaries=boundaries), "delimiter", "quoted", "header_row"
    )


def _parquet_tables(options: FieldOptions) -> tuple[Table, ...]:
    method = replace(_from_files(lambda stream, _: _read_parquet(options, stream)), seeks=True)
    boundaries = Boundaries(re.compile(b""), by_reader=True)
    documents = documents_table(method, settings=_field_settings(options), boundaries=boundaries)
    return _documents_or_records(options, _inferred(documents, _THE_FILES), _THE_FILES)


def _extractor(name: str, loaded: Mapping[str, Any]) -> Any:
    for package in ("fastwarc", "resiliparse"):
        require_extra(package, "warc")
    return deferred("text.readers.extractors:extractor")(name, loaded)


def _warc_tables(options: WarcOptions) -> tuple[Table, ...]:
    name = options.extractor
    documents = documents_table(
        replace(_from_files(partial(_read_warc, options)), stand_in=DAMAGED_MEMBER),
        settings={"extractor": name, **options.decoding_settings},
        side_files=() if name in EXTRACTORS else (SideFile(name, "function"),),
        prepare=partial(_extractor, name),
        drop_counters="filtered/",
    )
    return tuple(with_stages(options, replace(documents, size_ratio=0.2)))


def _python_tables(options: PythonOptions) -> tuple[Table, ...]:
    read = read_records if options.gives_records else read_documents
    documents = documents_table(
        _from_files(partial(read, options), "always"),
        settings={"reader": options.reader, **options.decoding_settings},
        side_files=(SideFile(options.reader, "function"),),
        prepare=lambda loaded: loaded[options.reader],
    )
    return _documents_or_records(options, documents, options.reader)


PARQUET = Kind(
    "parquet",
    (".parquet", ".parq", ".pq"),
    recognises=lambda head: head.startswith(b"PAR1\x15"),
    tables=_parquet_tables,
    options=FieldOptions,
    has_header=True,
    column_names=deferred("text.readers.parquet:parquet_columns"),
)
CSV = Kind(
    "csv",
    (".csv", ".tsv"),
    recognises=lambda head: False,  # only its name tells it from plain text
    tables=_csv_tables,
    options=CsvOptions,
    has_header=True,
    column_names=deferred("delimited.layout:csv_columns"),
)
WARC = Kind(
    "warc",
    (".warc", ".wet"),
    recognises=lambda head: bool(re.match(rb"\s*WARC/\d\.\d+\r?\n", head)),
    tables=_warc_tables,
    options=WarcOptions,
)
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
