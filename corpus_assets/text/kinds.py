"""Declare the kinds of source that give documents, and their first tables."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, cast

import pyarrow as pa

from corpus_assets.errors import require_extra
from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import columns_of, required
from corpus_assets.spec.display import Display
from corpus_assets.spec.kinds import Kind, suggest_encoding
from corpus_assets.spec.methods import FromFiles, SideFile
from corpus_assets.spec.tables import Built, ColumnOrigin, Storage, Table
from corpus_assets.text.adding import (
    add_tokens,
    suggest_for_csv,
    suggest_for_json,
    suggest_for_parquet,
)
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
from corpus_assets.text.readers.folder_columns import folder_columns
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

# The first object may follow a comment line or a code fence.
_OBJECT_WITH_A_KEY = re.compile(rb'(?:\xef\xbb\xbf)?(?:[#/`].*\n)?\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_EXPORTED_ROW = re.compile(r'\{"doc_id":(?=.*"meta":)(?=.*"file":).*"record":')
_THE_FILES = "the input files"


def _from_files(
    read: Callable[[Stream, Any], Iterator[Callable[[], Parsed]]], **more: Any
) -> FromFiles:
    return FromFiles(read, "doc_id", rows_per_part=1 << 20, bytes_per_part=64 << 20, **more)


def _text_tables(options: TextOptions) -> tuple[Table, ...]:
    shapeless = {*DocumentOptions.model_fields, "chunksize", "allow_html"}
    settings = options.model_dump(include=set(TextOptions.model_fields) - shapeless)
    text = required(*options.feature, "The sample. `features` can give it another name or type.")
    settings |= options.model_dump(include={"encoding", "encoding_errors"})
    method = _from_files(
        lambda stream, _: _read_text(options, stream),
        takes_html="always" if options.allow_html else "by name",
        boundaries=between_samples(options).in_encoding(options.encoding),
    )
    documents = documents_table(method, text, settings=settings)
    return with_stages(options, documents)


def _documents_or_records(
    options: RecordOptions, documents: Table, reader: str
) -> tuple[Table, ...]:
    if not options.gives_records:
        return with_stages(options, documents)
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
    return replace(table, origin=ColumnOrigin(True, is_known=False, inferred_from=reader))


def _field_settings(options: FieldOptions) -> dict[str, Any]:
    first, *others = options.text_field
    if_set = options.model_dump(include={"url_field"}, exclude_defaults=True)
    return (
        {"text_field": options.text_field if others else first} | if_set | options.decoding_settings
    )


def _typed_tables(options: TypedOptions, documents: Table, *keys: str) -> tuple[Table, ...]:
    """Add the declared columns to `documents`, and the keys that are set to its settings."""
    settings = options.model_dump(include={*keys}, exclude_defaults=True) | _field_settings(options)
    if types := options.column_types:
        schema = pa.schema(zip(column_names(types, False), types.values(), strict=True))
        settings["columns"] = [[name, str(kind)] for name, kind in types.items()]
        documents = replace(
            documents,
            columns=documents.columns + columns_of(schema),
            origin=ColumnOrigin(is_custom=True),
        )
    return _documents_or_records(options, replace(documents, settings=settings), _THE_FILES)


def _jsonl_tables(options: JsonlOptions) -> tuple[Table, ...]:
    boundaries = between_objects(options).in_encoding(options.encoding)
    method = _from_files(lambda stream, _: _read_jsonl(options, stream), boundaries=boundaries)
    documents = documents_table(method, version_of=None if options.gives_records else _version_of)
    if {*options.column_types.values()} - {pa.string()}:  # Version 2 reads more spellings of these.
        documents = replace(documents, version=2)
    return _typed_tables(options, documents, "max_nesting", "field")


def _version_of(built: Built) -> int:
    """Count an export as out of date if an early release put all its columns into `meta`."""
    is_misread = built.is_early and _EXPORTED_ROW.match(built.first_value("meta") or "")
    return 0 if is_misread else built.version


def _csv_tables(options: CsvOptions) -> tuple[Table, ...]:
    boundaries = Boundaries(re.compile(b""), obstacle=lambda head: "a cell may span lines")
    method = _from_files(lambda stream, _: _read_csv(options, stream), boundaries=boundaries)
    documents = replace(documents_table(method), version=2)
    return _typed_tables(options, documents, "delimiter", "quoted", "escape", "header_row")


def _parquet_tables(options: FieldOptions) -> tuple[Table, ...]:
    boundaries = Boundaries(re.compile(b""), by_reader=lambda head: True)
    method = _from_files(
        lambda stream, _: _read_parquet(options, stream),
        seeks=lambda head: True,
        boundaries=boundaries,
    )
    documents = documents_table(
        method, settings=_field_settings(options), version_of=_parquet_version_of
    )
    documents = _inferred(replace(documents, version=2), _THE_FILES)
    return _documents_or_records(options, documents, _THE_FILES)


def _parquet_version_of(built: Built) -> int:
    """Count a partition as current if it has no `key=value` folder, and no time that was INT96."""
    if built.version != 1 or "timestamp[ns" in str(built.schema.types):
        return built.version
    has_nanoseconds = re.search(r"\.\d{9}", str(built.first_value("timestamp")))
    return 1 if has_nanoseconds or any(folder_columns(n, ()) for n in built.input_names()) else 2


def _extractor(name: str, loaded: Mapping[str, Any]) -> Any:
    for package in ("fastwarc", "resiliparse", "w3lib"):
        require_extra(package, "warc")
    return deferred("text.readers.extractors:extractor")(name, loaded)


def _warc_version_of(built: Built) -> int:
    """Count Common Crawl's WET files as current, since version 2 differs on pages alone."""
    names = built.input_names() if built.version == 1 else []
    return 2 if names and all(name.endswith(".warc.wet.gz") for name in names) else built.version


def _warc_tables(options: WarcOptions) -> tuple[Table, ...]:
    name = options.extractor
    documents = documents_table(
        _from_files(
            partial(_read_warc, options),
            stand_in=DAMAGED_MEMBER,
            prepare=partial(_extractor, name),
            holds_lock=name in EXTRACTORS or options.processes,
        ),
        settings={"extractor": name, **options.decoding_settings},
        side_files=()
        if name in EXTRACTORS
        else (SideFile(name, "function", in_processes=options.processes),),
        checks=Checks(drop_counters="filtered/"),
        version_of=_warc_version_of,
    )
    return with_stages(options, replace(documents, storage=Storage(0.2), version=2))


def _python_tables(options: PythonOptions) -> tuple[Table, ...]:
    read = read_records if options.gives_records else read_documents
    documents = documents_table(
        _from_files(
            partial(read, options), takes_html="always", prepare=itemgetter(options.reader)
        ),
        settings={"reader": options.reader, **options.decoding_settings},
        side_files=(SideFile(options.reader, "function"),),
    )
    return _documents_or_records(options, documents, options.reader)


_kind = partial(Kind, add_tokenizer=add_tokens)
PARQUET = _kind(
    "parquet",
    (".parquet", ".parq", ".pq"),
    recognises=lambda head: head.startswith(b"PAR1\x15"),
    tables=_parquet_tables,
    options=FieldOptions,
    has_header=True,
    suggest=suggest_for_parquet,
)
CSV = _kind(
    "csv",
    (".csv", ".tsv"),
    recognises=lambda head: False,  # Only a file's name tells CSV from plain text.
    tables=_csv_tables,
    options=CsvOptions,
    has_header=True,
    suggest=suggest_for_csv,
)
WARC = _kind(
    "warc",
    (".warc", ".wet"),
    recognises=lambda head: bool(re.match(rb"\s*WARC/\d\.\d+\r?\n", head)),
    tables=_warc_tables,
    options=WarcOptions,
)
PYTHON = _kind(
    "python",
    suffixes=(),
    recognises=lambda head: False,
    tables=_python_tables,
    options=PythonOptions,
    reads_anything=True,
    has_own_reader=False,
)
JSONL = _kind(
    "jsonl",
    (".jsonl", ".json", ".ndjson"),
    recognises=lambda head: bool(_OBJECT_WITH_A_KEY.match(head)),
    tables=_jsonl_tables,
    options=JsonlOptions,
    suggest=suggest_for_json,
)
TEXT = _kind(
    "text",
    (".txt", ".text", ".md", ".tokens", ".raw"),
    recognises=lambda head: b"\0" not in head,
    tables=_text_tables,
    options=TextOptions,
    suggest=suggest_encoding,
    reads_anything=True,
)
