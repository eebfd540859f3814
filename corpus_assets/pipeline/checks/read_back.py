"""Compare a partition's files with its manifest, for the checks and for `corpus verify`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Folders
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.paths import LakePath, read_chunks
from corpus_assets.util.hashing import checksum_of
from corpus_assets.util.workers import Workers


class UnreadableError(DataError):
    """A part cannot be opened, or cannot be decoded as Parquet."""

    def __init__(self, path: LakePath, cause: Exception) -> None:
        super().__init__(f"{path} cannot be read: {str(cause).strip()}")


@contextmanager
def reading(path: LakePath) -> Iterator[BinaryIO]:
    """Open a part, and turn a failure to read it into an UnreadableError."""
    try:
        with path.open("rb") as file:
            yield file
    except (OSError, KeyError, pa.ArrowException) as error:
        raise UnreadableError(path, error) from None


def miscounts(manifest: Manifest, folders: Folders[LakePath], workers: Workers) -> Iterator[str]:
    """Yield each way in which the rows read back disagree with the manifest's counts."""
    counts, files = manifest.counts, folders.files(manifest)
    found = list(workers.map(_rows_read_back, (path for path, _ in files), per_job=4))
    rows, rejects = sum(found[: len(manifest.parts)]), sum(found[len(manifest.parts) :])
    if counts.records != rows + rejects + counts.filtered:
        yield (
            f"{counts.records:,} records were read, but the files hold {rows:,} rows and "
            f"{rejects:,} rejects, and {counts.filtered:,} were filtered."
        )
    for (path, part), count in zip(files, found, strict=True):
        if count != part.rows:
            yield f"{path} holds {count:,} rows, and its manifest says {part.rows:,}."


def _rows_read_back(path: LakePath) -> int:
    """Decode a column, so as not to take the number of rows from the footer on trust."""
    with reading(path) as file:
        parquet = pq.ParquetFile(file)
        column = parquet.schema_arrow.names[0]
        if "split" in parquet.schema_arrow.names:  # `split` is the quickest column to decode.
            column = "split"
            parquet = pq.ParquetFile(file, metadata=parquet.metadata, read_dictionary=[column])
        return sum(map(len, parquet.iter_batches(columns=[column], use_threads=False)))


def alteration(listed: tuple[LakePath, Part]) -> str | None:
    """Say how a file differs from the part that was written, or return None if it is intact."""
    path, part = listed
    try:
        if (size := path.stat().st_size) != part.bytes:
            return f"{path} has {size:,} bytes, and was written with {part.bytes:,}."
        is_intact = checksum_of(read_chunks(path)) == part.checksum
    except FileNotFoundError:
        return f"{path} is missing."
    except OSError as error:
        return str(UnreadableError(path, error))
    return None if is_intact else f"{path} has been altered since it was written."
