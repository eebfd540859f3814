"""Produce one rank's batches, from some point of an epoch to its end."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corpus_assets.training.plan.selection import Tail
from corpus_assets.training.plan.sharding import Rows, Sharding
from corpus_assets.training.plan.shares import early_ends
from corpus_assets.training.plan.state import History, LoaderState
from corpus_assets.training.read.batches import Batch
from corpus_assets.training.read.chess_encodings import Encodings
from corpus_assets.training.read.reader import Reader

PADDING_KEY = "is_padding"
_BLOCK_ROWS = 2048  # small batches are cut from one, which spreads the cost of converting it


class _Counts(NamedTuple):
    rows: int  # delivered, without padding
    padded: int
    dropped: int
    left_out: dict[str, int]  # by table, because a mix stops with its first
    repeated: dict[str, int]  # by table, because a mix cycles


class Summary(_Counts):
    """A summary says what becomes of the rows that an iteration has before it, over all ranks."""

    # By table: after how many rows it has run out, so that the mix leaves its weights. It is no
    # part of the tuple, which programs may unpack.
    ends_early: dict[str, int] = {}

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, ends_early={self.ends_early})"


@dataclass(frozen=True)
class Feed:
    """A feed reads one rank's batches, from the state `start` to the end of its epoch."""

    reader: Reader
    rows: Rows  # of the whole epoch
    start: LoaderState
    sharding: Sharding
    rank: int
    tail: Tail
    encodings: Encodings

    def __len__(self) -> int:
        whole, rest = divmod(
            self._rows_to_come, self.sharding.world_size * self.sharding.batch_size
        )
        return whole + bool(rest and self.tail != "drop")

    @property
    def summary(self) -> Summary:
        rows, room = (
            self._rows_to_come,
            len(self) * self.sharding.world_size * self.sharding.batch_size,
        )
        pairs = zip(self.reader.tables, self.rows.orders, strict=True)
        extra = {table.name: len(order) - len(table) for table, order in pairs}
        summary = Summary(
            rows=min(rows, room),
            padded=room - rows if self.tail == "pad" else 0,
            dropped=max(rows - room, 0),
            left_out={name: -count for name, count in extra.items() if count < 0},
            repeated={name: count for name, count in extra.items() if count > 0},
        )
        if self.start.selection.stop == "all" and not self.start.selection.budget:
            lengths = {table.name: len(table) for table in self.reader.tables}
            summary.ends_early = early_ends(lengths, self.rows.weights)
        return summary

    def state_after(self, batches: int, lanes: int) -> LoaderState:
        """Return the state once every rank has taken so many more batches, over so many lanes."""
        if batches == 0:
            return self.start
        *earlier, (sharding, before) = self._history(lanes)
        return self.start.model_copy(update={"history": (*earlier, (sharding, before + batches))})

    def batches(self, lanes: int, lane: int, skipped: int) -> Iterator[Batch]:
        """Yield batch number `lane` and every `lanes`th after it, less the first `skipped`."""
        *earlier, (sharding, before) = self._history(lanes)
        rows, lane = self.rows, (lane + before) % lanes
        for former, batches in earlier:
            rows = former.left_of(rows, batches)
        first, last = (sharding.batches_of(lane, taken) for taken in (before, before + len(self)))
        yield from self._read(sharding.lane(rows, self.rank, lane), range(first + skipped, last))

    @property
    def _rows_to_come(self) -> int:
        room = sum(
            sharding.world_size * sharding.batch_size * taken
            for sharding, taken in self.start.history
        )
        return max(len(self.rows) - room, 0)

    def _history(self, lanes: int) -> History:
        """Return the history, ending in the present sharding.

        If that is the same as the last one, it goes on, which keeps the order too.
        """
        history, sharding = self.start.history, self.sharding._replace(lanes=lanes)
        return history if history and history[-1][0] == sharding else (*history, (sharding, 0))

    def _read(self, rows: Rows, numbers: Sequence[int]) -> Iterator[Batch]:
        if not numbers:
            return
        size, schema = self.sharding.batch_size, self.reader.delivered_schema
        per_block = max(min(_BLOCK_ROWS, *self.start.window_rows) // size, 1)
        end = numbers[-1] + 1
        blocks = self.reader.blocks(
            rows, numbers[0] * size, min(end * size, len(rows)), per_block * size
        )
        with closing(blocks):
            for first in numbers[::per_block]:
                block = self.encodings.batch(
                    next(blocks) if first * size < len(rows) else self.reader.no_rows(), schema
                )
                for start in range(0, min(per_block, end - first) * size, size):
                    batch = {name: values[start : start + size] for name, values in block.items()}
                    yield self._padded(batch) if self.tail == "pad" else batch

    def _padded(self, batch: Batch) -> Batch:
        """Fill a batch with copies of its own rows, or if it is empty of the epoch's first row."""
        size, real = self.sharding.batch_size, len(next(iter(batch.values())))
        if real == 0:
            (first,) = self.reader.blocks(self.rows.share(0, 1), 0, 1, 1)
            batch = self.encodings.batch(first, self.reader.delivered_schema)
        if real < size:
            batch = {name: values[np.arange(size) % len(values)] for name, values in batch.items()}
        return batch | {PADDING_KEY: np.arange(size) >= real}
