"""Name rows by where they lie, so that an epoch can be planned without reading any."""

from collections.abc import Iterator, Sequence

import numpy as np

from corpus_assets.util.arrays import Array


class RowRanges:
    """Hold a sequence of rows as ranges within a table's row groups."""

    def __init__(self, groups: Array, starts: Array, lengths: Array) -> None:
        has_rows = lengths > 0
        self.groups = groups[has_rows]
        self.starts = starts[has_rows]
        self.lengths = lengths[has_rows]
        self._ends = np.cumsum(self.lengths)

    @classmethod
    def whole(cls, groups: Array, rows_by_group: Array) -> "RowRanges":
        """Return all rows of these row groups, with the groups in the order given."""
        return cls(groups, np.zeros(len(groups), np.int64), rows_by_group[groups])

    @classmethod
    def joined(cls, several: Sequence["RowRanges"]) -> "RowRanges":
        """Concatenate several sequences of rows."""
        fields = zip(*((p.groups, p.starts, p.lengths) for p in several), strict=True)
        return cls(*map(np.concatenate, fields))

    def __len__(self) -> int:
        return int(self._ends[-1]) if len(self._ends) else 0

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.groups.tolist(), self.starts.tolist(), self.lengths.tolist(), strict=True)

    def cut(self, start: int, stop: int) -> "RowRanges":
        """Return the rows from `start` to `stop`, counted along this sequence."""
        span = slice(
            np.searchsorted(self._ends, start, "right"), np.searchsorted(self._ends, stop) + 1
        )
        ends, lengths = self._ends[span], self.lengths[span]
        skipped = np.maximum(start - (ends - lengths), 0)
        kept = lengths - skipped - np.maximum(ends - stop, 0)
        return RowRanges(self.groups[span], self.starts[span] + skipped, kept)

    def at(self, picks: Array) -> tuple[Array, Array]:
        """Give the row group of some rows of this sequence, and their places in those groups."""
        ranges = np.searchsorted(self._ends, picks, "right")
        return self.groups[ranges], (self.starts + self.lengths - self._ends)[ranges] + picks

    def one_by_one(self) -> Iterator["RowRanges"]:
        """Yield each range as a sequence of its own."""
        for at in range(len(self.groups)):
            yield RowRanges(
                *(field[at : at + 1] for field in (self.groups, self.starts, self.lengths))
            )
