"""Derive rows of `positions` from rows of `games`: one per move, as things stood before it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings.games import written
from corpus_assets.chess.encodings.move_codes import ACTIONS_PER_SQUARE
from corpus_assets.chess.pgn.scan import NULL_8, NULL_16, NULL_32
from corpus_assets.chess.rules.bitboards import EMPTY, KNIGHT, NO_SQUARE, QUEEN
from corpus_assets.chess.rules.board import (
    castling_bits,
    legal_en_passant,
    move_parts,
    new_board,
    play,
)
from corpus_assets.chess.rules.move_values import (
    CAPTURES,
    FLAGS,
    IN_CHECK,
    KEY,
    UNDO_RECORD,
    move_values,
)
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.chess.rules.undo import histories
from corpus_assets.chess.rules.zobrist import polyglot_numbers
from corpus_assets.chess.tables.board_columns import BOARD, HISTORY
from corpus_assets.chess.tables.material import materials
from corpus_assets.kernels.jit import (
    choose,
    eight_bytes,
    inlined,
    kernel,
    put_eight_bytes,
    signed,
    unsigned,
)
from corpus_assets.kernels.lexing import SPACE, at
from corpus_assets.util.arrays import (
    Array,
    Record,
    allocate,
    as_arrow,
    is_present,
    nullable,
    numbers_of,
    offsets_of,
    read_only,
    string_buffers,
    with_null_markers,
)

# This matches only a single period. A later period adds time, which would hide the time spent.
_TIME_CONTROL = r"^\s*\d+(?:\.\d+)?\s*(?:\+\s*(?P<increment>\d{1,6}(?:\.\d+)?)\s*)?$"
_BLACK_MOVES = ord("b")


class _Boards(NamedTuple):
    """Hold the columns that come from replaying the moves."""

    state: Array
    action: Array
    castling: Array
    en_passant: Array
    halfmove_clock: Array
    fullmove_number: Array


def positions_of(games: pa.RecordBatch, names: Sequence[str]) -> dict[str, pa.Array]:
    """Compute the named columns of `positions`, doing only the work that they need.

    Any other name is a column of `games`, whose value is repeated for each of a game's positions.
    """
    plies = numbers_of(games["plies"])
    offsets = read_only(offsets_of(plies))
    count = int(offsets[-1])

    @cache
    def played() -> Games:
        replayed = Games.of(games)
        check_replayed(ALL_REPLAYED if np.array_equal(replayed.offsets, offsets) else 0)
        return replayed

    @cache
    def boards() -> _Boards:
        kinds = np.int16, np.uint16, np.int8, np.int32, np.int32
        out = _Boards(allocate(64 * count, np.int8), *(allocate(count, kind) for kind in kinds))
        check_replayed(_replay(played(), new_board(), out))
        return out

    @cache
    def turns() -> tuple[Array, Array]:
        """Number the plies and tell whose they are, which needs no board."""
        out = allocate(count, np.int32), allocate(count, np.bool_)
        _count_turns(offsets, string_buffers(games["start_fen"]), *out)
        return out

    def of_game(name: str) -> pa.Array:
        values = games[name]
        rows = as_arrow(np.repeat(np.arange(len(games), dtype=np.int32), plies))
        return (values.dictionary_encode() if values.type == pa.string() else values).take(rows)

    def time_spent() -> pa.Array:
        before, after = (with_null_markers(earlier("clocks_ms", d, NULL_32, 1)) for d in (2, 0))
        increments = np.repeat(_increments_ms(games["time_control"]), plies)
        is_known = (before != NULL_32) & (after != NULL_32) & (increments != NULL_32)
        return nullable(np.where(is_known, before - after + increments, np.int32(NULL_32)))

    def by_mover(if_white: Array, if_black: Array) -> pa.Array:
        values = allocate(count, if_white.dtype)
        _by_mover(read_only(if_white), read_only(if_black), offsets, turns()[1], values)
        return nullable(values)

    def result() -> pa.Array:
        for_white = with_null_markers(games["result"])
        return by_mover(for_white, np.where(for_white == NULL_8, for_white, -for_white))

    def rating(*sides: str) -> pa.Array:
        return by_mover(*(with_null_markers(games[f"{side}_elo"]) for side in sides))

    def earlier(name: str, distance: int, null: int, black_sign: int) -> pa.Array:
        lists = games[name]
        given = with_null_markers(lists.values)
        values, bounds = allocate(count, given.dtype), read_only(numbers_of(lists.offsets))
        _earlier(given, bounds, offsets, turns()[1], distance, null, black_sign, values)
        return nullable(values)

    def key() -> pa.Array:
        return as_arrow(move_values(played(), KEY, np.uint64, polyglot_numbers()))

    flags = cache(lambda: move_values(played(), FLAGS, np.uint8))

    makers: dict[str, Callable[[], pa.Array]] = {
        "game_id": lambda: as_arrow(np.repeat(numbers_of(games["game_id"]), plies)),
        "state": lambda: pa.Array.from_buffers(BOARD, count, [None, pa.py_buffer(boards().state)]),
        "result": result,
        "en_passant": lambda: nullable(boards().en_passant),
        "chess960": lambda: as_arrow(np.repeat(numbers_of(games["chess960"]), plies)),
        "mover_elo": lambda: rating("white", "black"),
        "opponent_elo": lambda: rating("black", "white"),
        # PGN notes clocks and evals after a move, so the mover's last clock is two plies back.
        "clock_ms": lambda: earlier("clocks_ms", 2, NULL_32, 1),
        "eval_cp": lambda: earlier("evals_cp", 1, NULL_32, -1),
        "eval_mate": lambda: earlier("evals_mate", 1, NULL_16, -1),
        "position_key": key,
        "ply": lambda: as_arrow(turns()[0]),
        "white_to_move": lambda: as_arrow(turns()[1]),
        "fen": lambda: written(played(), "fen", is_by_game=False),
        "san": lambda: written(played(), "san", is_by_game=False),
        "material": lambda: materials(played()),
        "in_check": lambda: as_arrow(flags() & IN_CHECK != 0),
        "is_capture": lambda: as_arrow(flags() & CAPTURES != 0),
        "time_spent_ms": time_spent,
        HISTORY.name: lambda: histories(offsets, move_values(played(), UNDO_RECORD, np.int64)),
    }

    def column(name: str) -> pa.Array:
        if name in makers:
            return makers[name]()
        return as_arrow(getattr(boards(), name)) if name in _Boards._fields else of_game(name)

    return {name: column(name) for name in names}


def _increments_ms(time_controls: pa.Array) -> Array:
    coded = time_controls.dictionary_encode()
    found = pc.extract_regex(coded.dictionary, _TIME_CONTROL).to_pylist()
    known = [round(1000 * float(own["increment"] or 0)) if own else NULL_32 for own in found]
    places = np.where(is_present(coded), numbers_of(coded.indices), len(known))
    return np.array([*known, NULL_32], np.int32)[places]


@inlined
def action_of(move: int) -> int:
    """Return the number that the `action` column stores for a packed move."""
    origin, target, promotion = move_parts(move)
    if (promotion == EMPTY) | (promotion == QUEEN):
        return ACTIONS_PER_SQUARE * origin + target
    sideways = (target & 7) - (origin & 7)
    return ACTIONS_PER_SQUARE * origin + 64 + 3 * (promotion - KNIGHT) + sideways + 1


@inlined
def _describe(board: Record, out: _Boards, row: int) -> None:
    seen = board.seen_by[unsigned(board.turn)]
    for rank in range(8):
        put_eight_bytes(out.state, 64 * row + 8 * rank, eight_bytes(seen, 8 * rank))
    place = unsigned(row)
    en_passant = legal_en_passant(board)
    out.en_passant[place] = choose(en_passant == NO_SQUARE, NULL_8, en_passant)
    out.castling[place] = castling_bits(board)
    out.halfmove_clock[place] = board.halfmove_clock
    out.fullmove_number[place] = board.fullmove_number


@kernel
def _replay(games: Games, boards: Array, out: _Boards) -> int:
    board, offsets = boards[0], games.offsets
    for game in range(len(offsets) - 1):
        if not start_game(board, games, game):
            return game
        for row in range(offsets[game], offsets[game + 1]):
            move = signed(games.moves[unsigned(row)])
            if not is_playable(board, move):
                return game
            _describe(board, out, signed(row))
            out.action[unsigned(row)] = action_of(move)
            play(board, move)
    return ALL_REPLAYED


@inlined
def _black_starts(text: Array, start: int, end: int) -> bool:
    """Read a FEN's second field. In Chess960, the castling rights may be a lone `b` too."""
    while start < end and at(text, start) != SPACE:
        start += 1
    return start + 1 < end and at(text, start + 1) == _BLACK_MOVES


@kernel
def _count_turns(
    offsets: Array, fens: tuple[Array, Array], plies: Array, white_to_move: Array
) -> None:
    bounds, text = fens
    for game in range(len(offsets) - 1):
        first = unsigned(offsets[game])
        parity = unsigned(_black_starts(text, signed(bounds[game]), signed(bounds[game + 1])))
        for ply in range(unsigned(offsets[game + 1]) - first):
            plies[first + ply], white_to_move[first + ply] = ply, ply & unsigned(1) == parity


@kernel
def _by_mover(
    if_white: Array, if_black: Array, offsets: Array, white_to_move: Array, out: Array
) -> None:
    for game in range(len(offsets) - 1):
        white, black = if_white[game], if_black[game]
        for row in range(unsigned(offsets[game]), unsigned(offsets[game + 1])):
            out[row] = white if white_to_move[row] else black


@kernel
def _earlier(
    values: Array,
    value_offsets: Array,
    offsets: Array,
    white_to_move: Array,
    distance: int,
    null: int,
    black_sign: int,
    out: Array,
) -> None:
    """Give each position the value that was noted `distance` plies before its move."""
    for row in range(len(out)):
        out[row] = null
    for game in range(len(offsets) - 1):
        first, first_row = value_offsets[game], offsets[game] + distance
        for ply in range(min(value_offsets[game + 1] - first, offsets[game + 1] - first_row)):
            value, row = values[unsigned(first + ply)], unsigned(first_row + ply)
            out[row] = value if white_to_move[row] | (value == null) else black_sign * value
