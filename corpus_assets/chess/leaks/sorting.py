"""Sort more numbers than memory holds."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa

from corpus_assets.pipeline.build.job import Job
from corpus_assets.util.arrays import Array, as_arrow
from corpus_assets.util.scratch import ArrowFiles, spilling_database

_ROWS_PER_BATCH = 1 << 17


def sorted_batches(
    job: Job, name: str, given: Iterable[dict[str, Array]]
) -> Iterator[pa.RecordBatch]:
    """Write columns to the job's staging folder, and yield their rows sorted by all of them."""
    (folder := job.staged.rows.with_name(name)).mkdir(parents=True)
    batches = (pa.record_batch({n: as_arrow(values) for n, values in own.items()}) for own in given)
    if (first := next(batches, None)) is None:
        return
    with pa.ipc.new_file(path := os.fspath(folder / "unsorted"), first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
    with spilling_database(folder / "spill", job.workers.jobs) as database:
        database.register("unsorted", ArrowFiles([path], first.schema))
        for batch in database.sql("FROM unsorted ORDER BY ALL").to_arrow_reader(_ROWS_PER_BATCH):
            job.advance(0)
            yield from filter(len, [batch])
    os.unlink(path)
