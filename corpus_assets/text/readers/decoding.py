"""Decode text in any encoding to valid UTF-8 whose only line break is the line feed."""

import codecs
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.util.arrays import strings
from corpus_assets.util.streams import CHUNK_BYTES, SNIFFED_BYTES, Stream, wide_encoding

_SURROGATES = re.compile("[\ud800-\udfff]")
# Rarer code pages fit a short sample by chance too often.
_COMMON_ENCODINGS = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "koi8_r"),
    *("cp932", "euc_jp", "gb18030", "big5", "cp949", "utf_16_le", "utf_16_be"),
]
_SAMPLE_BYTES = 1 << 16


def likely_encoding(sample: bytes) -> str:
    """Guess the encoding of bytes that are not UTF-8. In doubt the commonest, cp1252, wins."""
    import charset_normalizer

    guesses = charset_normalizer.from_bytes(sample, cp_isolation=_COMMON_ENCODINGS)
    best = guesses.best()
    if best is None:
        return "cp1252"
    for guess in guesses:
        if "cp1252" in guess.could_be_from_charset and guess.chaos <= best.chaos + 0.02:
            return "cp1252"
    return codecs.lookup(best.encoding).name


def encoding_to_declare(head: bytes) -> str | None:
    """Guess the `encoding` of a file that starts like this, or return None if none is needed."""
    try:
        codecs.getincrementaldecoder(wide_encoding(head) or "utf-8")().decode(head)
    except UnicodeDecodeError as error:
        return likely_encoding(_around(error))
    return None


def decoded(stream: Stream, encoding: str | None, errors: str, chunksize: int) -> Stream:
    """Return a stream as UTF-8, with line feeds for line breaks and no leading byte order mark."""
    encoding = encoding or wide_encoding(stream.peek(SNIFFED_BYTES)) or "utf-8"
    text = Stream(_chunks(stream, encoding, errors, min(chunksize, CHUNK_BYTES)))
    if text.peek(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
        text.read(len(codecs.BOM_UTF8))
    return text


def _chunks(stream: Stream, encoding: str, errors: str, size: int) -> Iterator[bytes]:
    is_utf8 = encoding in ("utf-8", "utf-8-sig")
    decoder = codecs.getincrementaldecoder("utf-8" if is_utf8 else encoding)(errors)
    line, after_return, is_last = 1, False, False
    while not is_last:
        chunk = stream.read(size)
        is_last = len(chunk) < size
        while is_utf8 and len(chunk) < size + 3 and b"\x80" <= stream.peek(1) <= b"\xbf":
            chunk += stream.read(1)  # the rest of a character, so that the quick check can pass
        if not (is_utf8 and not decoder.getstate()[0] and _is_valid_utf8(chunk)):
            try:
                chunk = _as_utf8(decoder.decode(chunk, is_last))
            except UnicodeError as error:
                raise _explained(error, encoding, line, after_return) from None
        if chunk:
            chunk, after_return = _with_line_feeds(chunk, after_return), chunk.endswith(b"\r")
            line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            yield chunk


def _is_valid_utf8(chunk: bytes) -> bool:
    try:
        strings(np.array([0, len(chunk)], np.int32), np.frombuffer(chunk, np.uint8)).validate(
            full=True
        )
    except pa.ArrowInvalid:
        return False
    return True


def _as_utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:  # Arrow cannot hold what `surrogateescape` makes
        return _SURROGATES.sub("\ufffd", text).encode()


def _with_line_feeds(chunk: bytes, after_return: bool) -> bytes:
    if after_return:
        chunk = chunk.removeprefix(b"\n")
    if b"\r" not in chunk:
        return chunk
    from corpus_assets.text.readers.samples import without_returns

    return without_returns(chunk)


def _around(error: UnicodeDecodeError) -> bytes:
    return bytes(error.object[max(error.start - 1000, 0) : error.start + _SAMPLE_BYTES])


def _explained(error: UnicodeError, encoding: str, line: int, after_return: bool) -> DataError:
    if not isinstance(error, UnicodeDecodeError):
        return DataError(f"it cannot be read as {encoding}: {error}.")
    before = _as_utf8(
        error.object[: error.start].decode(error.encoding.replace("charmap", encoding), "replace")
    )
    line += _with_line_feeds(before, after_return).count(b"\n")
    return DataError(
        f"line {line:,} has the byte 0x{error.object[error.start]:02X}, which is not {encoding}. "
        f'The file looks like encoding = "{likely_encoding(_around(error))}". Set that, or '
        'encoding_errors = "replace".'
    )
