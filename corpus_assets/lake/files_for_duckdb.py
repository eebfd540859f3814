"""Let DuckDB read parts through Python.

For S3, DuckDB would have to download its own extension first. For a version of the lake, it could
not follow a file that a build moves.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from threading import get_ident
from typing import Any

from fsspec import AbstractFileSystem

from corpus_assets.lake.part_files import PartFile

_ESCAPED = re.compile(r"\[([*?[])]")


class _SharedFile:
    """DuckDB's threads seek and read on one file at once, so each has a position of its own."""

    def __init__(self, file: PartFile, size: int) -> None:
        self._file, self._size, self._positions = file, size, dict[int, int]()

    def seek(self, position: int) -> None:
        self._positions[get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(get_ident(), 0)

    def read(self, size: int) -> bytes:
        start, end = self.tell(), min(self.tell() + size, self._size)
        self.seek(max(start, end))
        return self._file.read_bytes(start, end) if start < end else b""

    def close(self) -> None:
        """Do nothing, since each read opens the file where it then lies."""


class PartFiles(AbstractFileSystem):  # type: ignore[misc]
    """Serve the files of one protocol. Parts' sizes are known, so binding a view asks for none."""

    cachable = False

    def __init__(
        self, protocol: str, sizes: Mapping[str, int], file_named: Callable[[str, int], PartFile]
    ) -> None:
        super().__init__()
        self.protocol, self._sizes, self._file_named = protocol, sizes, file_named

    def glob(self, path: str, maxdepth: int | None = None, **_: Any) -> list[str]:
        return [_ESCAPED.sub(r"\1", path)]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        url = self.unstrip_protocol(path)
        size = self._sizes.get(url) or self._file_named(url, 0).place().stat().st_size
        return {"name": path, "size": size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)  # a part's name always means one content

    def _open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        url = self.unstrip_protocol(path)
        if mode != "rb":
            raise OSError(f"{url} cannot be written from SQL. Write to a local file.")
        return _SharedFile(self._file_named(url, size := self.size(path)), size)
