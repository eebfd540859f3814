"""Declare `positions`, which is stored or else replayed by the loader."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from corpus_assets.chess.options import PositionsOptions
from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.position_filters import filter_columns, kept_positions
from corpus_assets.spec.batches import BatchContext, Derived
from corpus_assets.spec.columns import BOARD, Column, required
from corpus_assets.spec.methods import Dependency, FromTable
from corpus_assets.spec.tables import Replay, Table
from corpus_assets.util.arrays import booleans, numbers_of
from corpus_assets.util.imports import deferred

_columns = deferred("chess.tables.positions:positions_of")

CHESS960 = required("chess960", pa.bool_(), "Whether castling follows the rules of Chess960.")
COLUMNS = (
    required("game_id", pa.int64(), "The game, as in `games`."),
    required("ply", pa.int32(), "The move's place in the game, from 0."),
    required(
        "state",
        BOARD,
        "The board as 64 int8, a1 first, rank by rank. Pawn, knight, bishop, rook, queen and "
        "king are 1 to 6, positive for the mover's pieces. The board is never flipped.",
    ),
    required(
        "action",
        pa.int16(),
        "The move played: `73*from + to`, or for a promotion to knight, bishop or rook "
        "(p = 0, 1, 2) `73*from + 64 + 3*p + to_file - from_file + 1`.",
        "DICTIONARY",
    ),
    Column(
        "result",
        pa.int8(),
        "1 if the mover went on to win, 0 for a draw, -1 for a loss; null if unknown.",
    ),
    required("white_to_move", pa.bool_(), "Whether White is the mover."),
    required(
        "castling",
        pa.uint16(),
        "The rooks that may still castle: bits 0 to 7 for a1 to h1, 8 to 15 for a8 to h8.",
    ),
    Column("en_passant", pa.int8(), "The square of a legal en passant capture, or null."),
    required(
        "halfmove_clock",
        pa.int32(),
        "Plies since the last capture or pawn move.",
        "DICTIONARY",
    ),
    required("fullmove_number", pa.int32(), "The move number, as in a FEN."),
    CHESS960,
    Column("mover_elo", pa.int16(), "The mover's rating."),
    Column("opponent_elo", pa.int16(), "The opponent's rating."),
    Column(
        "clock_ms",
        pa.int32(),
        "The mover's clock after their previous move; null before their first.",
        "DICTIONARY",
    ),
    Column("eval_cp", pa.int32(), "This position's eval, in centipawns for the mover."),
    Column("eval_mate", pa.int16(), "Moves to mate from here, positive if the mover mates."),
)
_KEY = required("position_key", pa.uint64(), "Polyglot's Zobrist hash. Only with `key = true`.")
# Beside those that replay the moves.
_READS = {
    "game_id": ["game_id"],
    "result": ["result"],
    "mover_elo": ["white_elo", "black_elo"],
    "opponent_elo": ["white_elo", "black_elo"],
    "clock_ms": ["clocks_ms"],
    "eval_cp": ["evals_cp"],
    "eval_mate": ["evals_mate"],
}


def _reads(names: Sequence[str]) -> tuple[str, ...]:
    others = (read for name in names for read in _READS.get(name, ()))
    return tuple(dict.fromkeys(["plies", "moves", "start_fen", "chess960", *others]))


def _derive(
    options: PositionsOptions, names: Sequence[str], games: pa.RecordBatch, _: BatchContext
) -> Derived:
    rows, kept = pa.table(_columns(games, names)), kept_positions(options, games)
    return (
        Derived(rows) if kept is None else Derived(rows.filter(booleans(kept)), int((~kept).sum()))
    )


def positions_table(options: PositionsOptions) -> Table:
    """Declare `positions`, with the filters and columns that the options ask for."""
    columns = (*COLUMNS, _KEY) if options.key else COLUMNS
    names = [column.name for column in columns]
    return Table(
        name="positions",
        display=display.POSITIONS,
        size_ratio=2.25,
        description="One row per move: the moment before it, from the mover's side.",
        version=1,
        settings=options.model_dump(exclude_defaults=True),
        method=FromTable(
            (Dependency("games"),),
            reads=_reads(names),
            transform=partial(_derive, options, names),
            count_records=lambda games: int(numbers_of(games["plies"]).sum()),
            upstream_rows_per_group=1024,  # a shuffle window then holds some 26 row groups
        ),
        where=options.where,
        replay=Replay(
            "plies", partial(kept_positions, options), filter_columns(options), _columns, _reads
        ),
        columns=columns,
    )
