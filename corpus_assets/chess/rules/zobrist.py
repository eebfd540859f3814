"""Compute Polyglot's Zobrist hash of positions."""

import numpy as np

from corpus_assets.chess.rules.bitboards import BACK_RANK, NO_SQUARE, PAWN, PAWN_ATTACKS, WHITE
from corpus_assets.chess.rules.board import king_square, occupied, pieces_of
from corpus_assets.kernels.jit import inlined, signed, trailing_zeros, unsigned
from corpus_assets.util.arrays import Array, Record

_CASTLING, _EN_PASSANT, _TURN = 768, 772, 780  # where each group of numbers starts among all


def polyglot_numbers() -> Array:
    """Return Polyglot's random numbers as a table of one row."""
    from chess.polyglot import POLYGLOT_RANDOM_ARRAY  # Only this hash needs python-chess.

    return np.array([POLYGLOT_RANDOM_ARRAY], np.uint64).view(np.int64)


@inlined
def zobrist_key(board: Record, numbers: Array) -> int:
    """Hash a position with Polyglot's random numbers."""
    key, squares = numbers[_TURN] * (board.turn == WHITE), occupied(board)
    while squares:
        square = trailing_zeros(squares)
        piece = signed(board.seen_by[WHITE, unsigned(square)])
        key ^= numbers[64 * (2 * abs(piece) - 2 + (piece > 0)) + square]
        squares ^= 1 << square
    for color in range(2):
        rooks, king = board.castling_rooks & BACK_RANK[color], king_square(board, color)
        key ^= numbers[_CASTLING + 2 - 2 * color] * (rooks >> king != 0)
        key ^= numbers[_CASTLING + 3 - 2 * color] * (rooks & ~(-1 << king) != 0)
    # Polyglot counts en passant whenever a pawn stands ready to capture, even a pinned pawn.
    skipped = signed(board.skipped_square)
    ready = PAWN_ATTACKS[board.turn ^ 1, skipped & 63] & pieces_of(board, board.turn, PAWN)
    return signed(
        key ^ numbers[_EN_PASSANT + (skipped & 7)] * (skipped != NO_SQUARE and ready != 0)
    )
