"""Build `excluded_positions` and `leaked_positions`, in memory that does not grow with either."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.chess.leaks.sorting import sorted_batches
from corpus_assets.chess.leaks.tables import Offered
from corpus_assets.chess.positions.columns import BOARD_NAMES
from corpus_assets.chess.positions.keys import board_keys
from corpus_assets.config.conditions import Condition
from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.lake.parts import Written
from corpus_assets.lake.row_digest import RowDigest
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.spec.batches import UPSTREAM_ROW
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import Array, as_arrow, booleans, numbers_of

_KEY, _GROUPS_PER_PART = "position_key", 32
_KEYS_PER_WINDOW = 1 << 22
_KEYS_AT_ONCE = 1 << 19  # Each search maps all windows again, so it should have many keys.


class _Found(NamedTuple):
    """Hold the key of each of some positions, and where each is from."""

    keys: Array
    game_ids: Array
    plies: Array
    rows: Array


class _SortedKeys(NamedTuple):
    """Search a file of sorted keys a window at a time, since what is mapped counts as memory."""

    path: Path
    length: int

    @classmethod
    def of(cls, job: Job, excluded: Manifest) -> "_SortedKeys":
        path = job.staged.rows.with_name("excluded")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for part in excluded.parts:
                for batch in job.lake.batches(excluded, part, [_KEY]):
                    file.write(numbers_of(batch[0]).data)
        return cls(path, excluded.counts.rows)

    def has(self, keys: Array) -> Array:
        order, found = np.argsort(keys), np.zeros(len(keys), np.bool_)
        keys = keys[order]
        for first in range(0, self.length, _KEYS_PER_WINDOW):
            size = min(_KEYS_PER_WINDOW, self.length - first)
            window = np.memmap(self.path, np.uint64, "r", 8 * first, size)
            some = slice(keys.searchsorted(window[0]), keys.searchsorted(window[-1], "right"))
            found[order[some]] = window[window.searchsorted(keys[some])] == keys[some]
        return found


def _positions(job: Job, offered: Offered, manifest: Manifest, part: Part) -> Iterator[_Found]:
    """Yield the positions of one part that pass the filters."""
    replay, names, first = offered.replay, [*BOARD_NAMES, "game_id", "ply"], 0
    where = Condition(offered.where, offered.holder) if offered.where else None
    reads = {*replay.reads(names), *replay.choosing_reads}
    reads.update(where.columns(manifest.columns) if where else ())
    for rows in job.batches(manifest, part, sorted(reads)):
        lengths, kept = replay.lengths(rows), replay.kept(rows)
        kept = np.ones(lengths.sum(), np.bool_) if kept is None else kept
        if where:
            kept &= np.repeat(where.mask(pa.table(rows)), lengths)
        made = replay.chosen_columns(rows, names, None if kept.all() else kept)
        owners = np.repeat(np.arange(first, first + len(rows), dtype=np.int32), lengths)[kept]
        yield _Found(board_keys(made), numbers_of(made["game_id"]), numbers_of(made["ply"]), owners)
        first += len(rows)
        job.advance(part.bytes * len(rows) // part.rows)


def build_excluded(offered: Offered, relatives: Collection[str], job: Job) -> Manifest:
    """Write the sorted keys of all positions that train must not have."""
    counts, digest = dict.fromkeys(job.table.settings["against"], 0), RowDigest()
    related = {job.table.source, *relatives}

    def keys() -> Iterator[dict[str, Array]]:
        for manifest in job.upstream:
            own = offered if manifest.source == job.table.source else Offered(offered.holder)
            for part in manifest.row_parts:
                if part.split != TRAIN or manifest.source not in related:
                    for found in _positions(job, own, manifest, part):
                        counts[manifest.source] += len(found.keys)
                        yield {_KEY: found.keys}

    def distinct() -> Iterator[pa.Table]:
        last = None
        for batch in sorted_batches(job, "keys", keys()):
            own = numbers_of(batch[0])
            is_first, last = np.append(own[0] != last, own[1:] != own[:-1]), own[-1]
            digest.update(rows := pa.table(batch.filter(booleans(is_first))))
            yield rows

    groups = distinct()
    written = [
        job.write_rows(TRAIN, number, chain([first], islice(groups, _GROUPS_PER_PART - 1)))
        for number, first in enumerate(groups)
    ]
    warnings = {
        name: f"`against` removes nothing for {name}, which has no positions"
        + (" outside train. Give it a `holdout`." if name in related else ".")
        for name, count in counts.items()
        if not count
    }
    records, rows = sum(counts.values()), sum(file.part.rows for file in written)
    total = Counts(records=records, filtered=records - rows)
    job.journal.steps.append(Step(written=written, counts=total, warnings=warnings))
    return job.manifest().model_copy(update={"column_digests": {_KEY: digest.hexdigest()}})


def build_leaked(offered: Offered, job: Job) -> Manifest:
    """List the excluded positions of train, with one part for each part of the upstream."""
    holder, excluded = job.upstream[0], _SortedKeys.of(job, job.upstream[1])

    def write(part: Part) -> tuple[Written, Counts]:
        records = 0

        def groups() -> Iterator[pa.Table]:
            nonlocal records
            for found in _joined(_positions(job, offered, holder, part)):
                records, is_leaked = records + len(found.keys), excluded.has(found.keys)
                columns = (as_arrow(values[is_leaked]) for values in found[1:])
                yield pa.table([*columns], names=["game_id", "ply", UPSTREAM_ROW])

        job.advance(part.bytes * (part.split != TRAIN))
        written = job.write_rows(part.split, part.number, groups() if part.split == TRAIN else ())
        removed = {"removed/against": written.part.rows} if written.part.rows else {}
        return written, Counts(records=records, filtered=records - written.part.rows, other=removed)

    done = len(job.journal.steps)
    job.advance(sum(part.bytes for part in holder.parts[:done]))
    for written, counts in job.workers.map(write, holder.parts[done:]):
        job.journal.add(Step(written=[written], counts=job.journal.counts.plus(counts)))
    return job.manifest()


def _joined(pieces: Iterator[_Found]) -> Iterator[_Found]:
    for first in pieces:
        held = [first]
        while sum(len(own.keys) for own in held) < _KEYS_AT_ONCE and (more := next(pieces, None)):
            held.append(more)
        yield _Found(*map(np.concatenate, zip(*held, strict=True)))
