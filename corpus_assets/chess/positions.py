"""Rows of `games` to rows of `positions`: one per move, as things stood before it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.arrays import (
    Array,
    Record,
    allocate,
    booleans,
    nullable,
    read_only,
    string_buffers,
    with_null_markers,
)
from corpus_assets.chess.bitboards import EMPTY, KNIGHT, NO_SQUARE, QUEEN, WHITE
from corpus_assets.chess.board import legal_en_passant, move_parts, new_board, piece_at, play
from corpus_assets.chess.fen import set_start
from corpus_assets.chess.scan import NULL_8, NULL_16, NULL_32
from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import (
    choose,
    eight_bytes,
    inlined,
    kernel,
    put_eight_bytes,
    signed,
    unsigned,
)

_ACTIONS_PER_SQUARE = 73
_ALL_REPLAYED = -1


class _Boards(NamedTuple):
    """The columns that come from replaying the moves."""

    state: Array
    action: Array
    ply: Array
    white_to_move: Array
    castling: Array
    en_passant: Array
    halfmove_clock: Array
    fullmove_number: Array


def positions_of(games: pa.RecordBatch) -> pa.Table:
    moves = games["moves"]
    offsets = read_only(moves.offsets.to_numpy() - moves.offsets[0].as_py())
    count, plies = int(offsets[-1]), np.diff(offsets)
    kinds = np.int16, np.int32, np.bool_, np.uint16, np.int8, np.int32, np.int32
    boards = _Boards(allocate(64 * count, np.int8), *(allocate(count, kind) for kind in kinds))
    played = read_only(moves.flatten().to_numpy())
    failed = _replay(played, offsets, string_buffers(games["start_fen"]), new_board(), boards)
    if failed != _ALL_REPLAYED:
        raise DataError(f"game {games['game_id'][failed]} in `games` cannot be replayed")

    def by_mover(if_white: Array, if_black: Array) -> pa.Array:
        values = allocate(count, if_white.dtype)
        _by_mover(read_only(if_white), read_only(if_black), offsets, boards.white_to_move, values)
        return nullable(values)

    def earlier(name: str, distance: int, null: int, black_sign: int) -> pa.Array:
        lists = games[name]
        given = with_null_markers(lists.values)
        values = allocate(count, given.dtype)
        bounds = read_only(lists.offsets.to_numpy())
        _earlier(given, bounds, offsets, boards.white_to_move, distance, null, black_sign, values)
        return nullable(values)

    white_elo, black_elo, result = (
        with_null_markers(games[name]) for name in ("white_elo", "black_elo", "result")
    )
    states = [None, pa.py_buffer(boards.state)]
    return pa.table(
        {
            "game_id": np.repeat(games["game_id"].to_numpy(), plies),
            "ply": boards.ply,
            "state": pa.Array.from_buffers(pa.binary(64), count, states),
            "action": boards.action,
            "result": by_mover(result, np.where(result == NULL_8, result, -result)),
            "white_to_move": booleans(boards.white_to_move),
            "castling": boards.castling,
            "en_passant": nullable(boards.en_passant),
            "halfmove_clock": boards.halfmove_clock,
            "fullmove_number": boards.fullmove_number,
            "chess960": booleans(np.repeat(games["chess960"].to_numpy(False), plies)),
            "mover_elo": by_mover(white_elo, black_elo),
            "opponent_elo": by_mover(black_elo, white_elo),
            # PGN notes these after a move. The mover's last clock reading is two plies back.
            "clock_ms": earlier("clocks_ms", 2, NULL_32, 1),
            "eval_cp": earlier("evals_cp", 1, NULL_32, -1),
            "eval_mate": earlier("evals_mate", 1, NULL_16, -1),
        }
    )


@inlined
def action_of(move: int) -> int:
    origin, target, promotion = move_parts(move)
    if (promotion == EMPTY) | (promotion == QUEEN):
        return _ACTIONS_PER_SQUARE * origin + target
    sideways = (target & 7) - (origin & 7)
    return _ACTIONS_PER_SQUARE * origin + 64 + 3 * (promotion - KNIGHT) + sideways + 1


@inlined
def _describe(board: Record, out: _Boards, row: int) -> None:
    seen = board.seen_by[unsigned(board.turn)]
    for rank in range(8):
        put_eight_bytes(out.state, 64 * row + 8 * rank, eight_bytes(seen, 8 * rank))
    at = unsigned(row)
    en_passant = legal_en_passant(board)
    out.en_passant[at] = choose(en_passant == NO_SQUARE, NULL_8, en_passant)
    out.white_to_move[at] = board.turn == WHITE
    out.castling[at] = board.castling_rooks & 0xFF | (board.castling_rooks >> 48) & 0xFF00
    out.halfmove_clock[at] = board.halfmove_clock
    out.fullmove_number[at] = board.fullmove_number


@kernel
def _replay(
    moves: Array, offsets: Array, fens: tuple[Array, Array], boards: Array, out: _Boards
) -> int:
    """Returns the first game whose stored start or moves make no sense, or _ALL_REPLAYED."""
    board = boards[0]
    fen_offsets, fen_text = fens
    for game in range(len(offsets) - 1):
        if not set_start(board, fen_text, signed(fen_offsets[game]), signed(fen_offsets[game + 1])):
            return game
        for row in range(offsets[game], offsets[game + 1]):
            move = signed(moves[unsigned(row)])
            origin, _, promotion = move_parts(move)
            if piece_at(board, origin) <= EMPTY or promotion > QUEEN:
                return game
            _describe(board, out, signed(row))
            out.ply[unsigned(row)] = row - offsets[game]
            out.action[unsigned(row)] = action_of(move)
            play(board, move)
    return _ALL_REPLAYED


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
    """For each position, the value noted `distance` plies before its move."""
    for row in range(len(out)):
        out[row] = null
    for game in range(len(offsets) - 1):
        first, first_row = value_offsets[game], offsets[game] + distance
        for ply in range(min(value_offsets[game + 1] - first, offsets[game + 1] - first_row)):
            value, row = values[unsigned(first + ply)], unsigned(first_row + ply)
            out[row] = value if white_to_move[row] | (value == null) else black_sign * value
