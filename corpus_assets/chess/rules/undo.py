"""Pack into one integer all that is needed to take a move back.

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
    piece_at,
)
from corpus_assets.kernels.jit import inlined, signed, unsigned
from corpus_assets.util.arrays import Array, Record, as_arrow

# The bit at which each field of a record starts. For castling, the target is the rook's square.
_TARGET, _MOVED, _TAKEN, _CASTLED, _EN_PASSANT, _CASTLING, _CLOCK = 6, 12, 15, 18, 19, 26, 42


def histories(offsets: Array, records: Array) -> pa.Array:
    """Give each position the undo records of its game so far, as a view without copies."""
    starts = np.repeat(offsets[:-1], np.diff(offsets)).astype(np.int32)
    sizes = np.arange(len(records), dtype=np.int32) - starts
    return pa.ListViewArray.from_arrays(as_arrow(starts), as_arrow(sizes), as_arrow(records))


@inlined
def undo_record(board: Record, move: int) -> int:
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
