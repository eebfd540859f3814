"""Read a Parquet file that a build may move between its table's folder and `_kept` at any time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import pyarrow as pa

from corpus_assets.lake import paths
from corpus_assets.lake.paths import LakePath
from corpus_assets.util.s3 import S3File, S3Path

Result = TypeVar("Result")


class PartFile:
    """A part file lies in one of a few places. Its name always means one content."""

    def __init__(self, places: Sequence[LakePath], size: int) -> None:
        self._places, self._found, self._size = places, places[0], size

    def __str__(self) -> str:
        return str(self._found)

    def place(self) -> LakePath:
        """Return where the file lies now, or if it is missing where it belongs."""
        with suppress(FileNotFoundError):
            self._at_any_place(lambda place: place.stat())
        return self._found

    def read_whole(self) -> bytes | memoryview:
        return self._at_any_place(paths.read_whole)

    def open(self) -> pa.NativeFile:
        """Open the file for Arrow. It stays readable if it is moved meanwhile."""
        if any(isinstance(place, S3Path) for place in self._places):
            return pa.PythonFile(S3File(cast(S3Path, self), self._size), "r")
        return self._at_any_place(lambda place: pa.OSFile(str(place)))

    def read_bytes(self, start: int, end: int) -> bytes:
        """Read a range of bytes, as an `S3Path` does."""

        def read(place: LakePath) -> bytes:
            if not isinstance(place, Path):
                return place.read_bytes(start, end)
            with place.open("rb") as file:
                file.seek(start)
                return file.read(end - start)

        return self._at_any_place(read)

    def _at_any_place(self, use: Callable[[LakePath], Result]) -> Result:
        for place in dict.fromkeys([self._found, *self._places]):
            with suppress(FileNotFoundError):
                result, self._found = use(place), place
                return result
        self._found = self._places[0]  # A build may just have taken the file back.
        return use(self._found)
