"""Join records end to end, and cut the result into sequences of one length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.sequences.encoder import Encoded
from corpus_assets.spec.batches import INPUT_IDS, UPSTREAM_ROWS
from corpus_assets.util.arrays import Array, as_arrow, lists, offsets_of

NO_REST: tuple[list[int], ...] = ([], [], [0])


class Joined(NamedTuple):
    """Hold tokens end to end, and where records start among them."""

    ids: Array
    starts: Array
    rows: Array  # in the upstream: of the record before the first start, and of each start

    @classmethod
    def after(cls, rest: tuple[list[int], ...], encoded: Encoded, first_row: int) -> "Joined":
        """Put some records after a rest, which holds the same three fields as lists."""
        (ids, starts, rows), lengths = rest, encoded.lengths
        own = (len(ids) + np.cumsum(lengths) - lengths)[lengths > 0]
        return cls(
            np.concatenate([np.array(ids, encoded.ids.dtype), encoded.ids]),
            np.concatenate([np.array(starts, np.int64), own]),
            np.concatenate([rows, first_row + np.flatnonzero(lengths)]),
        )

    def between(self, start: int, end: int) -> "Joined":
        first, last = np.searchsorted(self.starts, [start, end])
        starts = self.starts[first:last] - start
        return Joined(self.ids[start:end], starts, self.rows[first : last + 1])

    def groups(self, length: int, rows: int) -> Iterator[pa.Table]:
        """Yield the sequences, so many rows at a time."""
        for start in range(0, len(self.ids), rows * length):
            yield self.between(start, start + rows * length)._sequences(length)

    def _sequences(self, length: int) -> pa.Table:
        size = len(self.ids)
        bounds = np.minimum(np.arange(0, size + length, length), size)
        firsts = np.searchsorted(self.starts, bounds)
        # A sequence that does not begin with a record goes on with the one before its first start.
        is_continued = np.append(self.starts, size)[firsts[:-1]] != bounds[:-1]
        going_on = firsts[:-1][is_continued]
        rows = np.insert(self.rows[1:], going_on, self.rows[going_on]).astype(np.int32)
        return pa.table(
            {
                INPUT_IDS: lists(bounds, self.ids),
                "document_starts": lists(firsts, (self.starts % length).astype(np.int32)),
                "is_short": as_arrow(np.diff(bounds) < length),
                UPSTREAM_ROWS: lists(firsts + offsets_of(is_continued), rows),
            }
        )
