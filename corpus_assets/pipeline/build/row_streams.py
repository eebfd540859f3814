"""Cut a stream of rows into parts by split and size, for the tables that users declare."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.config.sources import check_name
from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Counts, Part
from corpus_assets.lake.parts import Written
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.util.arrow_types import conformed, size_of

_PART_ROWS, _PART_BYTES, _GROUPS_PER_PART = 1 << 20, 64 << 20, 8
_MOST_SPLITS = 100


class Output(NamedTuple):
    """An output holds some rows of a table, and what became of the records that they are from."""

    rows: pa.Table
    split: str  # unless the rows have a `split` column
    counts: Counts


def write_outputs(
    job: Job, outputs: Iterable[Output | None], rows_per_group: int = _PART_ROWS // _GROUPS_PER_PART
) -> None:
    """Write rows in the order given. Each None ends a step, after which a later try can go on."""
    numbers = (file.part.number for step in job.journal.steps for file in step.written)
    written, counts = list[Written](), job.journal.counts

    def write(numbered: tuple[int, list[Output] | None]) -> tuple[list[Written], Counts] | None:
        number, held = numbered
        if held is None:
            return None
        total, files = reduce(Counts.plus, (output.counts for output in held)), []
        if blocks := [output.rows for output in held if len(output.rows)]:
            rows = job.joined(blocks)
            fitting = math.ceil(len(rows) * _PART_BYTES / _GROUPS_PER_PART / max(size_of(rows), 1))
            for split, own in by_split(rows, held[0].split):
                files.append(
                    job.write_rows(split, number, slices(own, min(fitting, rows_per_group)))
                )
        return files, total

    try:
        for done in job.workers.map(write, _parts(outputs, max(numbers, default=-1) + 1)):
            if done:
                written, counts = written + done[0], counts.plus(done[1])
            else:
                job.journal.add(Step(written=written, counts=counts))
                written = []
    finally:
        job.workers.abandon()  # Threads must stop before the caller closes the outputs' source.


def _parts(
    outputs: Iterable[Output | None], number: int
) -> Iterator[tuple[int, list[Output] | None]]:
    held, rows, size = list[Output](), 0, 0
    for output in outputs:
        if output:
            held.append(output)
            rows, size = rows + len(output.rows), size + size_of(output.rows)
        if held and (output is None or rows >= _PART_ROWS or size >= _PART_BYTES):
            yield number, held
            held, number, rows, size = [], number + (rows > 0), 0, 0
        if output is None:
            yield number, None


def by_split(rows: pa.Table, default: str) -> Iterator[tuple[str, pa.Table]]:
    """Divide rows by their column `split`. Without that column, all are in the default split."""
    names = pc.unique(rows["split"]).to_pylist() if "split" in rows.column_names else [default]
    if len(names) > _MOST_SPLITS:
        raise DataError(f"`split` has over {_MOST_SPLITS} values. Give that column another name.")
    for name in names:
        try:
            check_name("split", name)
        except ValueError as error:
            raise DataError(f"in the column `split`, {error}") from None
        yield name, rows if len(names) == 1 else rows.filter(pc.equal(rows["split"], name))


def slices(rows: pa.Table, length: int) -> Iterator[pa.Table]:
    """Cut rows into row groups of one length."""
    return (rows.slice(start, length) for start in range(0, len(rows), length))


def remaining_batches(
    job: Job, schema: pa.Schema, most_rows: int | None = None
) -> Iterator[tuple[Part, int, pa.Table] | None]:
    """Read the upstream's parts that no step has done, each followed by None.

    A batch comes with its part, and with the number of rows before it in the partition.
    """
    (upstream,), done = job.upstream, len(job.journal.steps)
    before = sum(part.rows for part in upstream.row_parts[:done])
    job.advance(sum(part.bytes for part in upstream.row_parts[:done]))
    for part in upstream.row_parts[done:]:
        for batch in job.batches(upstream, part, upstream.columns, most_rows):
            job.advance(part.bytes * len(batch) // part.rows)
            yield part, before, conformed(pa.table(batch), schema)
            before += len(batch)
        yield None
