"""Build `repeated_games` out of core.

Games are numbered in the order in which they survive: the other splits and then train, each by
partition and row. DuckDB sorts them by id, and every game after the first of its id is a repeat.
"""

from collections.abc import Iterator
from itertools import accumulate, groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from corpus_assets.chess.leaks.sorting import sorted_batches
from corpus_assets.lake.manifest import Counts, Manifest, Part, Slice
from corpus_assets.lake.parts import Written
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.spec.batches import UPSTREAM_ROW
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import Array, as_arrow, numbers_of
from corpus_assets.util.hashing import digest_of

_ROWS_AT_ONCE = 1 << 20


def build_repeats(job: Job) -> Manifest:
    """Write a part of repeats for each part of `all_games` that has some."""
    parts = [(manifest, part) for manifest in job.upstream for part in manifest.parts]
    parts.sort(key=lambda pair: pair[1].split == TRAIN)
    firsts = np.array([0, *accumulate(part.rows for _, part in parts)])

    def numbered(index: int) -> Iterator[dict[str, Array]]:
        manifest, part = parts[index]
        read = job.lake.batches(manifest, part, ["game_id"], _ROWS_AT_ONCE, spans_groups=True)
        first = firsts[index]
        for batch in read:
            yield {"id": numbers_of(batch[0]), "number": first + np.arange(len(batch))}
            first += len(batch)
        job.advance(part.bytes)

    by_id = sorted_batches(job, "ids", (own for i in range(len(parts)) for own in numbered(i)))
    repeats = sorted_batches(job, "repeats", _later_copies(by_id))
    written = dict[tuple[str, str], tuple[int, Written]]()
    for index, pieces in groupby(_by_part(repeats, firsts), itemgetter(0)):
        manifest, part = parts[index]
        rows = np.concatenate([*map(itemgetter(1), pieces)]) - firsts[index]
        file = job.write_rows(TRAIN, index, [_described(job, manifest, part, rows)])
        written[manifest.address.partition.key, part.name] = len(written), file
    files, records = [file for _, file in written.values()], int(firsts[-1])
    counts = Counts(records=records, filtered=records - sum(file.part.rows for file in files))
    job.journal.steps.append(Step(written=files, counts=counts))
    slices = {}
    for manifest in job.upstream:
        key = manifest.address.partition.key
        own = [written.get((key, part.name)) for part in manifest.parts]
        slices[key] = Slice(
            upstream=manifest.digest,
            digest=digest_of([pair and pair[1].row_digest for pair in own]),
            parts=[pair[0] if pair else None for pair in own],
        )
    return job.manifest().model_copy(update={"slices": slices})


def _later_copies(by_id: Iterator[pa.RecordBatch]) -> Iterator[dict[str, Array]]:
    last = None
    for batch in by_id:
        ids = numbers_of(batch["id"])
        is_later, last = np.append(ids[0] == last, ids[1:] == ids[:-1]), ids[-1]
        yield {"number": numbers_of(batch["number"])[is_later]}


def _by_part(repeats: Iterator[pa.RecordBatch], firsts: Array) -> Iterator[tuple[int, Array]]:
    for batch in repeats:
        numbers = numbers_of(batch[0])
        indices, starts = np.unique(np.searchsorted(firsts, numbers, "right"), return_index=True)
        yield from zip((indices - 1).tolist(), np.split(numbers, starts[1:]), strict=True)


def _described(job: Job, manifest: Manifest, part: Part, rows: Array) -> pa.Table:
    games = pa.Table.from_batches(job.lake.batches(manifest, part, ["game_id", "file", "record"]))
    return games.take(as_arrow(rows)).append_column(UPSTREAM_ROW, as_arrow(rows.astype(np.int32)))
