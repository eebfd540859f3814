"""Turn bytes into text. Python's codecs do the work, and readers get UTF-8."""

import codecs
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.util.arrays import Array, strings
from corpus_assets.util.streams import CHUNK_BYTES, Stream

_SNIFFED_BYTES, _SAMPLE_BYTES = 1 << 12, 1 << 16
_SURROGATES = re.compile("[\ud800-\udfff]")


def encoding_of(head: bytes, declared: str | None = None) -> str:
    """Choose the codec of any input: the declared one, UTF-16 or UTF-32 if it is so, else UTF-8."""
    if declared:
        return declared.removesuffix("-sig")
    may_be_wide = head[:2] in (codecs.BOM_LE, codecs.BOM_BE) or b"\0" in head[:2]
    found = may_be_wide and _detected(head[:_SNIFFED_BYTES])
    return found if found and found.startswith("utf") else "utf-8"


def decoded(
    stream: Stream, encoding: str | None = None, errors: str = "strict", by_record: bool = False
) -> Stream:
    """Return a stream as valid UTF-8. Under `strict`, a bad byte is a DataError with its line.

    With `by_record`, undeclared UTF-8 is passed on unchecked, for a reader that judges each record.
    """
    codec = encoding_of(stream.peek(_SNIFFED_BYTES), encoding)
    if by_record and (encoding, errors, codec) == (None, "strict", "utf-8"):
        return stream
    text = Stream(_chunks(stream, codec, errors))
    text.name, text.follows_boundary = stream.name, stream.follows_boundary
    if text.peek(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
        text.read(len(codecs.BOM_UTF8))
    return text


def decode_file(content: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """Do as `decoded` for a file or a record that is in memory. A ValueError names the line."""
    codec = encoding_of(content, encoding)
    try:
        text = content.decode(codec, errors).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line:,}: this is not {codec.upper()}.") from None
    return text if (codec, errors) == ("utf-8", "strict") else as_utf8(text).decode()


def lines_of(name: str, content: bytes) -> list[str]:
    """Return the lines of a small file that corpus.toml names. An empty file is a DataError."""
    try:
        text = decode_file(content)
    except ValueError as error:
        raise DataError(f"{name}, {error}") from None
    if not text.strip():
        raise DataError(f"{name} is empty.")
    return re.split(r"\r\n?|\n", text.rstrip())


def is_valid_utf8(text: bytes | Array) -> bool:
    """Check UTF-8 without decoding it, and without the GIL."""
    whole = strings(np.array([0, len(text)], np.int32), np.frombuffer(text, np.uint8))
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def encoding_to_declare(head: bytes) -> str | None:
    """Guess a file's `encoding` from its first bytes, or return None if the key is not needed."""
    try:
        codecs.getincrementaldecoder(encoding_of(head))().decode(head)
    except UnicodeDecodeError as error:
        return _likely_encoding(error)
    return None


def _likely_encoding(error: UnicodeDecodeError) -> str | None:
    return _detected(bytes(error.object[max(error.start - 1000, 0) : error.start + _SAMPLE_BYTES]))


def _detected(sample: bytes) -> str | None:
    import chardet

    name = chardet.detect(sample, prefer_superset=True, compat_names=False)["encoding"]
    return name and codecs.lookup(name).name


def _chunks(stream: Stream, encoding: str, errors: str) -> Iterator[bytes]:
    is_utf8, decoder = encoding == "utf-8", codecs.getincrementaldecoder(encoding)(errors)
    line, previous, is_last = 1, b"", False
    while not is_last:
        chunk = stream.read(CHUNK_BYTES)
        is_last = len(chunk) < CHUNK_BYTES
        while is_utf8 and len(chunk) < CHUNK_BYTES + 3 and b"\x80" <= stream.peek(1) <= b"\xbf":
            chunk += stream.read(1)  # the rest of a character, so that the quick check can pass
        if not (is_utf8 and not decoder.getstate()[0] and is_valid_utf8(chunk)):
            try:
                chunk = as_utf8(decoder.decode(chunk, is_last))
            except UnicodeError as error:
                raise _explained(error, encoding, line, previous) from None
        line, previous = line + _line_breaks(previous, chunk), chunk or previous
        yield chunk


def as_utf8(text: str) -> bytes:
    """Encode a text, with U+FFFD for each lone surrogate."""
    try:
        return text.encode()
    except UnicodeEncodeError:  # Arrow cannot hold what `surrogateescape` makes
        return _SURROGATES.sub("\ufffd", text).encode()


def _line_breaks(previous: bytes, chunk: bytes) -> int:
    codes = np.frombuffer(chunk, np.uint8)
    is_feed = codes == ord("\n")
    count = np.count_nonzero(is_feed) - (previous[-1:] + chunk[:1] == b"\r\n")
    if b"\r" in chunk:
        is_return = codes == ord("\r")
        count += np.count_nonzero(is_return[:-1] > is_feed[1:]) + is_return[-1]
    return int(count)


def _explained(error: UnicodeError, encoding: str, line: int, previous: bytes) -> DataError:
    if not isinstance(error, UnicodeDecodeError):
        return DataError(f"it cannot be read as {encoding}: {error}.")
    before = error.object[: error.start].decode(
        error.encoding.replace("charmap", encoding), "replace"
    )
    line += _line_breaks(previous, as_utf8(before))
    guess = _likely_encoding(error)
    cure = f'The file looks like encoding = "{guess}". Set that' if guess else "Set `encoding`"
    return DataError(
        f"line {line:,} has the byte 0x{error.object[error.start]:02X}, which is not {encoding}. "
        f'{cure}, or encoding_errors = "replace".'
    )
