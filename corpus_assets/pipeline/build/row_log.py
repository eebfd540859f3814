"""Keep rows on disk as they are made, for a table of which one part can take hours."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from corpus_assets.util.hashing import checksum_of

_SYNC_SECONDS = 5  # A power cut can lose this many seconds of rows. A kill loses none.


class RowLog:
    """A row log has a line for each run of rows, with a checksum. A damaged line ends it."""

    def __init__(self, path: Path) -> None:
        self.path, self._synced_at = path, time.monotonic()

    def __iter__(self) -> Iterator[list[Any]]:
        for line in self._intact_lines():
            yield from json.loads(line.partition(b" ")[2])

    def mend(self) -> None:
        """Cut off what a crash has left of a line, so that more can be added."""
        if self.path.exists():
            os.truncate(self.path, sum(map(len, self._intact_lines())))

    def add(self, rows: Sequence[Sequence[object]]) -> None:
        """Append rows, whose values have to be those of JSON."""
        text = json.dumps(rows, separators=(",", ":")).encode() + b"\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(checksum_of([text]).encode() + b" " + text)
            if time.monotonic() - self._synced_at > _SYNC_SECONDS:
                file.flush()
                os.fsync(file.fileno())
                self._synced_at = time.monotonic()

    def _intact_lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                checksum, _, text = line.partition(b" ")
                if checksum != checksum_of([text]).encode():
                    return
                yield line
