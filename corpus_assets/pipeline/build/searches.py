"""Build a table of an engine's verdicts, with one part for each part of `games`.

The positions go to the engines in short runs, and the verdicts are logged in order as they come.
A part is written from that log, so its file is the same however often the build broke off.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.config.row_filter import RowFilter, columns_in
from corpus_assets.inputs.engines.uci import Game, Verdict
from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.pipeline.build.engine_pool import EnginePool
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.pipeline.build.row_log import RowLog
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import Searched
from corpus_assets.util.arrays import Array, numbers_of, offsets_of

_ROWS_PER_GROUP, _GAMES_PER_BATCH = 65_536, 2048


class _Run(NamedTuple):
    positions: list[tuple[Game, int]]
    read_bytes: int  # its share of the upstream's, by which progress is shown


class _PartEnd(NamedTuple):
    part: Part
    counts: Counts


def build_searched(job: Job, method: Searched) -> Manifest:
    """Search the chosen positions with an engine for each job, from where the journal ends."""
    log, done = job.journal.next_rows, len(job.journal.steps)
    log.mend()
    logged, parts = sum(1 for _ in log), job.upstream[0].parts
    job.advance(sum(part.bytes for part in parts[:done]))

    def search(item: _Run | _PartEnd) -> tuple[_Run | _PartEnd, list[Verdict]]:
        return item, engines.search(item.positions) if isinstance(item, _Run) else []

    with job.row_filter() as condition, EnginePool(job, method) as engines:
        items = (
            item
            for place, part in enumerate(parts[done:])
            for item in _runs(job, method, condition, engines, part, 0 if place else logged)
        )
        for item, verdicts in job.workers.map(search, items, per_job=2):
            if isinstance(item, _Run):
                log.add(verdicts)
                job.advance(item.read_bytes)
            else:
                written = job.write_rows(item.part.split, item.part.number, _groups(job, log))
                job.journal.add(
                    Step(written=[written], counts=job.journal.counts.plus(item.counts))
                )
                log.path.unlink(missing_ok=True)
                log = job.journal.next_rows
    return job.manifest()


def _runs(
    job: Job,
    method: Searched,
    condition: RowFilter | None,
    engines: EnginePool,
    part: Part,
    skipped: int,
) -> Iterator[_Run | _PartEnd]:
    """Yield the chosen positions of a part but for the first `skipped`, and then its end."""
    upstream, counts = job.upstream[0], Counts()
    reads = [*(method.reads or ()), *columns_in(job.table.where or "", upstream.columns)]
    for games in job.lake.batches(upstream, part, [*dict.fromkeys(reads)], _GAMES_PER_BATCH):
        plies, kept = numbers_of(games["plies"]), method.kept(games)
        kept = np.ones(plies.sum(), np.bool_) if kept is None else kept
        if condition:
            kept &= np.repeat(condition.mask(pa.table(games)), plies)
        counts = counts.plus(Counts(records=int(plies.sum()), filtered=int((~kept).sum())))
        chosen, size = np.flatnonzero(kept), part.bytes * len(games) // part.rows
        done = min(skipped, len(chosen))
        skipped -= done
        job.advance(size * done // len(chosen) if len(chosen) else size)
        positions = _positions(games, chosen[done:])
        while run := list(islice(positions, engines.run_length)):
            before, done = done, done + len(run)
            yield _Run(run, size * done // len(chosen) - size * before // len(chosen))
    yield _PartEnd(part, counts)


def _positions(games: pa.RecordBatch, chosen: Array) -> Iterator[tuple[Game, int]]:
    """Give the game and the ply at each of these places among all plies of a batch."""
    starts = offsets_of(numbers_of(games["plies"]))
    rows, last = np.searchsorted(starts, chosen, side="right") - 1, None
    for row, ply in zip(rows.tolist(), (chosen - starts[rows]).tolist(), strict=True):
        if row != last:
            game, last = Game(*(games[name][row].as_py() for name in Game._fields)), row
        yield game, ply


def _groups(job: Job, log: RowLog) -> Iterator[pa.Table]:
    rows, schema = iter(log), schema_of(job.table.columns)
    while group := list(islice(rows, _ROWS_PER_GROUP)):
        yield pa.table(
            dict(zip(Verdict._fields, zip(*group, strict=True), strict=True)), schema=schema
        )
