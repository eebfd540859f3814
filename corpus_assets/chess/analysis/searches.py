"""Build a table of an engine's verdicts, with one part for each part of its upstream.

The positions that have no label yet go to the engines in short runs, and the verdicts are logged
as they come. A part is written from the labels, so it is the same after any interruption.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from corpus_assets.chess.analysis.engine_pool import EnginePool
from corpus_assets.chess.analysis.known import KEY, earlier_manifests, known_labels, logged_labels
from corpus_assets.chess.analysis.questions import Questions, of_games, of_positions, question_keys
from corpus_assets.chess.analysis.uci import Game
from corpus_assets.chess.options import AnalysisOptions
from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.pipeline.build.row_streams import slices
from corpus_assets.util.arrays import Array, as_arrow, numbers_of, offsets_of

_ROWS_PER_GROUP, _ROWS_PER_BATCH = 65_536, 2048


class _Run(NamedTuple):
    positions: list[tuple[Game, int]]
    keys: list[int]


def build_analysis(options: AnalysisOptions, job: Job) -> Manifest:
    """Label the chosen positions with an engine for each job, from where the journal ends."""
    parts, done = job.upstream[0].row_parts, len(job.journal.steps)
    job.advance(sum(part.bytes for part in parts[:done]))
    earlier = earlier_manifests(job)
    with EnginePool(job, options) as engines:
        for part in parts[done:]:
            log, batches = job.journal.next_rows, list(_questions(job, options, part))
            rows = _labelled(job, engines, earlier, part, batches) if batches else []
            written = job.write_rows(part.split, part.number, rows)
            records = sum(batch.offered for batch in batches)
            counts = Counts(records=records, filtered=records - written.part.rows)
            job.journal.add(Step(written=[written], counts=job.journal.counts.plus(counts)))
            log.path.unlink(missing_ok=True)
    return job.manifest()


def _questions(job: Job, options: AnalysisOptions, part: Part) -> Iterator[Questions]:
    upstream = job.upstream[0]
    choose = of_games if upstream.table == "games" else of_positions
    for batch in job.batches(upstream, part, job.columns_to_read, _ROWS_PER_BATCH):
        is_wanted = job.where.mask(pa.table(batch)) if job.where else np.ones(len(batch), np.bool_)
        yield choose(options, batch, is_wanted)


def _labelled(
    job: Job, engines: EnginePool, earlier: list[Manifest], part: Part, batches: list[Questions]
) -> Iterator[pa.Table]:
    """Search what has no label yet, and return the part's row groups."""
    rows, log = pa.concat_tables(batch.rows for batch in batches), job.journal.next_rows
    keys = question_keys(rows)
    if not job.source.has_files and job.upstream[0].table == "games":
        # A query may have given one id to games with other moves, which need their own labels.
        shared = _with_repeated_ids(job, numbers_of(rows["game_id"].combine_chunks()))
        games = (repr(game).encode() for game, _ in _asked(batches, shared))
        keys[shared] += np.fromiter(map(xxhash.xxh64_intdigest, games), np.uint64)
    distinct, firsts = np.unique(keys, return_index=True)
    log.mend()
    known = known_labels(job, earlier, distinct)
    had = np.concatenate([_keys(known), _keys(logged_labels(log))])
    new, searched = np.sort(firsts[~np.isin(distinct, had)]), 0

    def search(run: _Run) -> list[list[object]]:
        verdicts = engines.search(run.positions)
        return [[*verdict, key] for verdict, key in zip(verdicts, run.keys, strict=True)]

    def progress() -> int:
        return part.bytes * (len(keys) - len(new) + searched + 1) // (len(keys) + 1)

    job.advance(progress())
    for verdicts in job.workers.map(search, _runs(engines, batches, new, keys), per_job=2):
        log.add(verdicts)
        before, searched = progress(), searched + len(verdicts)
        job.advance(progress() - before)
    labels = pa.concat_tables([known, logged_labels(log)])
    order = np.argsort(had := _keys(labels))
    labels = labels.take(as_arrow(order[np.searchsorted(had, keys, sorter=order)]))
    for name in labels.column_names:
        rows = rows.append_column(name, labels[name])
    return slices(rows.combine_chunks(), _ROWS_PER_GROUP)


def _keys(labels: pa.Table) -> Array:
    return numbers_of(labels[KEY].combine_chunks())


def _with_repeated_ids(job: Job, ids: Array) -> Array:
    """Find the places of the ids that several games of the upstream partition have."""
    upstream, distinct = job.upstream[0], np.unique(ids)
    counts = np.zeros(len(distinct), np.int64)
    for part in upstream.row_parts:
        for batch in job.batches(upstream, part, ["game_id"]):
            own = numbers_of(batch["game_id"])
            np.add.at(counts, np.searchsorted(distinct, own[np.isin(own, distinct)]), 1)
    return np.flatnonzero(np.isin(ids, distinct[counts > 1]))


def _asked(batches: list[Questions], places: Array) -> Iterator[tuple[Game, int]]:
    """Yield the game and the ply at each of some sorted places among the batches' rows."""
    starts = offsets_of(np.array([len(batch.rows) for batch in batches]))
    by_batch = np.split(places, np.searchsorted(places, starts[1:-1]))
    for batch, start, own in zip(batches, starts, by_batch, strict=False):
        yield from batch.ask(own - start)


def _runs(engines: EnginePool, batches: list[Questions], new: Array, keys: Array) -> Iterator[_Run]:
    """Cut the positions at the places `new` into runs."""
    positions, own = _asked(batches, new), iter(keys[new].tolist())
    while run := list(islice(positions, engines.run_length)):
        yield _Run(run, list(islice(own, len(run))))
