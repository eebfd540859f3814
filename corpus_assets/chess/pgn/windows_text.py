"""Read a PGN file's bytes that are not UTF-8 as Windows-1252, unless `encoding` is set.

Tags that are evidently in another script fail, since they would be stored garbled.
"""

import re
from typing import NamedTuple

import numpy as np

from corpus_assets.chess.pgn.scan import Scan
from corpus_assets.errors import DataError, UnsettledError
from corpus_assets.kernels.lexing import FIRST_NON_ASCII
from corpus_assets.util.arrays import Array
from corpus_assets.util.decoding import encoding_to_declare, is_valid_utf8

# Files are joined from many sources, so each tag's value and each line is judged by itself.
_STRETCH = re.compile(rb'[^\r\n"]*')
_LONGEST_SHOWN, _MOST_SAMPLES = 80, 500
# A Western word has some plain letters, few others in a row, and no such symbol before a letter.
_OTHER_SCRIPT = re.compile(
    r"(?<![A-Za-z\xc0-\xff])[\xc0-\xff]{3}(?![A-Za-z])"
    r"|[\xa1-\xff]{5}|(?=[\xa1-\xff]*[\xc0-\xff])(?<![A-Za-z\xa1-\xff])[\xa1-\xff]{4}(?![A-Za-z])"
    r"|\S[\x81\x8d\x8f\x90\x9d]|[\x81\x8d\x8f\x90\x9d£¥¯³¹ƒ†‡\u02c6‰][^\W\d]"
    r"|[ŽŠŒ][@-~][\u2018\u201c•—][@-~]"  # Shift JIS has plain letters as second bytes.
)
# Windows-1252 leaves five bytes undefined, which keep their Latin-1 meaning, as in browsers.
_WINDOWS = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def utf8_or_windows(raw: bytes) -> str:
    """Decode a few bytes as UTF-8, or else as Windows-1252."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1").translate(_WINDOWS)


class Utf8Text(NamedTuple):
    """Hold a block's text as UTF-8, and the places in it that were read as Windows-1252."""

    text: Array
    places: list[int]

    @classmethod
    def of(cls, text: Array) -> "Utf8Text":
        """Convert a block to UTF-8. A block that is UTF-8 already is not copied."""
        if is_valid_utf8(text):
            return cls(text, [])
        content, converted, places, done = text.tobytes(), bytearray(), [], 0
        for start in np.flatnonzero(text >= FIRST_NON_ASCII).tolist():
            if start >= done and (stretch := _STRETCH.match(content, start)):
                converted += content[done:start]
                if (utf8 := utf8_or_windows(stretch[0]).encode()) != stretch[0]:
                    places.append(len(converted))
                converted += utf8
                done = stretch.end()
        return cls(np.frombuffer(b"".join([converted, content[done:]]), np.uint8), places)

    def doubts(self, scan: Scan) -> dict[str, tuple[int, str]]:
        """Warn of the first tag read as Windows-1252. Comments are not stored, so do not count.

        Raise a DataError if a tag cannot be Western text.
        """
        if not (self.places and len(scan.games)):
            return {}
        tags = scan.tags[: scan.games["end_tag"][-1]]
        first, end = (np.searchsorted(self.places, tags[edge]) for edge in ("name_start", "end"))
        if not (is_converted := end > first).any():
            return {}
        spans = tags[is_converted][["start", "end"]].tolist()
        values = [self.text[start:end].tobytes().decode() for start, end in spans]
        if garbled := list(dict.fromkeys(filter(_OTHER_SCRIPT.search, values))):
            raise _other_encoding(garbled[:_MOST_SAMPLES])
        record = int(np.searchsorted(scan.games["end_tag"], is_converted.argmax(), "right")) + 1
        warning = (
            f"a tag is not UTF-8, and was read as Windows-1252: {values[0][:_LONGEST_SHOWN]!r}. "
            'Set `encoding`: "cp1252" if that is right, or another, such as "cp1250" for Czech.'
        )
        return {"encoding": (record, warning)}


def _other_encoding(values: list[str]) -> DataError:
    letters = "\n".join(values) + "\n"
    raw = b"".join(c.encode("cp1252", "ignore") or c.encode("latin-1", "ignore") for c in letters)
    guess = encoding_to_declare(raw)
    cure = "Set `encoding`"
    if guess and guess != "cp1252":
        reading = raw.decode(guess, "replace").partition("\n")[0][:_LONGEST_SHOWN]
        cure = f'With encoding = "{guess}" it is {reading!r}. Set that if it is right, or another'
    problem = (
        f"a tag is neither UTF-8 nor Western text: {values[0][:_LONGEST_SHOWN]!r}. {cure}. "
        'If it is right as it is, set encoding = "cp1252".'
    )
    return (
        DataError(problem)
        if guess in (None, "cp1252")
        else UnsettledError(problem, ("encoding", guess))
    )
