"""Let DuckDB read from S3 without its own extension, which would have to be downloaded first."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem

from corpus_assets.util.s3 import S3File, S3Path

_ESCAPED = re.compile(r"\[([*?[])]")


class PartsOnS3(AbstractFileSystem):  # type: ignore[misc]
    """Let DuckDB read parts on S3. Their sizes are known, so binding a view asks S3 for none."""

    protocol, cachable = "s3", False

    def __init__(self, sizes: Mapping[str, int]) -> None:
        super().__init__()
        self._sizes = sizes

    def glob(self, path: str, maxdepth: int | None = None, **_: Any) -> list[str]:
        return [_ESCAPED.sub(r"\1", path)]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        url = self.unstrip_protocol(path)
        size = self._sizes.get(url) or S3Path.of(url).stat().st_size
        return {"name": path, "size": size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)  # a part's name always means one content

    def _open(self, path: str, mode: str = "rb", **_: Any) -> S3File:
        if mode != "rb":
            raise OSError(f"s3://{path} cannot be written from SQL. Write to a local file.")
        return S3File(S3Path.of(self.unstrip_protocol(path)), self.size(path))
