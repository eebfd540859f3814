"""Define the orders in which a table's rows can come. Each can be divided, and entered anywhere.

What these give for a seed is frozen: a saved state is only a list of cuts to make again.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from corpus_assets.training.plan.interleaving import Interleaving
from corpus_assets.training.plan.row_ranges import RowRanges
from corpus_assets.training.plan.stable_random import StableRandom
from corpus_assets.util.arrays import Array
from corpus_assets.util.hashing import digest_of


class Chunk(NamedTuple):
    """A chunk names rows to hold in memory at once, and which to deliver if not all as they lie."""

    ranges: RowRanges
    picks: Array | None = None


class Order(ABC):
    """An order is a sequence of a table's rows, planned without reading any."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def share(self, start: int, stop: int) -> "Order":
        """Return the part of this order from `start` to `stop`, perhaps shuffled anew.

        Shares of adjoining ranges are disjoint and complete, and lie close together on disk.
        """

    @abstractmethod
    def chunks(self, skipped: int) -> Iterator[Chunk]:
        """Yield the chunks that deliver this order's rows, without the first `skipped` rows."""
        ...

    def after(self, delivered: int) -> "Order":
        """Return the rows that `chunks(delivered)` gives, though perhaps in another order."""
        return self.share(delivered, len(self))


@dataclass(frozen=True)
class Stored(Order):
    """Give rows as they lie in the files."""

    ranges: RowRanges

    def __len__(self) -> int:
        return len(self.ranges)

    def share(self, start: int, stop: int) -> Order:
        return Stored(self.ranges.cut(start, stop))

    def chunks(self, skipped: int) -> Iterator[Chunk]:
        return map(Chunk, self.ranges.cut(skipped, len(self)).one_by_one())


@dataclass(frozen=True)
class Shuffled(Order):
    """Cut the rows into windows of equal size, and permute each by itself."""

    ranges: RowRanges
    seed: str
    window_rows: int

    def __len__(self) -> int:
        return len(self.ranges)

    def share(self, start: int, stop: int) -> Order:
        if stop - start == len(self):
            return self
        return replace(
            self, ranges=self.ranges.cut(start, stop), seed=digest_of([self.seed, start])
        )

    def chunks(self, skipped: int) -> Iterator[Chunk]:
        while skipped < len(self):
            window = self._rest_of_window(skipped)
            yield from window.chunks(0)
            skipped += len(window)

    def after(self, delivered: int) -> Order:
        if delivered in (0, len(self)):
            return super().after(delivered)
        window = self._rest_of_window(delivered)
        return Chain([window, self.share(delivered + len(window), len(self))])

    def _rest_of_window(self, row: int) -> "_Window":
        windows = -(-len(self) // self.window_rows)
        number = ((row + 1) * windows - 1) // len(self)
        start, stop = (edge * len(self) // windows for edge in (number, number + 1))
        seed = digest_of([self.seed, "window", number])
        return _Window(row - start, stop - start, self.ranges.cut(start, stop), seed)


@dataclass(frozen=True)
class _Range(Order):
    """A range is a stretch of an order that is fixed, so a share only narrows its bounds."""

    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def share(self, start: int, stop: int) -> Order:
        return replace(self, start=self.start + start, stop=self.start + stop)


@dataclass(frozen=True)
class _Window(_Range):
    ranges: RowRanges
    seed: str

    def chunks(self, skipped: int) -> Iterator[Chunk]:
        if skipped < len(self):
            picks = StableRandom(self.seed).permutation(len(self.ranges))
            yield Chunk(self.ranges, picks[self.start + skipped : self.stop])


@dataclass(frozen=True)
class RoundRobin(_Range):
    """Take one row from each partition in turn, until all have ended."""

    partitions: Sequence[RowRanges]
    window_rows: int

    def chunks(self, skipped: int) -> Iterator[Chunk]:
        turns = Interleaving([len(p) for p in self.partitions], [1] * len(self.partitions))
        for start in range(self.start + skipped, self.stop, self.window_rows):
            firsts, lasts, picks = turns.stretch(start, min(start + self.window_rows, self.stop))
            yield Chunk(
                RowRanges.joined(list(map(RowRanges.cut, self.partitions, firsts, lasts))), picks
            )


@dataclass(frozen=True)
class Cycle(_Range):
    """Repeat a table. Passes are made one at a time, since there may be millions."""

    pass_rows: int
    make_pass: Callable[[int], Order]

    def chunks(self, skipped: int) -> Iterator[Chunk]:
        while skipped < len(self):
            current, done = self._pass_at(skipped)
            yield from current.chunks(done)
            skipped += len(current) - done

    def after(self, delivered: int) -> Order:
        if delivered == len(self):
            return Chain([])
        current, done = self._pass_at(delivered)
        return Chain([current.after(done), self.share(delivered + len(current) - done, len(self))])

    def _pass_at(self, row: int) -> tuple[Order, int]:
        number, place = divmod(self.start + row, self.pass_rows)
        offset = number * self.pass_rows
        start, stop = max(self.start - offset, 0), min(self.stop - offset, self.pass_rows)
        return self.make_pass(number).share(start, stop), place - start


class Chain(Order):
    """Give the rows of several orders, one order after another."""

    def __init__(self, orders: Iterable[Order]) -> None:
        nested = (order._orders if isinstance(order, Chain) else [order] for order in orders)
        self._orders: list[Order] = [order for group in nested for order in group if len(order)]
        self._starts = [0, *accumulate(map(len, self._orders))]

    def __len__(self) -> int:
        return self._starts[-1]

    def share(self, start: int, stop: int) -> Order:
        return Chain(order.share(first, last) for order, first, last in self._between(start, stop))

    def chunks(self, skipped: int) -> Iterator[Chunk]:
        for order, first, _ in self._between(skipped, len(self)):
            yield from order.chunks(first)

    def after(self, delivered: int) -> Order:
        return Chain(order.after(first) for order, first, _ in self._between(delivered, len(self)))

    def _between(self, start: int, stop: int) -> Iterator[tuple[Order, int, int]]:
        for index in range(bisect_right(self._starts, start) - 1, len(self._orders)):
            order, offset = self._orders[index], self._starts[index]
            if offset >= stop:
                return
            yield order, max(start - offset, 0), min(stop - offset, len(order))
