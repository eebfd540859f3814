"""Pack into one integer all that it takes to go from the position after a move to the one before.

That is 8 bytes for each earlier position of a shuffled row, where a board would take 64.
"""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.bitboards import EMPTY, KING, NO_SQUARE, PAWN, ROOK
from corpus_assets.chess.rules.board import (
    castled_squares,
    castling_bits,
    castling_rook,
    is_castling,
    legal_en_passant,
    move_parts,
    new_board,
    piece_at,
    play,
)
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.kernels.jit import inlined, kernel, signed, unsigned
from corpus_assets.util.arrays import Array, Record, allocate, as_arrow

# Where each field starts. For castling, the target is the rook's square.
_TARGET, _MOVED, _TAKEN, _CASTLED, _EN_PASSANT, _CASTLING, _CLOCK = 6, 12, 15, 18, 19, 26, 42


def histories(games: Games) -> pa.Array:
    """Give each position the undo records of its game so far, as a view that copies none."""
    records = allocate(len(games.moves), np.int64)
    check_replayed(_record_all(games, new_board(), records))
    starts = np.repeat(games.offsets[:-1], np.diff(games.offsets)).astype(np.int32)
    sizes = np.arange(len(records), dtype=np.int32) - starts
    return pa.ListViewArray.from_arrays(as_arrow(starts), as_arrow(sizes), as_arrow(records))


@kernel
def _record_all(games: Games, boards: Array, records: Array) -> int:
    board = boards[0]
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(unsigned(games.offsets[game]), unsigned(games.offsets[game + 1])):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            records[row] = _record(board, move)
            play(board, move)
    return ALL_REPLAYED


@inlined
def _record(board: Record, move: int) -> int:
    origin, target, _ = move_parts(move)
    record = origin | piece_at(board, origin) << _MOVED | board.halfmove_clock << _CLOCK
    record |= castling_bits(board) << _CASTLING | legal_en_passant(board) + 1 << _EN_PASSANT
    if is_castling(board, move):
        rook = castling_rook(board, origin, target > origin) & 63
        return signed(record | rook << _TARGET | 1 << _CASTLED)
    return signed(record | target << _TARGET | (-piece_at(board, target) & 7) << _TAKEN)


@inlined
def earlier_state(record: int) -> tuple[int, int, int]:
    """Return the castling bits, the en passant square and the halfmove clock before the move."""
    return record >> _CASTLING & 0xFFFF, (record >> _EN_PASSANT & 127) + NO_SQUARE, record >> _CLOCK


@inlined
def take_back(record: int, squares: Array, start: int, sign: int) -> None:
    """Undo a move on squares[start:][:64], where its player's pieces have this sign."""
    origin, target, moved = record & 63, record >> _TARGET & 63, record >> _MOVED & 7
    if record >> _CASTLED & 1:
        for square in castled_squares(origin, target > origin):
            squares[unsigned(start + square)] = EMPTY
        squares[unsigned(start + origin)] = sign * KING
        squares[unsigned(start + target)] = sign * ROOK
        return
    squares[unsigned(start + origin)] = sign * moved
    squares[unsigned(start + target)] = -sign * (record >> _TAKEN & 7)
    if (moved == PAWN) & (target == earlier_state(record)[1]):
        squares[unsigned(start + (origin & 56) + (target & 7))] = -sign * PAWN
