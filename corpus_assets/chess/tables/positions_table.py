"""Declare `positions`, which is stored or else replayed when it is read."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.chess.leaks.players import HELD_OUT, PlayerDraw
from corpus_assets.chess.leaks.tables import LEAKED, Offered, leak_tables, unleaked
from corpus_assets.chess.options import AnyPositionsOptions, PositionChoice, PositionsOptions
from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.board_columns import BOARD, HISTORY
from corpus_assets.chess.tables.position_filters import filter_columns, kept_positions
from corpus_assets.errors import ConfigError
from corpus_assets.spec.batches import BatchContext, Derived
from corpus_assets.spec.columns import LABELS, PROVENANCE, Column, Encoding, required
from corpus_assets.spec.methods import Dependency, FromTable
from corpus_assets.spec.replay import Replay
from corpus_assets.spec.tables import ColumnOrigin, Storage, Table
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
KEY = required("position_key", pa.uint64(), "Polyglot's Zobrist hash. Only with `key = true`.")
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
    HELD_OUT,
)
BOARD_EXTRAS = EXTRA_COLUMNS[:-2]  # Only games have clocks and players.
OWN = {column.name for column in (*COLUMNS, KEY, *EXTRA_COLUMNS)} | {HISTORY.name}
_BY_MOVER = {"white_to_move": [], "result": ["result"]}
_BY_MOVER |= {name: ["white_elo", "black_elo"] for name in ("mover_elo", "opponent_elo")}
# These columns need no board. `start_fen` tells who moves first.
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
_TEXT_BYTES = {"fen": 64, "tags": 256}  # Any other text is taken to have 16 bytes.


def _reads(names: Sequence[str], of_players: Sequence[str] = ()) -> tuple[str, ...]:
    known = _READS | {HELD_OUT.name: ["start_fen", *of_players]}
    lists = (known.get(name, _FOR_A_BOARD if name in OWN else [name]) for name in names)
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


def optional_columns(
    options: AnyPositionsOptions, ours: Sequence[Column], games: Table | None = None
) -> list[Column]:
    """Find what `key` and `extra` add: some of our columns, or scalar columns of the games."""
    names, theirs = options.extra, games.columns if games else ()
    theirs += PROVENANCE if games and games.origin.has_labels else ()
    valid = {c.name: c for c in ours} | {
        c.name: c if c == PROVENANCE[0] else replace(c, encoding=_of_repeats(c), indexed=False)
        for c in theirs
        if c.name not in OWN and not (c.is_label or pa.types.is_nested(c.type))
    }
    for name in (name for name in names if name not in valid):
        if name == KEY.name or name in LABELS or any(name == c.name for c in COLUMNS):
            cure = "Set key = true." if name == KEY.name else "`positions` has it already."
            raise ConfigError(f"in positions.extra, {name!r} cannot be added. {cure}")
        if games and any(column.name == name for column in theirs):
            cure = f"Join `{games.name}`."
            raise ConfigError(f"in positions.extra, {name!r} is no single value. {cure}")
        if games is None or games.has_columns:
            raise ConfigError(f"in positions.extra, {unknown('column', name, valid)}")
    return [KEY] * options.key + [valid[name] for name in dict.fromkeys(names) if name in valid]


def _of_repeats(column: Column) -> Encoding:
    return "PLAIN" if column.type == pa.bool_() else "DICTIONARY"


def derived(
    replay: Replay, names: Sequence[str], games: pa.RecordBatch, context: BatchContext
) -> Derived:
    """Make the stored rows that a replay would give."""
    rows, kept, counters = pa.table(replay.columns(games, names)), replay.kept(games), {}
    if replay.spared and len(context.removals):
        kept = np.ones(len(rows), np.bool_) if kept is None else kept
        spared = replay.spared(games, context.removals)
        kept, counters = kept & spared, {LEAKED: int((kept & ~spared).sum())}
    if kept is None:
        return Derived(rows)
    return Derived(rows.filter(booleans(kept)), int((~kept).sum()), counters)


def with_leak_tables(
    options: AnyPositionsOptions, positions: Table, holder: Table, relatives: Collection[str] = ()
) -> tuple[Table, ...]:
    """Return `positions` without what `against` removes, after the tables that find that."""
    replay, method = positions.storage.replay, positions.method
    assert replay
    assert isinstance(method, FromTable)
    if not options.against:
        return (positions,)
    filters = options.model_dump(include={*PositionChoice.model_fields}, exclude_defaults=True)
    earlier = leak_tables(
        options.against, Offered(holder, replay, method.where, filters), relatives
    )
    replay = replace(
        replay,
        spared=partial(unleaked, replay),
        removal_reads=frozenset({"game_id", "ply"}),
        choosing_reads=(*replay.choosing_reads, *replay.reads(["game_id", "ply"])),
    )
    method = replace(
        method,
        dependencies=(*method.dependencies, Dependency(LEAKED, lists_removals=True)),
        transform=partial(derived, replay, [column.name for column in positions.columns]),
    )
    storage = positions.storage._replace(replay=replay)
    return *earlier, replace(positions, method=method, storage=storage)


def _with_players(
    draw: PlayerDraw, table: Table, games: pa.RecordBatch, names: Sequence[str]
) -> dict[str, pa.Array]:
    if HELD_OUT.name not in names:
        return dict(_columns(games, names))
    made = _columns(games, ["white_to_move", *(name for name in names if name != HELD_OUT.name)])
    white, black = (np.repeat(own, _lengths(games)) for own in draw.flags(table, pa.table(games)))
    made[HELD_OUT.name] = as_arrow(np.where(numbers_of(made["white_to_move"]), white, black))
    return {name: made[name] for name in names}


def positions_table(options: PositionsOptions, games: Table, sources: Sequence[Any] = ()) -> Table:
    """Declare `positions`, given the settings of its source and of those upstream."""
    extra = optional_columns(options, EXTRA_COLUMNS, games)
    columns, draw = (*COLUMNS, *extra), PlayerDraw.of(sources) if HELD_OUT in extra else None
    of_games = [column for column in extra if column.name not in OWN]
    names = [column.name for column in columns]
    replay = Replay(
        partial(_with_players, draw, games) if draw else _columns,
        partial(_reads, of_players=draw.reads(games) if draw else ()),
        _lengths,
        partial(kept_positions, options),
        filter_columns(options),
        frozenset({"material", *(c.name for c in of_games if c.type == pa.string())}),
        frozenset({"game_id", "chess960", *_BY_MOVER, *(c.name for c in of_games)}),
        _first_two,
        row_bytes(columns),
    )
    is_all_known = len(extra) == len({*options.extra}) + options.key
    settings = options.model_dump(exclude={"against"}, exclude_defaults=True)
    return Table(
        name="positions",
        display=display.POSITIONS,
        description="One row per move: the moment before it, from the mover's side.",
        version=1,
        settings=settings | ({"holdout": draw._asdict()} if draw else {}),
        method=FromTable(
            (Dependency("games"),),
            reads=tuple(replay.reads(names)),
            transform=partial(derived, replay, names),
            count_records=lambda games: int(_lengths(games).sum()),
            upstream_rows_per_group=1024,  # a shuffle window then holds some 26 row groups
            where=options.where,
        ),
        storage=Storage(size_ratio=2.25, replay=replay),
        columns=columns,
        origin=ColumnOrigin(
            is_custom=games.origin.is_custom and (bool(of_games) or not is_all_known),
            is_known=games.has_columns or is_all_known,
        ),
    )
