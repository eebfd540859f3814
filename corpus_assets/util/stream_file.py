"""Give a stream to code that needs a binary file."""

import io
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.util.streams import Stream


class StreamFile(io.RawIOBase):
    """This file remembers if unpacking failed, since a user's reader may catch that."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self.name = stream, stream.name
        self.damage: DataError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        try:
            return self._stream.readinto(memoryview(buffer))
        except DataError as error:
            self.damage = error
            raise
