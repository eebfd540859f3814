"""Read compressed files and archives as streams. The format is told by content, never by name."""

import bz2
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import BinaryIO, NamedTuple, Protocol

import zstandard
from isal import igzip_lib

from corpus_assets.errors import DataError
from corpus_assets.inputs.gzip_records import GZIP_MAGIC, ISAL_ERROR, unpack_records
from corpus_assets.inputs.table_formats import refuse_log_in_archive
from corpus_assets.inputs.zstd import FRAME_MAGIC, SKIPPABLE_MAGICS, unpack_zstd
from corpus_assets.util.streams import CHUNK_BYTES, Chunk, Stream, chunks_of
from corpus_assets.util.workers import Workers

COMPRESSION_SUFFIXES = (".zst", ".zstd", ".gz", ".bz2", ".xz")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz")
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MAGIC = re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL)
# macOS, Spark, Hive and Hadoop write these beside the data. Some hold its rows a second time.
_LEFTOVER = re.compile(
    r"__MACOSX|_temporary|_SUCCESS|_(common_|spark_)?metadata|_delta_log|_impala_insert_staging"
    r"|_(started|committed)_(vacuum)?\d+|_(task_)?tmp\..*|__magic.*|.*\._COPYING_|.*_\$folder\$"
)
_MOST_LAYERS = 4
_DAMAGE: tuple[type[Exception], ...] = (
    *(OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError),
    *(zipfile.BadZipFile, tarfile.TarError, ISAL_ERROR),
)
_CUT_OFF = "the file is cut off: its compressed data ends early. Download or copy it again."


class Member(NamedTuple):
    """A member is one unpacked file of an archive, or the whole of a file that is no archive."""

    name: str  # within its archive; empty for a file that is no archive
    content: Stream


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: Chunk, /, max_length: int) -> bytes: ...


_CODECS: list[tuple[re.Pattern[bytes], Callable[[], _Decompressor]]] = [
    (re.compile(rb"\x1f\x8b"), partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP)),
    (re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"), bz2.BZ2Decompressor),
    (re.compile(rb"\xfd7zXZ\0"), lzma.LZMADecompressor),
]


def plain_name(name: str) -> str:
    """Return a file's name in lower case and without its compression suffix."""
    path = PurePosixPath(name.lower())
    return str(path.with_suffix("") if path.suffix in COMPRESSION_SUFFIXES else path)


def is_packed(name: str) -> bool:
    """Tell whether a file is named as a compressed file or an archive is."""
    return name.lower().endswith(COMPRESSION_SUFFIXES + ARCHIVE_SUFFIXES)


def is_hidden(name: str) -> bool:
    """Tell whether some part of a path starts with a dot, or is what a tool has left behind."""
    parts = (part for part in name.split("/") if part not in (".", ".."))
    return any(part.startswith(".") or _LEFTOVER.fullmatch(part) for part in parts)


def possible_inputs(file: str) -> Iterator[str]:
    """Yield the inputs that a value of `file` may be from: itself, or an archive that holds it."""
    yield file
    while "/" in file:
        yield (file := file.rpartition("/")[0])


def members(file: BinaryIO, workers: Workers, stand_in: bytes = b"") -> Iterator[Member]:
    """Yield the file itself, or each file of a zip or tar. Read each member before the next."""
    stream = Stream(chunks_of(file))
    stream.file = file
    try:
        if stream.peek(4) in _ZIP_MAGICS:
            yield from _zip_members(file, workers)
            return
        if stand_in and stream.peek(len(GZIP_MAGIC)) == GZIP_MAGIC:
            stream = Stream(_explained(unpack_records(stream, stand_in)))
        stream = unpacked(stream, workers)
        if _TAR_MAGIC.match(stream.peek(tarfile.BLOCKSIZE)):
            yield from _tar_members(stream, workers)
        else:
            yield Member("", stream)
    except _DAMAGE as error:
        raise DataError(f"the archive is cut off or damaged ({error}).") from None


def _zip_members(file: BinaryIO, workers: Workers) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            refuse_log_in_archive(entry.filename)
            if entry.is_dir() or is_hidden(entry.filename):
                continue
            try:
                content = archive.open(entry)
            except (RuntimeError, NotImplementedError) as error:  # a password, or a rare method
                raise DataError(f"{entry.filename} cannot be unpacked ({error}).") from None
            with content:
                stream = Stream(_explained(chunks_of(content)))
                yield Member(entry.filename, unpacked(stream, workers))


def _tar_members(stream: Stream, workers: Workers) -> Iterator[Member]:
    size = 0

    def counted() -> Iterator[Chunk]:
        nonlocal size
        for chunk in stream:
            size += len(chunk)
            yield chunk

    source = Stream(counted())
    with tarfile.open(fileobj=source, mode="r|") as archive:  # type: ignore[call-overload]
        for entry in archive:
            refuse_log_in_archive(entry.name)
            if entry.isfile() and not is_hidden(entry.name):
                content = Stream(_explained(chunks_of(archive.extractfile(entry))))
                yield Member(str(PurePosixPath(entry.name)), unpacked(content, workers))
        # tarfile also stops in silence at a header that is missing or damaged.
        is_only_padding = not any(any(chunk) for chunk in source)
        if not is_only_padding or size < archive.offset + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it has no end mark")


def packing_of(head: bytes) -> str | None:
    """Say for a message how a file is packed, given its first bytes. Return None if it is not."""
    if head.startswith(_ZIP_MAGICS) or _TAR_MAGIC.match(head):
        return "an archive"
    is_zstd = head.startswith((FRAME_MAGIC, *SKIPPABLE_MAGICS))
    is_packed = is_zstd or any(magic.match(head) for magic, _ in _CODECS)
    return "compressed as one stream" if is_packed else None


def unpacked(stream: Stream, workers: Workers, layers: int | None = None) -> Stream:
    """Decompress a stream through all its layers of compression, or only through `layers`."""
    for layer in range(_MOST_LAYERS):
        if layer == layers:
            return stream
        head = stream.peek(10)
        if head.startswith((FRAME_MAGIC, *SKIPPABLE_MAGICS)):
            stream = Stream.filled_by(_explaining()(unpack_zstd(stream, workers)))
        elif start := next((start for magic, start in _CODECS if magic.match(head)), None):
            stream = Stream(_explained(_concatenated(stream, start)))
        else:
            return stream
    raise DataError(f"it is compressed {_MOST_LAYERS} or more times over. Unpack it first.")


def _concatenated(packed: Stream, start: Callable[[], _Decompressor]) -> Iterator[Chunk]:
    """Decompress members joined end to end. BZ2File and LZMAFile silently drop damaged members."""
    while head := packed.take(512):
        if not (head := memoryview(bytes(head).lstrip(b"\0"))):  # padding
            continue
        packed.unread(bytes(head))
        decompressor = start()
        while not decompressor.eof:
            is_hungry = decompressor.needs_input
            data = packed.take(CHUNK_BYTES // 4) if is_hungry else b""
            chunk = decompressor.decompress(data, CHUNK_BYTES)
            if is_hungry and not (data or chunk or decompressor.eof):
                raise EOFError
            yield chunk
        packed.unread(decompressor.unused_data)


def _explained(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    with _explaining():
        yield from chunks


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DataError(_CUT_OFF) from None
    except _DAMAGE as error:
        raise DataError(f"its compressed data is cut off or damaged ({error}).") from None
