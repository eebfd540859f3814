"""Turn the pages among the records of a WARC or WET file into rows of `documents`."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from fastwarc.warc import HeaderMap
from urllib3.exceptions import HTTPError
from w3lib.encoding import html_to_unicode

from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.spec.rejects import Reject
from corpus_assets.text.documents import documents_of
from corpus_assets.text.options import WarcOptions
from corpus_assets.text.readers.extractors import Extractor, main_content
from corpus_assets.text.readers.warc_http import (
    STARTS_MARKUP,
    contradicts,
    split_message,
    unpacked_body,
)
from corpus_assets.text.readers.warc_records import RawRecord, raw_records
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.streams import Stream

_BLOCK_BYTES, _SNIFFED = 2 << 20, 1024
_HTML_TYPE = re.compile(r"\W*(text/html|application/xhtml\+xml)\b", re.IGNORECASE)
_HTML_TAG = re.compile(rb"<(!doctype html|html|head|body)\b", re.IGNORECASE)
_STATUS_LINE = re.compile(rb"\s*HTTP/\d[\d.]* +(\d{3})\b", re.IGNORECASE)
_RANGE_FROM_START = re.compile(r"\b0-(\d{1,18})/(\d{1,18})\b")
_SEEMS_A_PAGE = re.compile(rb"\n(content-type *: *text/html|warc-type *: *conversion)", re.I)
_NEVER_A_PAGE = re.compile(rb"WARC/...\r\nWARC-Type: (request|metadata)\r\n")
# A tenth of the bytes of compressed data are such codes, which text does not have.
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROL, _MOST_UNDECODABLE = 1 / 30, 1 / 3
_META = {
    "id": "WARC-Record-ID",
    "language": "WARC-Identified-Content-Language",
    "truncated": "WARC-Truncated",
}


class _Page(NamedTuple):
    html: str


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
    if other := _NEVER_A_PAGE.match(raw.content):  # this saves parsing two records in three
        raise _NoPageError(f"{other[1].decode()}_record")
    try:
        headers, block = split_message(raw.content)
        found = _content(options, headers, block)
    except (OSError, HTTPError) as error:
        return Reject("bad_warc", f"it cannot be read: {error.args[0]}")
    except ValueError as error:
        return Reject("bad_encoding", f"{error} `encoding` can name another")
    text = extract(found.html) if isinstance(found, _Page) else found
    if isinstance(text, Reject):
        return text
    if not text or text.isspace():
        raise _NoPageError("no_text")
    meta = {key: value for key, name in _META.items() if (value := headers.get(name))}
    return {
        "text": text,
        "url": (headers.get("WARC-Target-URI") or "").removeprefix("<").removesuffix(">") or None,
        "timestamp": headers.get("WARC-Date"),
        "meta": json.dumps(meta) if meta else None,
    }


def _too_long(options: WarcOptions) -> Reject:
    return Reject("too_long", f"it is longer than max_record_bytes = {options.max_record_bytes:,}")


def _content(options: WarcOptions, headers: HeaderMap, body: bytes) -> _Page | str | Reject:
    """Return a record's page, or the text of a WET record."""
    if not (kind := (headers.get("WARC-Type") or "").strip().lower()):
        return Reject("bad_warc", "it has no WARC-Type")
    if kind not in ("response", "resource", "conversion"):
        is_known = kind in ("warcinfo", "request", "metadata", "revisit", "continuation")
        raise _NoPageError(f"{kind if is_known else 'unknown'}_record")
    if contradicts(headers.get("WARC-Block-Digest") or "", body):
        return Reject("bad_warc", "its content does not have its WARC-Block-Digest")
    inner, status = headers, 200  # the headers that describe the body
    # "100 Continue", or a proxy's answer, may come before the response itself.
    while kind != "conversion" and (line := _STATUS_LINE.match(body)):
        (inner, body), status = split_message(body.lstrip()), int(line[1])
    label = ", ".join(inner.get_multiple("Content-Type"))
    if inner is headers and "application/http" in label.lower():
        return Reject("bad_warc", "its HTTP status cannot be read")
    is_plain = kind == "conversion" and not _HTML_TYPE.match(label)
    media_type = headers.get("WARC-Identified-Payload-Type") or label
    if media_type and not (kind == "conversion" or _HTML_TYPE.match(media_type)):
        raise _NoPageError("not_html")
    if not 200 <= status < 300:
        raise _NoPageError("http_status")
    if "WARC-Segment-Number" in headers and "WARC-Segment-Total-Length" not in headers:
        return Reject("bad_warc", "it is only the first segment of a page")
    whole = _RANGE_FROM_START.search(inner.get("Content-Range") or "")
    if status == 206 and not (whole and int(whole[1]) + 1 == int(whole[2])):
        return Reject("bad_warc", "it is only a range of a page's bytes")
    if is_plain:
        return decode_file(body, options.encoding, options.encoding_errors)
    if len(body := unpacked_body(inner, body, options.max_record_bytes)) > options.max_record_bytes:
        return _too_long(options)
    if not (media_type or _HTML_TAG.search(body, 0, _SNIFFED)):
        raise _NoPageError("not_html")
    return _page(options, label, body)


def _page(options: WarcOptions, content_type: str, body: bytes) -> _Page | Reject:
    if codec := options.encoding:
        html = decode_file(body, codec, options.encoding_errors)
    else:
        codec, html = html_to_unicode(content_type, body)
    head = html[:_SNIFFED].rstrip("\0")
    if len(_CONTROL.findall(head)) > max(1, _MOST_CONTROL * len(head)):
        return Reject("bad_encoding", "its body is binary data, and no page")
    # Markup is ASCII in any charset, so only the words show whether this one fits.
    shown = main_content(html) if "\ufffd" in html else ""
    letters = "".join(shown.split()) if isinstance(shown, str) else ""
    is_garbled = letters.count("\ufffd") > _MOST_UNDECODABLE * len(letters)
    if is_garbled or ("<" not in html and STARTS_MARKUP.match(body)):
        return Reject(
            "bad_encoding", f"most of its text is not {codec}; `encoding` can name another"
        )
    return _Page(html)
