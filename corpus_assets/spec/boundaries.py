"""Define where an input file can be cut into shards."""

import re
from collections.abc import Callable
from typing import NamedTuple

_KEEPS_NO_STATE = re.compile(r"utf-8|ascii|iso8859|cp\d{3,4}$|koi8|mac-")


class Boundaries(NamedTuple):
    """Boundaries tell where a file can be cut so that its shards hold the same records."""

    pattern: re.Pattern[bytes]  # A match ends where a record starts.
    # Given the bytes after a match, this tells whether a record really starts there.
    holds_before: Callable[[bytes], bool] = lambda following: True
    # Given a file's first bytes, this says why the file cannot be cut, or returns None.
    obstacle: Callable[[bytes], str | None] = lambda head: None
    # Given the same, this tells whether the reader gets the whole file, and finds its own shard.
    by_reader: Callable[[bytes], bool] = lambda head: False

    def in_encoding(self, encoding: str | None) -> "Boundaries":
        """Rule out cutting where a line feed's byte does not always start a line afresh."""
        if not encoding or (_KEEPS_NO_STATE.match(encoding) and "\n".encode(encoding)[-1] == 10):
            return self
        return self._replace(obstacle=lambda head: f"its encoding is {encoding}")


UNCUTTABLE = Boundaries(re.compile(b""), obstacle=lambda head: "its reader needs the whole file")
