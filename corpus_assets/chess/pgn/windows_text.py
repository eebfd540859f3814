"""Read as Windows-1252 what is not UTF-8 in a PGN file without `encoding`, and warn of it."""

import re
from typing import NamedTuple

import numpy as np

from corpus_assets.chess.pgn.scan import Scan
from corpus_assets.kernels.lexing import FIRST_NON_ASCII
from corpus_assets.util.arrays import Array
from corpus_assets.util.decoding import decode_loosely, is_valid_utf8

# Files are joined from many sources, so each tag's value and each line is judged by itself.
_STRETCH = re.compile(rb'[^\r\n"]*')
_LONGEST_SHOWN = 80


class Utf8Text(NamedTuple):
    """Hold a block's text as UTF-8, and the places in it that were read as Windows-1252."""

    text: Array
    places: list[int]

    @classmethod
    def of(cls, text: Array) -> "Utf8Text":
        """Convert a block. One that is UTF-8 already is not copied."""
        if is_valid_utf8(text):
            return cls(text, [])
        content, converted, places, done = text.tobytes(), bytearray(), [], 0
        for start in np.flatnonzero(text >= FIRST_NON_ASCII).tolist():
            if start >= done and (stretch := _STRETCH.match(content, start)):
                converted += content[done:start]
                if (utf8 := decode_loosely(stretch[0]).encode()) != stretch[0]:
                    places.append(len(converted))
                converted += utf8
                done = stretch.end()
        return cls(np.frombuffer(b"".join([converted, content[done:]]), np.uint8), places)

    def doubts(self, scan: Scan) -> dict[str, tuple[int, str]]:
        """Warn of the first game with such a tag. Comments are not stored, and do not count."""
        if not (self.places and len(scan.games)):
            return {}
        tags = scan.tags[: scan.games["end_tag"][-1]]
        first, end = (np.searchsorted(self.places, tags[edge]) for edge in ("name_start", "end"))
        for index in np.flatnonzero(end > first)[:1]:
            record = int(np.searchsorted(scan.games["end_tag"], index, "right")) + 1
            value = self.text[tags[index]["start"] : tags[index]["end"]].tobytes().decode()
            warning = (
                f"a tag is not UTF-8, and was read as Windows-1252: {value[:_LONGEST_SHOWN]!r}. "
                'Set `encoding`: "cp1252" if that is right, or another, such as "cp1251" for '
                "Cyrillic."
            )
            return {"encoding": (record, warning)}
        return {}
