"""Give the rows of any table of positions the columns that `positions` has."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings.positions import Positions, fens, uci_moves
from corpus_assets.chess.options import PositionChoice
from corpus_assets.chess.positions.columns import (
    BOARD_NAMES,
    COUNTERS,
    LONE_COLUMNS,
    has_boards,
    is_evaluations,
    move_column,
)
from corpus_assets.chess.positions.fens import Setups, castle_as_in_chess960, set_up
from corpus_assets.chess.positions.keys import position_ids
from corpus_assets.chess.tables.position_filters import kept_rows
from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Derived
from corpus_assets.spec.columns import schema_of
from corpus_assets.util.arrays import Array, as_arrow, booleans, is_present, numbers_of
from corpus_assets.util.arrow_types import conformed

Columns = Mapping[str, pa.Array]
_SCHEMA = schema_of(LONE_COLUMNS)
_FIRST_COUNTS = {"halfmove_clock": 0, "fullmove_number": 1, "ply": 0}


def boards_of(given: Columns, with_moves: bool = False) -> dict[str, pa.Array]:
    """Return the columns of the board and its counters, and if asked `action`, in our types.

    They are the table's own, or else come from its `fen`. A wrong value is a DataError.
    """
    names = [*BOARD_NAMES, *COUNTERS, *["action"] * with_moves]
    move = move_column(given) if with_moves else None
    is_number = move == "action" and pa.types.is_integer(given["action"].type)
    texts = given[move] if move and not is_number else None
    if not has_boards(given):
        made = _sound(set_up(given["fen"], texts, _known_chess960(given))).columns(names)
        given = made | ({"action": given["action"]} if is_number else {})
    elif texts is not None:
        boards = boards_of(given)
        setups = _sound(set_up(fens_of(boards), texts, numbers_of(boards["chess960"])))
        return boards | setups.columns(["action"])
    count = len(given["state"])
    own = {name: given[name] for name in names if name in given}
    for name, values in own.items():
        if values.type != (field := _SCHEMA.field(name)).type or values.null_count:
            own[name] = conformed(pa.table({name: values}), pa.schema([field]))[0].combine_chunks()
    lacking = (name for name in names if name not in own)
    return own | {name: _filled(name, count) for name in lacking}


def _known_chess960(given: Columns) -> Array | None:
    if "chess960" in given:
        return numbers_of(given["chess960"].cast(pa.bool_()).fill_null(False))
    # The FENs of `evaluations` come from played games, so their castling rights are never stale.
    return castle_as_in_chess960(given["fen"]) if is_evaluations(given) else None


def fens_of(boards: Columns) -> pa.Array:
    """Write as FENs what `boards_of` gave."""
    return fens(Positions.of(boards), *(numbers_of(boards[name]) for name in COUNTERS))


def checked(boards: Columns) -> Setups:
    """Check what `boards_of` gave, with any `action`. An impossible row is a DataError."""
    moves = None
    if (actions := boards.get("action")) is not None:
        numbers = np.where(is_present(actions), numbers_of(actions), np.int16(0))
        moves = pc.if_else(actions.is_valid(), uci_moves(Positions.of(boards), numbers), "")
    return _sound(set_up(fens_of(boards), moves, numbers_of(boards["chess960"])))


def completed(choice: PositionChoice, extra: Sequence[str], rows: pa.Table) -> Derived:
    """Fill in what a branch's upstream lacks, and keep the chosen positions."""
    given = {name: rows[name].combine_chunks() for name in rows.column_names}
    boards = boards_of(given, with_moves=True)
    made = {"ply": _filled("ply", len(rows)), **given, **boards}
    if "game_id" not in given:
        made["game_id"] = as_arrow(position_ids(boards))
    if "score" in given and "eval_cp" not in given and not has_boards(given):
        made["eval_cp"] = given["score"]  # as in `evaluations`
    if is_evaluations(given) and "ply" in given:  # There, `ply` is that of the move before.
        made["ply"] = pc.add(given["ply"], 1)
    if lacking := [name for name in extra if name not in given]:
        made |= checked(boards).columns(lacking)
    whole = pa.table(made)
    kept = kept_rows(choice, conformed(whole, _SCHEMA))
    return Derived(whole.filter(booleans(kept)), int((~kept).sum()))


def _filled(name: str, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(_FIRST_COUNTS.get(name), _SCHEMA.field(name).type), count)


def _sound(setups: Setups) -> Setups:
    for _, detail in setups.refusals.values():
        raise DataError(f"a row holds no usable position: {detail}. Leave it out with `where`.")
    return setups
