"""Give room on disk to work that may be larger than memory."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import Array

_MEMORY_PER_JOB_MB = 200
_ZEROS = 1 << 20  # bytes that are written at once
QUERY_MB = 1000  # for users' queries, which may join and sort anything
_MOST_THREADS = 4  # keeps DuckDB's memory under a gigabyte on any machine


def spilling_database(spill: Path, jobs: int, least_mb: int = 0) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB whose memory is bounded, and that puts what does not fit in a folder."""
    threads = min(jobs, _MOST_THREADS)
    return duckdb.connect(
        config={
            "threads": threads,
            "memory_limit": f"{max(_MEMORY_PER_JOB_MB * max(threads, 2), least_mb)}MB",
            "temp_directory": os.fspath(spill),
        }
    )


def write_zeros(path: Path, size: int) -> None:
    """Make a file of zeros to map. A sparse file would crash the process on a full disk."""
    with path.open("wb") as file:
        file.writelines(bytes(min(size - done, _ZEROS)) for done in range(0, size, _ZEROS))


@dataclass(frozen=True)
class ArrowFiles:
    """Give some columns of Arrow IPC files as one table, which DuckDB reads a batch at a time.

    From a pyarrow dataset, DuckDB would read ahead without bound.
    """

    paths: Sequence[str]
    schema: pa.Schema

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for path in self.paths:
            with pa.OSFile(path) as file:
                names = pa.ipc.open_file(file).schema.names
                wanted = pa.ipc.IpcReadOptions(
                    included_fields=list(map(names.index, self.schema.names)), use_threads=False
                )
                reader = pa.ipc.open_file(file, options=wanted)
                yield from map(reader.get_batch, range(reader.num_record_batches))

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self.schema, iter(self)).__arrow_c_stream__()


class RecordFile:
    """Keep records of one size in a file, by number. A mapped file would count as memory."""

    def __init__(self, path: Path, dtype: np.dtype) -> None:
        self.dtype, self._file = dtype, path.open("w+b", buffering=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, first: int, records: Array) -> None:
        """Write consecutive records, of which the first has the given number."""
        rest, offset = records.view(np.uint8).data, first * self.dtype.itemsize
        while rest:
            count = os.pwrite(self._file.fileno(), rest, offset)
            rest, offset = rest[count:], offset + count

    def take(self, numbers: Array) -> Array:
        """Read the records with these numbers, which have to ascend."""
        records, size = np.empty(len(numbers), self.dtype), self.dtype.itemsize
        room, descriptor = records.view(np.uint8).data, self._file.fileno()
        firsts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1)
        edges = [*(firsts * size).tolist(), len(room)]
        for start, end, offset in zip(
            edges, edges[1:], (numbers[firsts] * size).tolist(), strict=False
        ):
            os.preadv(descriptor, [room[start:end]], offset)
        return records
