"""Give puzzles the shape of `games`, so that the same code derives their positions."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.bitboards import BISHOP, KNIGHT, QUEEN, ROOK
from corpus_assets.chess.tables.positions import positions_of
from corpus_assets.kernels.lexing import FILE_OF, RANK_OF, byte_values
from corpus_assets.util.arrays import as_arrow, booleans, numbers_of, offsets_of, string_buffers

_PROMOTION_OF = byte_values({"n": KNIGHT, "b": BISHOP, "r": ROOK, "q": QUEEN}, 0)
_UNKNOWN = {
    "result": pa.int8(),  # a solution may win, or only save a draw
    "white_elo": pa.int16(),
    "black_elo": pa.int16(),
    "clocks_ms": pa.list_(pa.int32()),
    "evals_cp": pa.list_(pa.int32()),
    "evals_mate": pa.list_(pa.int16()),
}


def puzzles_as_games(puzzles: pa.RecordBatch) -> pa.RecordBatch:
    """Make a game of each puzzle's `game_id`, `fen` and `solution`. The solver has even plies."""
    plies = np.diff(numbers_of(puzzles["solution"].offsets))
    moves = pa.ListArray.from_arrays(
        as_arrow(offsets_of(plies)), _packed(puzzles["solution"].flatten())
    )
    columns = {
        **dict(zip(puzzles.schema.names, puzzles.columns, strict=True)),
        "start_fen": puzzles["fen"],
        "chess960": booleans(np.zeros(len(puzzles), np.bool_)),
        "plies": as_arrow(plies),
        "moves": moves,
    }
    return pa.record_batch(columns | {n: pa.nulls(len(puzzles), t) for n, t in _UNKNOWN.items()})


def solver_positions(puzzles: pa.RecordBatch, names: Sequence[str]) -> dict[str, pa.Array]:
    """Compute the named columns of `positions` for the solver's moves."""
    columns = positions_of(puzzles_as_games(puzzles), ["ply", *names])
    is_solvers = booleans(numbers_of(columns["ply"]) % 2 == 0)
    return {name: columns[name].filter(is_solvers) for name in names}


def _packed(uci: pa.Array) -> pa.Array:
    """Pack UCI moves as `games` stores them. A move's last byte is a promotion, or a digit."""
    offsets, text = string_buffers(uci)
    origin, target = (
        FILE_OF[text[starts]].astype(np.uint16) + 8 * RANK_OF[text[starts + 1]].astype(np.uint16)
        for starts in (offsets[:-1], offsets[:-1] + 2)
    )
    promotion = _PROMOTION_OF[text[offsets[1:] - 1]].astype(np.uint16)
    return as_arrow(origin + 64 * target + 4096 * promotion)
