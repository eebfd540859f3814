"""Resolve the description of a move to the one legal move that it names."""

import numpy as np

from corpus_assets.chess.rules.bitboards import (
    ATTACKS,
    BACK_RANKS,
    BETWEEN,
    EMPTY,
    EVERYWHERE,
    FILES,
    KING,
    PAWN,
    PAWN_ATTACKS,
    RANKS,
)
from corpus_assets.chess.rules.board import (
    NO_MOVE,
    castling_move,
    forward,
    keeps_king_safe,
    make_move,
    move_parts,
    occupied,
    piece_at,
    pieces_of,
)
from corpus_assets.chess.rules.notation import (
    ANY_PIECE,
    KINGSIDE_CASTLING,
    UNREADABLE,
    description_parts,
)
from corpus_assets.kernels.jit import choose, inlined, outlined, trailing_zeros, unsigned
from corpus_assets.util.arrays import Record

# The ninth entry is for a file or rank that is not given.
_ON_FILE, _ON_RANK = np.append(FILES, EVERYWHERE), np.append(RANKS, EVERYWHERE)


@inlined
def resolve_san(board: Record, description: int) -> int:
    """Return the legal move that a description names, or NO_MOVE.

    NO_MOVE means illegal, ambiguous or spelt some other way: python-chess then decides which.
    """
    if description < 0:
        is_kingside = description == KINGSIDE_CASTLING
        return NO_MOVE if description == UNREADABLE else castling_move(board, is_kingside)
    target, piece, promotion, file, rank = description_parts(description)
    origins = _ON_FILE[unsigned(file)] & _ON_RANK[unsigned(rank)]
    if piece == ANY_PIECE:
        origin = 8 * rank + file
        piece = max(piece_at(board, origin), EMPTY)
        if piece == KING and promotion == EMPTY:
            castling = _castling_by_squares(board, origin, target)
            if castling != NO_MOVE:
                return castling
    if piece == PAWN:
        return _pawn_move(board, origins, target, promotion)
    return _piece_move(board, piece, origins, target) if promotion == EMPTY else NO_MOVE


@inlined
def _piece_move(board: Record, piece: int, origins: int, target: int) -> int:
    if piece_at(board, target) > 0:
        return NO_MOVE
    origins &= pieces_of(board, board.turn, piece) & ATTACKS[unsigned(piece), unsigned(target)]
    move = NO_MOVE
    while origins:
        origin = trailing_zeros(origins)
        origins &= origins - 1
        is_clear = BETWEEN[unsigned(origin), unsigned(target)] & occupied(board) == 0
        if is_clear and keeps_king_safe(board, origin, target, target):
            if move != NO_MOVE:
                return NO_MOVE
            move = make_move(origin, target, EMPTY)
    return move


@inlined
def _pawn_move(board: Record, origins: int, target: int, promotion: int) -> int:
    """Return the pawn's move, or NO_MOVE. `origins` lie on one file, so at most one pawn fits."""
    color = board.turn
    taken = piece_at(board, target)
    behind = target - forward(color)
    must_promote = (1 << target) & BACK_RANKS != 0
    if (taken > 0) | (must_promote != (promotion != EMPTY)) | (behind < 0) | (behind > 63):
        return NO_MOVE
    en_passant = target == board.skipped_square
    may_double_step = (target >> 3 == 4 - color) & (piece_at(board, behind) == EMPTY)
    pushes = 1 << (behind - forward(color) * may_double_step)
    captures = PAWN_ATTACKS[unsigned(color ^ 1), unsigned(target)]
    origins &= choose((taken < 0) | en_passant, captures, pushes)
    origins &= pieces_of(board, color, PAWN)
    if origins == 0:
        return NO_MOVE
    origin = trailing_zeros(origins)
    if not keeps_king_safe(board, origin, target, choose(en_passant, behind, target)):
        return NO_MOVE
    return make_move(origin, target, promotion)


@outlined
def _castling_by_squares(board: Record, king: int, target: int) -> int:
    move = castling_move(board, target > king)
    return move if move != NO_MOVE and move_parts(move)[1] == target else NO_MOVE
