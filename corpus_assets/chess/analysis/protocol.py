"""Pass python-chess only those lines of an engine's output that matter."""

import asyncio
import re
from collections import deque

import chess.engine

from corpus_assets.util.messages import printable

_STDOUT = 1
_LONGEST_LINE, _LONGEST_QUOTE, _QUOTED_LINES = 1 << 16, 200, 3
# A score is not the position's if it is that of a lesser move, or only a bound from a cut search.
_OTHER_SCORE = re.compile(rb"\smultipv\s+(?!1\b)|\s(?:lower|upper)bound\b")


class FilteredUci(chess.engine.UciProtocol):
    """Speak UCI in bounded memory, and keep the last remarks of the engine for an error message.

    Of a search's many `info` lines, only the last with an exact score is parsed.
    """

    def __init__(self) -> None:
        super().__init__()
        self.has_exited = asyncio.Event()  # It is set even if the engine's child holds the pipes.
        self._unended, self._score = dict[int, bytes](), b""
        self._remarks = deque[bytes](maxlen=_QUOTED_LINES)

    @property
    def last_remarks(self) -> str:
        """Quote the last lines that were no part of the protocol."""
        lines = (line[:_LONGEST_QUOTE].decode(errors="replace") for line in list(self._remarks))
        return printable(" / ".join(lines))

    def process_exited(self) -> None:
        self.has_exited.set()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        *lines, rest = (self._unended.get(fd, b"") + data).split(b"\n")
        self._unended[fd] = rest[:_LONGEST_LINE]
        for line in filter(None, map(bytes.strip, lines)):
            if fd == _STDOUT:
                self._sort(line)
            else:
                self._remarks.append(line)

    def _sort(self, line: bytes) -> None:
        word, *others = line.split(maxsplit=2)
        if word == b"info":
            facts, _, remark = line.partition(b" string ")
            if b"score" in facts and not _OTHER_SCORE.search(facts):
                self._score = facts
            if remark:
                self._remarks.append(remark)
        elif word == b"bestmove":
            self._pass_on(self._score, b" ".join([word, *others[:1]]))
            self._remarks.clear()  # Remarks on this search would not explain a later failure.
        elif word == b"readyok":  # This comes before each search.
            self._score = b""
            self._pass_on(word)
        elif word in (b"id", b"option", b"uciok") and not self.initialized:
            self._pass_on(line)
        else:
            self._remarks.append(line)

    def _pass_on(self, *lines: bytes) -> None:
        for line in filter(None, lines):
            # python-chess would drop a line that is not UTF-8, such as a name in Latin-1.
            super().pipe_data_received(_STDOUT, line.decode(errors="replace").encode() + b"\n")
