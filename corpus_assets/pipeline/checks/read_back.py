"""Compare a partition's files with its manifest, for the checks and for `corpus verify`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Advance
from corpus_assets.lake.lake import Folders
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.paths import LakePath, read_chunks
from corpus_assets.util.hashing import checksum_of
from corpus_assets.util.workers import Workers


def damage_of(
    manifest: Manifest, folders: Folders[LakePath], workers: Workers, advance: Advance
) -> list[str]:
    """List how a partition's files differ from its manifest.

    That works for any manifest, also one of a table that is no longer declared or has changed.
    """

    def look(listed: tuple[LakePath, Part]) -> str | None:
        problem = alteration(listed)
        advance(listed[1].bytes)
        return problem

    problems = list(filter(None, workers.map(look, folders.files(manifest), per_job=4)))
    if manifest.unstored_parts:  # the table that it is made from has its own turn
        return problems
    return problems or list(miscounts(manifest, folders, workers))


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


def tokens_read_back(path: LakePath) -> tuple[int, int]:
    """Count the tokens and the starts of documents in a part of `tokens`."""
    tokens = starts = 0
    with reading(path) as file:
        for batch in pq.ParquetFile(file).iter_batches(256, use_threads=False):
            tokens += len(batch["input_ids"].flatten())
            starts += len(batch["document_starts"].flatten())
    return tokens, starts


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
    """Decode a column, so as not to take the footer's word for it."""
    with reading(path) as file:
        parquet = pq.ParquetFile(file)
        column = parquet.schema_arrow.names[0]
        if "split" in parquet.schema_arrow.names:  # which is the quickest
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
