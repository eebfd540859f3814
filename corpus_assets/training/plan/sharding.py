"""Divide an epoch's rows among ranks and their workers, and find what they have left."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from corpus_assets.training.plan.interleaving import Interleaving
from corpus_assets.training.plan.orders import Chain, Order


@dataclass(frozen=True)
class Rows:
    """Hold the planned rows of one or more tables, which come interleaved by weight."""

    orders: Sequence[Order]
    weights: Sequence[float]

    def __len__(self) -> int:
        return sum(map(len, self.orders))

    @cached_property
    def interleaving(self) -> Interleaving:
        return Interleaving([len(order) for order in self.orders], self.weights)

    def share(self, start: int, stop: int) -> "Rows":
        """Return a share with about the same fraction of every table, so all ranks see one mix."""
        bounds = zip(
            self._evenly.counts(start).tolist(), self._evenly.counts(stop).tolist(), strict=True
        )
        return Rows([o.share(*b) for o, b in zip(self.orders, bounds, strict=True)], self.weights)

    def after(self, delivered: int) -> "Rows":
        """Return the rows that are left once the first `delivered` have been given out."""
        counts = self.interleaving.counts(min(delivered, len(self))).tolist()
        return Rows([o.after(n) for o, n in zip(self.orders, counts, strict=True)], self.weights)

    @cached_property
    def _evenly(self) -> Interleaving:
        lengths = [len(order) for order in self.orders]
        return Interleaving(lengths, [max(length, 1) for length in lengths])


class Sharding(NamedTuple):
    """A sharding gives each rank an equal share. A rank's batch b comes from lane b % lanes."""

    world_size: int
    batch_size: int
    lanes: int  # a DataLoader's workers, or 1

    def lane(self, rows: Rows, rank: int, lane: int) -> Rows:
        """Return the rows that one lane of one rank reads."""
        start, stop = (-(-len(rows) * edge // self.world_size) for edge in (rank, rank + 1))
        rounds, rest = divmod(stop - start, self.lanes * self.batch_size)
        first, last = (
            edge * rounds * self.batch_size + min(rest, edge * self.batch_size)
            for edge in (lane, lane + 1)
        )
        return rows.share(start + first, start + last)

    def batches_of(self, lane: int, batches: int) -> int:
        """Return how many of a rank's first `batches` batches are this lane's."""
        return len(range(lane, batches, self.lanes))

    def left_of(self, rows: Rows, batches: int) -> Rows:
        """Return the rows that are left once every rank has taken so many batches."""
        return _joined(
            self.lane(rows, rank, lane).after(self.batches_of(lane, batches) * self.batch_size)
            for rank in range(self.world_size)
            for lane in range(self.lanes)
        )


def _joined(several: Iterable[Rows]) -> Rows:
    every = list(several)
    by_table = zip(*(rows.orders for rows in every), strict=True)
    return Rows([Chain(orders) for orders in by_table], every[0].weights)
