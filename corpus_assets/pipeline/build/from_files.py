"""Build a table from a partition's input files.

Three stages overlap on the same threads: unpacking, parsing blocks, and writing parts. The calling
thread only hands work on in order, so the rows do not depend on the number of threads.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.build.holdout import Holdout
from corpus_assets.pipeline.build.input_blocks import (
    FileEnd,
    InputBlock,
    Item,
    PassedOver,
    items_from,
)
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Position, Step
from corpus_assets.pipeline.build.record_counter import RecordCounter
from corpus_assets.pipeline.build.row_streams import slices
from corpus_assets.pipeline.plan.recipes import holdout_of
from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.methods import FromFiles
from corpus_assets.util.arrays import as_arrow, booleans, repeated
from corpus_assets.util.messages import listed
from corpus_assets.util.processes import offloaded

_MOST_LOOSE_BLOCKS = 64  # tiny files give tiny blocks, which are slow to hold and to write
_START = Position(0, 0, 0, 0)


class _Read(NamedTuple):
    input: int
    place: int
    item: Item
    parsed: Parsed | None


def build_from_files(job: Job, method: FromFiles) -> Manifest:
    """Parse a partition's files into parts of rows and rejects, from where the journal ends."""
    counter, steps = RecordCounter(job), job.journal.steps
    holdout = Holdout(job, holdout_of(job.source, job.partition), method.id_column)
    start = (steps[-1].position if steps else None) or _START
    end = _START._replace(input=len(job.upstream[0].inputs))

    def write(numbered: tuple[int, tuple[Step, list[pa.Table]]]) -> Step:
        number, (step, blocks) = numbered
        if blocks:
            part = _joined(job, blocks)
            fullness = max(len(part) / method.rows_per_part, part.nbytes / method.bytes_per_part)
            group_rows = math.ceil(len(part) / fullness / method.groups_per_part)
            step.written = [
                job.write_rows(split, number, slices(rows, group_rows))
                for split, rows in holdout.by_split(part, job.partition.split)
            ]
        return step

    read = job.workers.map(partial(_parse, method), items_from(start, job, method), per_job=2)
    chosen = partial(_meeting, job, holdout)
    parts = _parts(job, _numbered_rows(read, counter, start, chosen), method, counter, end)
    for step in job.workers.map(write, enumerate(parts, len(steps))):
        job.journal.add(step)
    return job.manifest()


def _joined(job: Job, blocks: list[pa.Table]) -> pa.Table:
    """Put blocks end to end, or name their files if their columns do not agree."""
    try:
        return job.joined(blocks)
    except DataError as error:
        files = (name for block in blocks for name in block["file"].unique().to_pylist())
        raise DataError(f"{listed(dict.fromkeys(files))}: {error}") from None


def _meeting(job: Job, holdout: Holdout, rows: pa.Table) -> pa.Table:
    """Keep the rows that meet the table's `where`, which sees them as they would be stored."""
    rows = job.without_forgotten(rows)
    if job.where is None:
        return rows
    labelled = rows.append_column("split", holdout.splits(rows, job.partition.split))
    for name, label in job.partition.id.labels.items():
        labelled = labelled.append_column(name, repeated(label, len(rows)))
    return rows.filter(booleans(job.where.mask(labelled)))


def _parse(method: FromFiles, placed: tuple[int, int, Item]) -> _Read:
    item = placed[-1]
    if not isinstance(item, InputBlock):
        return _Read(*placed, None)
    try:
        return _Read(*placed, offloaded([item.parse])[0] if method.holds_lock else item.parse())
    except DataError as error:
        raise DataError(f"{item.file.name}: {error}") from None


def _numbered_rows(
    read: Iterator[_Read],
    counter: RecordCounter,
    start: Position,
    chosen: Callable[[pa.Table], pa.Table],
) -> Iterator[tuple[Position, pa.Table]]:
    for number, place, item, parsed in read:
        if isinstance(item, PassedOver):
            counter.warn(f"passed over {item.archive}", f"{item.archive}: {item.warning}")
        elif isinstance(item, FileEnd):
            counter.close_file(item.file)
        elif parsed is not None:
            file, position = item.file, Position(number, place, 0, item.file.records)
            is_counted = start.rows_done and (number, place) == (start.input, start.item)
            if is_counted:
                file.records, position = start.records_before, start
            rows = parsed.rows
            records = pc.add(rows["record"], as_arrow(np.array([file.records]))[0])
            rows = rows.set_column(rows.column_names.index("record"), "record", records)
            rows = chosen(rows.append_column("file", repeated(file.name, len(rows))))
            if not is_counted:
                counter.enter(file, parsed, filtered=len(parsed.rows) - len(rows))
            file.records += parsed.records
            yield position, rows


def _parts(
    job: Job,
    blocks: Iterator[tuple[Position, pa.Table]],
    method: FromFiles,
    counter: RecordCounter,
    end: Position,
) -> Iterator[tuple[Step, list[pa.Table]]]:
    held: list[pa.Table] = []
    rows = size = joined_blocks = 0
    for position, block in blocks:
        done = position.rows_done
        while done < len(block):
            held.append(block.slice(done, method.rows_per_part - rows))
            done, rows, size = done + len(held[-1]), rows + len(held[-1]), size + held[-1].nbytes
            if rows == method.rows_per_part or size >= method.bytes_per_part:
                yield counter.step(position._replace(rows_done=done)), held
                held, rows, size, joined_blocks = [], 0, 0, 0
            elif len(held) - joined_blocks > _MOST_LOOSE_BLOCKS:
                held[joined_blocks:] = [_joined(job, held[joined_blocks:]).combine_chunks()]
                joined_blocks += 1
    yield counter.step(end), held
