"""Declare `positions`, which is stored or else replayed when it is read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from corpus_assets.chess.options import PositionsOptions
from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.position_filters import filter_columns, kept_positions
from corpus_assets.errors import ConfigError
from corpus_assets.spec.batches import BatchContext, Derived
from corpus_assets.spec.columns import (
    BOARD,
    HISTORY,
    LABELS,
    PROVENANCE,
    Column,
    Encoding,
    required,
)
from corpus_assets.spec.methods import Dependency, FromTable
from corpus_assets.spec.replay import Replay
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, as_arrow, booleans, numbers_of
from corpus_assets.util.imports import deferred
from corpus_assets.util.messages import unknown

_columns = deferred("chess.tables.positions:positions_of")

CHESS960 = required("chess960", pa.bool_(), "Whether castling follows the rules of Chess960.")
COLUMNS = (
    required("game_id", pa.int64(), "The game or the puzzle that the move is from."),
    required("ply", pa.int32(), "The move's place in the game or the puzzle's solution, from 0."),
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
        "DELTA_BINARY_PACKED",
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
EXTRA_COLUMNS = (
    required("fen", pa.string(), "With `extra`: the position as a FEN."),
    required("san", pa.string(), "With `extra`: the move played, in SAN.", "DICTIONARY"),
    required(
        "material", pa.string(), "With `extra`: the pieces, as KRPvKR, White's first.", "DICTIONARY"
    ),
    required("in_check", pa.bool_(), "With `extra`: whether the mover is in check."),
    required("is_capture", pa.bool_(), "With `extra`: whether the move played takes a piece."),
    Column(
        "time_spent_ms",
        pa.int32(),
        "With `extra`: what the move played took, by the clocks and the increment; null for a "
        "player's first move, and without a TimeControl of one period.",
        "DICTIONARY",
    ),
)
_OWN = {column.name for column in (*COLUMNS, _KEY, *EXTRA_COLUMNS)} | {HISTORY.name}
_BY_MOVER = {"white_to_move": [], "result": ["result"]}
_BY_MOVER |= {name: ["white_elo", "black_elo"] for name in ("mover_elo", "opponent_elo")}
# These need no board. `start_fen` tells who moves first.
_READS = {
    name: ["start_fen", *reads]
    for name, reads in {
        **_BY_MOVER,
        "ply": [],
        "clock_ms": ["clocks_ms"],
        "eval_cp": ["evals_cp"],
        "eval_mate": ["evals_mate"],
        "time_spent_ms": ["clocks_ms", "time_control"],
    }.items()
} | {"game_id": ["game_id"], "chess960": ["chess960"]}
_FOR_A_BOARD = ["moves", "start_fen", "chess960"]
_TEXT_BYTES = {"fen": 64, "tags": 256}  # of a usual value, where that is not about 16


def _reads(names: Sequence[str]) -> tuple[str, ...]:
    lists = (_READS.get(name, _FOR_A_BOARD if name in _OWN else [name]) for name in names)
    return tuple(dict.fromkeys(["plies", *(read for own in lists for read in own)]))


def _lengths(games: pa.RecordBatch) -> Array:
    return numbers_of(games["plies"])


def _first_two(games: pa.RecordBatch, names: Sequence[str]) -> dict[str, pa.Array]:
    twos = as_arrow(np.full(len(games), 2, np.int32))
    cut = games.set_column(games.schema.get_field_index("plies"), "plies", twos)
    made: dict[str, pa.Array] = _columns(cut, [name for name in names if name != "plies"])
    rows = as_arrow(np.arange(2 * len(games)) // 2)
    return made | ({"plies": games["plies"].take(rows)} if "plies" in names else {})


def row_bytes(columns: Sequence[Column]) -> float:
    """Estimate the size in memory of a row with these columns."""

    def size(column: Column) -> float:
        if column.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
            return 4 + (0 if column.is_repeated else _TEXT_BYTES.get(column.name, 16))
        return 0 if pa.types.is_null(column.type) else int(column.type.bit_width) / 8

    return sum(map(size, columns))


def _extra_columns(names: Sequence[str], games: Table) -> list[Column]:
    """Find what `extra` names: one of our six, or a scalar column of `games`."""
    theirs = (*games.columns, *PROVENANCE) if games.has_labels else games.columns
    valid = {c.name: c for c in EXTRA_COLUMNS} | {
        c.name: c if c == PROVENANCE[0] else replace(c, encoding=_of_repeats(c), indexed=False)
        for c in theirs
        if c.name not in _OWN and not (c.is_label or pa.types.is_nested(c.type))
    }
    for name in (name for name in names if name not in valid):
        if name in _OWN or name in LABELS:
            cure = "Set key = true." if name == _KEY.name else "`positions` has it already."
            raise ConfigError(f"in positions.extra, {name!r} cannot be added. {cure}")
        if any(column.name == name for column in theirs):
            raise ConfigError(f"in positions.extra, {name!r} is no single value. Join `games`.")
        if games.has_columns:
            raise ConfigError(f"in positions.extra, {unknown('column', name, valid)}")
    return [valid[name] for name in dict.fromkeys(names) if name in valid]


def _of_repeats(column: Column) -> Encoding:
    return "PLAIN" if column.type == pa.bool_() else "DICTIONARY"


def _derive(
    options: PositionsOptions, names: Sequence[str], games: pa.RecordBatch, _: BatchContext
) -> Derived:
    rows, kept = pa.table(_columns(games, names)), kept_positions(options, games)
    return (
        Derived(rows) if kept is None else Derived(rows.filter(booleans(kept)), int((~kept).sum()))
    )


def positions_table(options: PositionsOptions, games: Table) -> Table:
    """Declare `positions`, with the filters and columns that the options ask for."""
    extra = _extra_columns(options.extra, games)
    columns = (*COLUMNS, *[_KEY] * options.key, *extra)
    of_games = [column for column in extra if column.name not in _OWN]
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
            count_records=lambda games: int(_lengths(games).sum()),
            upstream_rows_per_group=1024,  # a shuffle window then holds some 26 row groups
        ),
        where=options.where,
        replay=Replay(
            _columns,
            _reads,
            _lengths,
            partial(kept_positions, options),
            filter_columns(options),
            frozenset({"material", *(c.name for c in of_games if c.type == pa.string())}),
            frozenset({"game_id", "chess960", *_BY_MOVER, *(c.name for c in of_games)}),
            _first_two,
            row_bytes(columns),
        ),
        columns=columns,
        is_custom=games.is_custom and (bool(of_games) or len(extra) < len({*options.extra})),
        has_columns=games.has_columns or len(extra) == len({*options.extra}),
    )
