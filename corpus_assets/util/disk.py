"""Read and write the lake's files, past the operating system's page cache where that works.

Filling the cache cost up to 2.8 CPU-seconds per gigabyte written. Bypassing the cache also makes
a check read what the disk holds, and not what memory remembers.
"""

import errno
import fcntl
import io
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

_DIRECT = getattr(os, "O_DIRECT", 0)
_ALIGNMENT = 4096  # of memory, offsets and sizes, for a direct transfer
_TRANSFER_BYTES = 4 << 20


class DurableFile(io.RawIOBase):
    """A durable file hashes what it is given, and is whole and on disk once `finish` returns."""

    def __init__(self, path: Path) -> None:
        self._file = _direct(path, "wb")
        self._buffer, self._held = _aligned(_TRANSFER_BYTES), 0
        self._checksum, self.size = xxhash.xxh3_128(), 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        self._checksum.update(whole)
        while rest:
            count = min(len(rest), len(self._buffer) - self._held)
            self._buffer[self._held : self._held + count] = rest[:count]
            self._held, rest = self._held + count, rest[count:]
            if self._held == len(self._buffer):
                self._write_out()
        self.size += len(whole)
        return len(whole)

    def finish(self) -> str:
        """Write out the rest, sync the file to disk, and return its checksum."""
        self._buffer[self._held : _rounded_up(self._held)] = bytes(-self._held % _ALIGNMENT)
        self._write_out()
        self._file.truncate(self.size)
        os.fsync(self._file.fileno())
        return self._checksum.hexdigest()

    def close(self) -> None:
        self._file.close()
        super().close()

    def _write_out(self) -> None:
        rest, self._held = self._buffer[: _rounded_up(self._held)], 0
        while rest:
            rest = rest[_transfer(self._file, self._file.write, rest) :]


def write_durably(path: Path, content: bytes) -> None:
    """Write a file and sync it to disk, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def replace_durably(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all. The caller holds a lock that keeps other writers away."""
    draft = path.with_name(f"{path.name}.new")
    try:
        write_durably(draft, content)
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        move_durably([(draft, path)])
    finally:
        draft.unlink(missing_ok=True)


def move_durably(moves: list[tuple[Path, Path]]) -> None:
    """Rename each origin to its target, and sync the targets' folders to disk."""
    for origin, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
        origin.replace(target)
    for folder in {target.parent for _, target in moves}:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_chunks(path: Path) -> Iterator[memoryview]:
    """Yield a file's content in chunks, each of which is overwritten by the next."""
    buffer = _aligned(_TRANSFER_BYTES)
    with _direct(path, "rb") as file:
        while size := _transfer(file, file.readinto, buffer):
            yield buffer[:size]


def read_whole(path: Path) -> memoryview:
    """Read all of a file into one buffer."""
    with _direct(path, "rb") as file:
        length, size = os.fstat(file.fileno()).st_size, 0
        buffer = _aligned(_rounded_up(length))
        while size < length and (count := _transfer(file, file.readinto, buffer[size:])):
            size += count
    return buffer[:size]


def _direct(path: Path, mode: str) -> io.FileIO:
    file = io.FileIO(path, mode)
    with suppress(OSError):  # not every file system has direct I/O
        fcntl.fcntl(file, fcntl.F_SETFL, _DIRECT)
    return file


def _transfer(file: io.FileIO, move: Callable[[memoryview], int | None], data: memoryview) -> int:
    try:
        return move(data) or 0
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    # The device wants another alignment, or a short transfer broke ours, so use the page cache.
    fcntl.fcntl(file, fcntl.F_SETFL, 0)
    return move(data) or 0


def _rounded_up(size: int) -> int:
    return size + -size % _ALIGNMENT


def _aligned(size: int) -> memoryview:
    buffer = pa.allocate_buffer(size + _ALIGNMENT)
    return memoryview(buffer).cast("B")[-buffer.address % _ALIGNMENT :][:size]
