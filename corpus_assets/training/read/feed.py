"""Produce one rank's batches, from some point of an epoch to its end."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import WIDTH
from corpus_assets.training.plan.selection import Tail, whole_number
from corpus_assets.training.plan.sharding import Rows, Sharding
from corpus_assets.training.plan.shares import early_ends
from corpus_assets.training.plan.state import History, LoaderState
from corpus_assets.training.read.batches import Batch, as_batch
from corpus_assets.training.read.reader import Columns, Reader

PADDING_KEY = "is_padding"
_BLOCK_ROWS = 2048  # Small batches are cut from one block, to spread the cost of converting.
_BLOCK_ENTRIES = 1 << 20  # A block of long sequences has fewer rows, so that its memory is reused.


class Summary(NamedTuple):
    """A summary says what becomes of the rows that an iteration has before it, over all ranks."""

    rows: int  # delivered, without padding
    padded: int
    dropped: int
    left_out: dict[str, int]  # by table, because a mix stops with its first
    repeated: dict[str, int]  # by table, because a mix cycles
    ends_early: dict[str, int]  # by table: after how many rows of the mix it has run out


class Stretch(NamedTuple):
    """A stretch is the steps of an epoch that had one sharding, from its start or a resume."""

    steps: range
    sharding: Sharding
    rows: Rows  # of all ranks, as they were left when the stretch began


@dataclass(frozen=True)
class Feed:
    """A feed reads one rank's batches, from the state `start` to the end of its epoch."""

    reader: Reader
    rows: Rows  # of the whole epoch
    start: LoaderState
    sharding: Sharding
    rank: int
    tail: Tail

    def __len__(self) -> int:
        whole, rest = divmod(
            self._rows_to_come, self.sharding.world_size * self.sharding.batch_size
        )
        return whole + bool(rest and self.tail != "drop")

    @property
    def summary(self) -> Summary:
        rows = self._rows_to_come
        room = len(self) * self.sharding.world_size * self.sharding.batch_size
        pairs = zip(self.reader.tables, self.rows.orders, strict=True)
        extra = {table.name: len(order) - len(table) for table, order in pairs}
        selection, lengths = self.start.selection, {t.name: len(t) for t in self.reader.tables}
        reads_all = selection.stop == "all" and not selection.budget
        return Summary(
            rows=min(rows, room),
            padded=room - rows if self.tail == "pad" else 0,
            dropped=max(rows - room, 0),
            left_out={name: -count for name, count in extra.items() if count < 0},
            repeated={name: count for name, count in extra.items() if count > 0},
            ends_early=early_ends(lengths, self.rows.weights) if reads_all else {},
        )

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

    def stretches(self, lanes: int | None) -> Iterator[Stretch]:
        """Divide the whole epoch's steps. Without `lanes`, those of a resumed state go on."""
        last = self.start.history[-1][0] if self.start.history else self.sharding
        *earlier, (sharding, before) = self._history(lanes or last.lanes)
        rows, first = self.rows, 0
        for former, batches in earlier:
            yield Stretch(range(first, first + batches), former, rows)
            rows, first = former.left_of(rows, batches), first + batches
        yield Stretch(range(first, first + before + len(self)), sharding, rows)

    def find_step(self, step: int, lanes: int | None) -> tuple[Sharding, Rows, int]:
        """Return a step's sharding, the rows of its lane, and its batch's number among those."""
        stretches = list(self.stretches(lanes))
        if not stretches[-1].steps.stop:
            raise ConfigError("This epoch has no batches, and so no steps.")
        step = whole_number("step", step, below=stretches[-1].steps.stop)
        steps, sharding, rows = next(own for own in stretches if step in own.steps)
        if self.rank >= sharding.world_size:
            raise ConfigError(
                f"Step {step} was taken before a resume, when this rank was not there."
            )
        number, lane = divmod(step - steps.start, sharding.lanes)
        return sharding, sharding.lane(rows, self.rank, lane), number

    def batch_at(self, step: int, lanes: int | None) -> Batch:
        """Read the batch of one step of the epoch."""
        sharding, rows, number = self.find_step(step, lanes)
        (batch,) = replace(self, sharding=sharding)._read(rows, [number])
        return batch

    @property
    def _rows_to_come(self) -> int:
        room = sum(
            sharding.world_size * sharding.batch_size * taken
            for sharding, taken in self.start.history
        )
        return max(len(self.rows) - room, 0)

    def _history(self, lanes: int) -> History:
        """Return the history, ending in the present sharding.

        If the sharding has not changed, the last entry is continued, which also keeps the order.
        """
        history, sharding = self.start.history, self.sharding._replace(lanes=lanes)
        return history if history and history[-1][0] == sharding else (*history, (sharding, 0))

    def _read(self, rows: Rows, numbers: Sequence[int]) -> Iterator[Batch]:
        if not numbers:
            return
        size = self.sharding.batch_size
        widths = (int((field.metadata or {}).get(WIDTH, 1)) for field in self.reader.schema)
        fitting = _BLOCK_ENTRIES // max(widths, default=1)
        per_block = max(min(_BLOCK_ROWS, fitting, *self.start.window_rows) // size, 1)
        end = numbers[-1] + 1
        blocks = self.reader.blocks(
            rows, numbers[0] * size, min(end * size, len(rows)), per_block * size
        )
        with closing(blocks):
            for first in numbers[::per_block]:
                block = self._batch(
                    next(blocks) if first * size < len(rows) else self.reader.no_rows()
                )
                for start in range(0, min(per_block, end - first) * size, size):
                    batch = {name: values[start : start + size] for name, values in block.items()}
                    yield self._padded(batch) if self.tail == "pad" else batch

    def _batch(self, columns: Columns) -> Batch:
        schema, encoded = self.reader.delivered_schema, self.reader.encoding.arrays(columns)
        replaced = encoded.keys() - self.reader.encoding.may_be_null  # The others keep their masks.
        plain = as_batch(columns, pa.schema([f for f in schema if f.name not in replaced]))
        return {name: encoded[name] for name in schema.names if name in encoded} | plain | encoded

    def _padded(self, batch: Batch) -> Batch:
        """Fill a batch with copies of its own rows, or if it is empty of the epoch's first row."""
        size, real = self.sharding.batch_size, len(next(iter(batch.values())))
        if real == 0:
            (first,) = self.reader.blocks(self.rows.share(0, 1), 0, 1, 1)
            batch = self._batch(first)
        if real < size:
            batch = {name: values[np.arange(size) % len(values)] for name, values in batch.items()}
        return batch | {PADDING_KEY: np.arange(size) >= real}
