"""Plan the order of all rows of one epoch, before they are divided among ranks."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from corpus_assets.errors import ConfigError
from corpus_assets.training.plan.orders import Chain, Cycle, Order, RoundRobin, Shuffled, Stored
from corpus_assets.training.plan.row_ranges import RowRanges
from corpus_assets.training.plan.sharding import Rows
from corpus_assets.training.plan.shares import (
    near_one,
    refuse_overdrawn,
    rows_by_budget,
    rows_by_stop,
)
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.plan.stable_random import StableRandom
from corpus_assets.training.plan.state import LoaderState
from corpus_assets.util.hashing import digest_of

# A window's size counts all columns, read or not, so the choice of columns never changes the order.
# Tables with grids get a larger window: neighbouring rows are alike, and are not held twice.
_WINDOW_BYTES, _GRID_WINDOW_BYTES = 96 << 20, 192 << 20
_MOST_WINDOW_ROWS = 1 << 21
_MOST_ROWS = 1 << 48  # Floats count exactly up to here.
_MOST_WINDOWS_READ = 4  # Where a condition keeps few rows, a window reads at most 4 windows' worth.


def window_rows(tables: Sequence[TableSnapshot]) -> list[int]:
    """Return how many rows of each table are held in memory at once."""
    sizes = []
    for table in tables:
        budget = _GRID_WINDOW_BYTES if table.has_grids else _WINDOW_BYTES
        rows = min(budget / table.row_bytes, _MOST_WINDOW_ROWS) / len(tables)
        sizes.append(math.ceil(rows * min(1, _MOST_WINDOWS_READ * table.kept_fraction)))
    return sizes


def epoch_rows(tables: Sequence[TableSnapshot], state: LoaderState) -> Rows:
    """Plan all rows of the state's epoch, by its order, seed, weights, `stop` and budget."""
    selection, epoch = state.selection, state.epoch
    weights, lengths = near_one(list(selection.tables.values())), [len(table) for table in tables]
    orders, wanted = list[Order](), rows_by_stop(lengths, weights, selection.stop)
    if selection.budget:
        refuse_overdrawn(selection.budget, selection.tables, lengths)
        wanted = rows_by_budget(selection.budget, list(selection.tables.values()))
    for table, window, rows in zip(tables, state.window_rows, wanted, strict=True):
        if rows > _MOST_ROWS:
            raise ConfigError(
                f'With stop="cycle" and these weights, an epoch would take {rows:.3g} rows of '
                f"{table.name}, which is over {_MOST_ROWS:.3g}. Bring the weights closer together."
            )
        make_pass = partial(
            _pass, table, selection.order, window, [selection.seed, epoch, table.name]
        )
        if rows > len(table):
            orders.append(Cycle(0, rows, len(table), make_pass))
        else:
            orders.append(make_pass(0).share(0, rows) if rows else Chain([]))
    return Rows(orders, weights)


def _pass(table: TableSnapshot, order: str, window: int, seed: object, number: int) -> Order:
    if order == "stored":
        return Stored(RowRanges.whole(np.arange(len(table.rows_by_group)), table.rows_by_group))
    if order == "round_robin":
        # The month changes fastest, so that neighbouring rows are of different months.
        ids = [manifest.address.partition for manifest in table.manifests]
        turns = sorted(range(len(ids)), key=lambda at: (ids[at].shard or "", ids[at].month or ""))
        partitions = [RowRanges.whole(table.groups_of(at), table.rows_by_group) for at in turns]
        return RoundRobin(0, len(table), partitions, window)
    return Shuffled(_scattered(table, [seed, number]), digest_of([seed, number]), window)


def _scattered(table: TableSnapshot, seed: object) -> RowRanges:
    """Shuffle the row groups, spreading each partition's evenly so that a window holds many."""
    random, places = StableRandom(seed), []
    for partition in range(len(table.manifests)):
        count = len(table.groups_of(partition))
        places.append((random.permutation(count) + random.fractions(count)) / max(count, 1))
    ranges = RowRanges.whole(np.argsort(np.concatenate(places), kind="stable"), table.rows_by_group)
    # Starting anywhere gives a rank other rows each epoch, even from a single row group.
    start = int(random.fractions(1)[0] * len(ranges))
    return RowRanges.joined([ranges.cut(start, len(ranges)), ranges.cut(0, start)])
