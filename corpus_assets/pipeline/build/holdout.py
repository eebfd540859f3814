"""Draw rows for holdout splits: by their ids, so that copies stay together, or by `holdout_by`."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa

from corpus_assets.config.row_filter import RowFilter
from corpus_assets.pipeline.build.job import Job
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import Array, as_arrow, is_present, numbers_of, repeated

# It is frozen, since it decides which rows are held out. Null, empty and ? are never drawn.
_DRAW = "md5_number_lower(nullif(nullif(({}\n)::VARCHAR, ''), '?'))"
_NEVER = np.uint64(2**64 - 1)


class Holdout:
    """A holdout gives draws to its splits in order from `start` up, and all others to the rest."""

    def __init__(
        self, job: Job, shares: Mapping[str, float], id_column: str | None, start: float = 0
    ) -> None:
        self.shares, self._id_column, self._labels = shares, id_column, job.labels(TRAIN)
        self._start = np.uint64(int(start * 2**64))
        self._limits = np.array([int(s * 2**64) for s in accumulate(shares.values())], np.uint64)
        expressions = job.source.settings.holdout_by if shares else ()
        self._draws = [RowFilter(job.table.name, _DRAW.format(text)) for text in expressions]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for draw in self._draws:
            draw.close()

    def splits(self, rows: pa.Table, rest: str) -> pa.Array:
        """Name each row's split."""
        return pa.array([*self.shares, rest]).take(as_arrow(self._places(rows)))

    def by_split(self, rows: pa.Table, rest: str) -> Iterator[tuple[str, pa.Table]]:
        """Yield each split that gets some of the rows, with those rows."""
        if not self.shares:
            yield rest, rows
            return
        places = self._places(rows)
        for place, split in enumerate([*self.shares, rest]):
            if (chosen := places == place).any():
                yield split, rows.filter(chosen)

    def _places(self, rows: pa.Table) -> Array:
        if self._draws:
            for name in (name for name in self._labels if name not in rows.column_names):
                rows = rows.append_column(name, repeated(self._labels[name], len(rows)))
            draws = np.minimum.reduce([self._drawn(draw.values(rows)) for draw in self._draws])
        else:
            draws = rows[self._id_column].to_numpy().view(np.uint64) - self._start
        return np.asarray(np.searchsorted(self._limits, draws, side="right"))

    def _drawn(self, hashes: pa.ChunkedArray) -> Array:
        values = hashes.combine_chunks()
        return np.where(is_present(values), numbers_of(values) - self._start, _NEVER)
