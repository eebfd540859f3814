"""Declare the tables of `games.unique` and of `positions.against`.

Each setting is a stage that removes rows: one table lists them, and the next is without them.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext, Derived, without_removed
from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import PARTITION_COLUMNS, PROVENANCE, required
from corpus_assets.spec.methods import COMBINED_CHECKS, Dependency, FromJob, FromTable
from corpus_assets.spec.replay import SAME_COLUMNS, Replay
from corpus_assets.spec.tables import ColumnOrigin, Storage, Table
from corpus_assets.util.arrays import Array, numbers_of
from corpus_assets.util.hashing import scrambled
from corpus_assets.util.imports import deferred

ALL_GAMES, ALL_POSITIONS, LEAKED = "all_games", "all_positions", "leaked_positions"
_EXCLUDED = "excluded_positions"
_ROW = required(
    UPSTREAM_ROW,
    pa.int32(),
    "The row that it is from in its Parquet file of the table before, from 0.",
    "DELTA_BINARY_PACKED",
)


class Offered(NamedTuple):
    """Say which positions a source would have without `against`."""

    holder: Table  # of games, puzzles or positions
    replay: Replay = SAME_COLUMNS  # makes positions of the holder's rows
    where: str | None = None  # a condition on the holder's rows
    settings: dict[str, Any] = {}  # the filters that the replay applies


def unique_games(games: Table) -> tuple[Table, Table, Table]:
    """Declare `all_games`, which reads the files, `repeated_games`, and `games` without those."""
    every = replace(
        games,
        name=ALL_GAMES,
        description="With `unique`: as `games`, with every copy of each game.",
        checks=Checks(),
    )
    repeated = Table(
        name="repeated_games",
        description="One row per copy of a game that `unique` removes, from all partitions.",
        version=1,
        storage=Storage(size_ratio=0.01, scratch_ratio=0.2),
        method=FromJob(
            (Dependency(ALL_GAMES, partitions="all"),),
            deferred("chess.leaks.repeats:build_repeats"),
            combines_partitions=True,
        ),
        columns=(games.columns[0], *PROVENANCE, _ROW),
    )
    return every, repeated, _without(every, repeated.name, games, rows_per_group=2048)


def leak_tables(
    against: Sequence[str], offered: Offered, relatives: Collection[str] = ()
) -> tuple[Table, Table]:
    """Declare `excluded_positions` and `leaked_positions`.

    Of its own source, and of the `relatives` that its rows come from, train is not excluded.
    """
    holder, names = offered.holder.name, sorted(set(against))
    read = (
        Dependency("positions", name, "all", True, alias=name, key="against", if_own=holder)
        for name in names
    )
    excluded = Table(
        name=_EXCLUDED,
        description="One row per distinct position that `against` keeps out of train.",
        version=1,
        settings={"against": names, **offered.settings},
        storage=Storage(size_ratio=0.3, scratch_ratio=0.5),
        method=FromJob(
            tuple(read),
            partial(deferred("chess.leaks.exclusion:build_excluded"), offered, relatives),
            checks=COMBINED_CHECKS,
            combines_partitions=True,
        ),
        columns=(
            required(
                "position_key", pa.uint64(), "Its hash, in which only a legal en passant counts."
            ),
        ),
    )
    leaked = Table(
        name=LEAKED,
        description="One row per position that `against` removes from train.",
        version=1,
        settings=offered.settings,
        built="always",
        storage=Storage(size_ratio=0.1),
        checks=Checks(drop_counters="removed/"),
        method=FromJob(
            (Dependency(holder), Dependency(_EXCLUDED, columns=("position_key",))),
            partial(deferred("chess.leaks.exclusion:build_leaked"), offered),
        ),
        columns=(
            required("game_id", pa.int64(), "The game, as in `positions`."),
            required("ply", pa.int32(), "The ply, as in `positions`."),
            _ROW,
        ),
    )
    return excluded, leaked


def without_leaked_rows(
    against: Sequence[str],
    every: Table,
    completed: Callable[[Table], Table] = lambda table: table,
    relatives: Collection[str] = (),
) -> list[Table]:
    """Declare the tables that lead from `all_positions` to `positions`."""
    like = replace(every, name="positions", description="One row per position that is kept.")
    kept = _without(completed(every), LEAKED, like, rows_per_group=65_536)
    return [*leak_tables(against, Offered(every), relatives), kept]


def unleaked(replay: Replay, rows: pa.RecordBatch, leaked: pa.Table) -> Array:
    """Flag the positions of some games or puzzles that are not among the leaked ones."""
    if not len(leaked):
        return np.ones(replay.lengths(rows).sum(), np.bool_)
    made = pa.table(replay.columns(rows, ["game_id", "ply"]))
    return ~np.isin(ply_hashes(made), ply_hashes(leaked))


def ply_hashes(rows: pa.Table) -> Array:
    """Hash the `game_id` and `ply` of each row."""
    ids, plies = (numbers_of(rows[name].combine_chunks()) for name in ("game_id", "ply"))
    return scrambled(scrambled(ids.view(np.uint64)) + plies.astype(np.uint64))


def _without(every: Table, removals: str, like: Table, rows_per_group: int) -> Table:
    columns = tuple(c for c in every.stored_columns if c not in PARTITION_COLUMNS)
    return Table(
        name=like.name,
        description=like.description,
        version=like.version,
        display=like.display,
        method=FromTable(
            (Dependency(every.name), Dependency(removals, lists_removals=True)),
            partial(_counting, removals),
            rows_per_group,
            reads=tuple(column.name for column in columns),
        ),
        origin=ColumnOrigin(every.origin.is_custom, every.has_columns),
        columns=columns,
    )


def _counting(counter: str, rows: pa.RecordBatch, context: BatchContext) -> Derived:
    kept = without_removed(rows, context)
    return kept._replace(counters={counter: kept.filtered} if kept.filtered else {})
