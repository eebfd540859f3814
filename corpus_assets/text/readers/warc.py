"""Turn the pages among the records of a WARC or WET file into rows of `documents`."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from fastwarc.warc import WarcRecord, WarcRecordType
from resiliparse.parse.encoding import (
    detect_encoding,
    detect_mime,
    map_encoding_to_html5,
)

from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.spec.rejects import Reject
from corpus_assets.text.documents import documents_of
from corpus_assets.text.options import WarcOptions
from corpus_assets.text.readers.extractors import Extractor
from corpus_assets.text.readers.warc_records import RawRecord, raw_records
from corpus_assets.util.decoding import as_utf8
from corpus_assets.util.streams import Stream

_BLOCK_BYTES = 2 << 20
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_SEEMS_A_PAGE = re.compile(rb"\n(content-type: *text/html|warc-type: *conversion)", re.IGNORECASE)
_NEVER_A_PAGE = re.compile(rb"WARC/...\r\nWARC-Type: (request|metadata)\r\n")
_META = {
    "id": "WARC-Record-ID",
    "language": "WARC-Identified-Content-Language",
    "truncated": "WARC-Truncated",
}


_Html = tuple[bytes, str] | Reject  # a page and its charset


class _NoPageError(Exception):
    """A sound record gives no row, for the reason in the message."""


def read_warc(
    options: WarcOptions, stream: Stream, extract: Extractor
) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of records, and yield for each a call that parses it."""
    held, size = list[RawRecord](), 0
    for record in raw_records(stream, options.max_record_bytes):
        held.append(record)
        if (size := size + len(record.content) + 1000) >= _BLOCK_BYTES:
            yield partial(_parse, options, extract, held)
            held, size = [], 0
    if held:
        yield partial(_parse, options, extract, held)


def _parse(options: WarcOptions, extract: Extractor, records: list[RawRecord]) -> Parsed:
    rows, rejects, filtered = [], [], Counter[str]()
    for number, raw in enumerate(records, 1):
        try:
            row = _row(options, extract, raw)
        except _NoPageError as reason:
            filtered[f"filtered/{reason}"] += 1
            continue
        if isinstance(row, Reject):
            rejects.append(RejectedRecord.of(number, row.reason, row.detail, raw.content))
        else:
            rows.append(row | {"record": number})
    return Parsed(len(records), documents_of(rows), rejects, filtered, filtered=filtered.total())


def _row(options: WarcOptions, extract: Extractor, raw: RawRecord) -> dict[str, Any] | Reject:
    if raw.damage:
        return Reject("bad_warc", raw.damage)
    if raw.is_too_long:
        if not _SEEMS_A_PAGE.search(raw.content):
            raise _NoPageError("not_html")
        return _too_long(options)
    if other := _NEVER_A_PAGE.match(raw.content):  # which saves parsing two records in three
        raise _NoPageError(f"{other[1].decode()}_record")
    try:
        record = WarcRecord.from_bytes(raw.content)
        if record.record_type == WarcRecordType.unknown and "WARC-Type" not in record.headers:
            return Reject("bad_warc", "it has no WARC-Type")
        if record.record_type not in (WarcRecordType.response, WarcRecordType.conversion):
            raise _NoPageError(f"{record.record_type}_record")
        if "WARC-Block-Digest" in record.headers and not _has_its_digest(record):
            return Reject("bad_warc", "its content does not have its WARC-Block-Digest")
        is_plain = record.record_type == WarcRecordType.conversion
        body = _plain_text(options, record) if is_plain else _page(options, record, raw)
    except OSError as error:
        return Reject("bad_warc", f"it cannot be read: {error}")
    except UnicodeError as error:
        return Reject("bad_encoding", f"{error}; `encoding` can name another")
    text = body if isinstance(body, str | Reject) else extract(*body)
    if isinstance(text, Reject):
        return text
    if not text or text.isspace():
        raise _NoPageError("no_text")
    headers = record.headers
    meta = {key: value for key, name in _META.items() if (value := headers.get(name))}
    return {
        "text": text,
        "url": (headers.get("WARC-Target-URI") or "").removeprefix("<").removesuffix(">") or None,
        "timestamp": headers.get("WARC-Date"),
        "meta": json.dumps(meta) if meta else None,
    }


def _has_its_digest(record: WarcRecord) -> bool:
    try:
        return record.verify_block_digest()
    except (ValueError, OSError):  # of a form that fastwarc does not know
        return True


def _too_long(options: WarcOptions) -> Reject:
    return Reject("too_long", f"it is longer than max_record_bytes = {options.max_record_bytes:,}")


def _declared_text(options: WarcOptions, body: bytes) -> str:
    text = body.decode(options.encoding or "utf-8", options.encoding_errors)
    return as_utf8(text).decode() if options.decoding_settings else text


def _plain_text(options: WarcOptions, record: WarcRecord) -> str:
    return _declared_text(options, record.reader.read())


def _page(options: WarcOptions, record: WarcRecord, raw: RawRecord) -> _Html:
    """Some crawlers unpack a body, and leave the header that says that it is packed."""
    try:
        return _html(options, record, is_as_declared=True)
    except OSError:
        return _html(options, WarcRecord.from_bytes(raw.content), is_as_declared=False)


def _html(options: WarcOptions, record: WarcRecord, is_as_declared: bool) -> _Html:
    if not record.is_http:
        raise _NoPageError("not_html")
    record.parse_http(auto_decode="all" if is_as_declared else "none", quirks_mode=True)
    if (status := record.http_headers.status_code) is None:
        return Reject("bad_warc", "its HTTP status cannot be read")
    kind = record.headers.get("WARC-Identified-Payload-Type") or record.http_content_type
    if kind and kind.partition(";")[0].strip().lower() not in _HTML_TYPES:
        raise _NoPageError("not_html")
    if not 200 <= status < 300:
        raise _NoPageError("http_status")
    chunks, room = [], options.max_record_bytes
    while chunk := record.reader.read(
        record.content_length + 1024
    ):  # a packed body may be of any size
        if (room := room - len(chunk)) < 0:
            return _too_long(options)
        chunks.append(chunk)
    body = b"".join(chunks)
    if not (is_as_declared or body.removeprefix(BOM_UTF8).lstrip().startswith(b"<")):
        return Reject("bad_warc", "its HTTP body cannot be unpacked")
    if not (kind or detect_mime(body) in _HTML_TYPES):
        raise _NoPageError("not_html")
    if options.encoding:
        return _declared_text(options, body).encode(), "utf-8"
    label = "utf-8" if body.startswith(BOM_UTF8) else record.http_charset
    charset = label and map_encoding_to_html5(label, fallback_utf8=False)
    return body, charset or detect_encoding(body, from_html_meta=True) or "utf-8"
