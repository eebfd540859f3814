"""Take from several sequences in turn, by weight, and compute any stretch of that directly."""

from collections.abc import Sequence

import numpy as np

from corpus_assets.util.arrays import Array


class Interleaving:
    """An interleaving merges sequences by weight, the same way every time.

    Row j of a sequence is due at time (j + 1/2) / weight. Ties go to the earlier sequence.
    """

    def __init__(self, lengths: Sequence[int], weights: Sequence[float]) -> None:
        self._lengths, self._weights = np.array(lengths, np.int64), np.array(weights, np.float64)
        # When each sequence ends, and about how many rows have been due by then.
        ends = self._lengths / self._weights
        order = np.argsort(ends, kind="stable")
        going_on = np.append(np.cumsum(self._weights[order][::-1])[::-1][1:], 0)
        self._times = np.append(0, ends[order])
        self._totals = np.append(0, np.cumsum(self._lengths[order]) + going_on * ends[order])

    def counts(self, rows: int) -> Array:
        """Return how many of the first `rows` rows come from each sequence."""
        return self.stretch(rows, rows)[0]

    def stretch(self, start: int, stop: int) -> tuple[Array, Array, Array]:
        """Return the counts at `start` and at `stop`, and the order of the rows between them.

        That order indexes those rows as they would lie one sequence after another.
        """
        if len(self._lengths) == 1:
            return np.array([start]), np.array([stop]), np.arange(stop - start)
        margin = len(self._lengths) + 1  # each count is within one of its estimate
        first, last = (
            self._counts_before(float(np.interp(rows, self._totals, self._times)))
            for rows in (start - margin, stop + margin)
        )
        owners = np.repeat(np.arange(len(first)), last - first)
        numbers = np.arange(len(owners)) + (last - np.cumsum(last - first))[owners]
        by_time = np.argsort((numbers + 0.5) / self._weights[owners], kind="stable")
        early, wanted, _ = np.split(by_time, [start - first.sum(), stop - first.sum()])
        before = first + np.bincount(owners[early], minlength=len(first))
        taken = np.bincount(owners[wanted], minlength=len(first))
        shifts = np.cumsum(taken) - taken - before
        return before, before + taken, numbers[wanted] + shifts[owners[wanted]]

    def place_of(self, sequence: int, row: int) -> int:
        """Return where one row of one sequence comes among all rows."""
        counts = self._counts_before(time := (row + 0.5) / self._weights[sequence])
        is_tied = ((counts + 0.5) / self._weights == time) & (counts < self._lengths)
        return int(counts.sum() + is_tied[:sequence].sum())

    def _counts_before(self, time: float) -> Array:
        counts = np.ceil(np.minimum(time * self._weights, self._lengths + 1) - 0.5).astype(np.int64)
        counts -= (counts - 0.5) / self._weights >= time  # These two steps correct rounding errors.
        counts += (counts + 0.5) / self._weights < time
        return np.asarray(np.clip(counts, 0, self._lengths))
