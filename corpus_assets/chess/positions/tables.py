"""Declare the tables of positions that stand alone, in a `positions` source or in a branch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from corpus_assets.chess.analysis.table import positions_analysis_table
from corpus_assets.chess.leaks.tables import ALL_POSITIONS, without_leaked_rows
from corpus_assets.chess.options import (
    AnyPositionsOptions,
    PositionBranchOptions,
    PositionTablesOptions,
)
from corpus_assets.chess.positions.columns import BOARD_NAMES, LONE_COLUMNS
from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.positions_table import BOARD_EXTRAS, optional_columns
from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import Column
from corpus_assets.spec.domain import Shape
from corpus_assets.spec.methods import Branched, BuildMethod
from corpus_assets.spec.tables import Table
from corpus_assets.util.imports import deferred

_completed = deferred("chess.positions.rows:completed")


def first_positions(options: AnyPositionsOptions) -> tuple[Table, list[str]]:
    """Declare the first table, yet without its method, and name the columns that options add."""
    extra = optional_columns(options, BOARD_EXTRAS)
    of_the_move = (replace(c, required=c.name not in ("san", "is_capture")) for c in extra)
    table = Table(
        name=ALL_POSITIONS if options.against else "positions",
        display=display.POSITIONS,
        description="With `against`: as `positions`, with those that it removes."
        if options.against
        else "One row per position, from the mover's side. `action` may be null.",
        version=1,
        settings=options.model_dump(exclude={"against"}, exclude_defaults=True),
        method=BuildMethod(()),
        columns=(*LONE_COLUMNS, *of_the_move),
    )
    return table, [column.name for column in extra]


def tables_from_positions(
    options: PositionTablesOptions, first: Table, completed: Callable[[Table], Table]
) -> Iterator[Table]:
    """Declare the tables that follow the first."""
    if against := options.positions.against:
        lineage = first.method.lineage if isinstance(first.method, Branched) else ()
        yield from without_leaked_rows(against, first, completed, dict(lineage).keys())
    yield positions_analysis_table(options.analysis)


def _converts(given: Column) -> bool:
    """Tell whether a column is one of ours that a query has widened, or a move as text."""
    is_ours = any(column.name == given.name for column in LONE_COLUMNS)
    is_number = pa.types.is_integer(given.type) and given.name != "game_id"
    is_respelt = (given.name, given.type) in [("state", pa.binary()), ("action", pa.string())]
    return is_ours and (is_number or is_respelt)


def _shape(given: PositionBranchOptions) -> Shape:
    if (options := given.positions).where:
        raise ConfigError("`positions.where` is about games. Put the condition in `where`.")
    first, extra = first_positions(options)
    return Shape(
        first=first,
        needs=BOARD_NAMES,
        or_needs=("fen",),
        needs_in_words="the board of `positions` or a `fen`",
        options=PositionBranchOptions,
        later=tables_from_positions,
        rows_per_group=65_536,
        converts=_converts,
        complete=partial(_completed, options, extra),
        gives_way=True,
        with_options=_shape,
    )


SHAPE = _shape(PositionBranchOptions())
