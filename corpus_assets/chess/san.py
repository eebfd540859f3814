"""From the text of a move to the one legal move that it names."""

from corpus_assets.arrays import Array, Record
from corpus_assets.chess.bitboards import (
    ATTACKS,
    BACK_RANKS,
    BETWEEN,
    BISHOP,
    EMPTY,
    EVERYWHERE,
    FILES,
    KING,
    KNIGHT,
    PAWN,
    PAWN_ATTACKS,
    QUEEN,
    RANKS,
    ROOK,
)
from corpus_assets.chess.board import (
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
from corpus_assets.chess.lexing import (
    EQUALS,
    FILE_OF,
    RANK_OF,
    at,
    byte_set,
    byte_values,
    is_in,
    literal,
    starts_with,
)
from corpus_assets.jit import inlined, outlined, signed, trailing_zeros, unsigned

_OFFICERS = {"N": KNIGHT, "B": BISHOP, "R": ROOK, "Q": QUEEN}
_PIECE_OF = byte_values(_OFFICERS | {"K": KING}, PAWN)
_PROMOTION_OF = byte_values(_OFFICERS | {k.lower(): v for k, v in _OFFICERS.items()}, EMPTY)
_IS_SUFFIX = byte_set("+#!?")
_IS_SEPARATOR = byte_set("x-")
_CASTLES = literal("O-O"), literal("0-0"), literal("O-O-O"), literal("0-0-0")


@inlined
def resolve_san(board: Record, text: Array, start: int, end: int) -> int:
    """The move in text[start:end], in standard, long or coordinate notation.

    NO_MOVE means illegal, ambiguous or spelt some other way: python-chess then decides which.
    """
    while end > start and is_in(_IS_SUFFIX, text, end - 1):
        end -= 1
    if end - start < 2:
        return NO_MOVE
    promotion = signed(EMPTY)
    if RANK_OF[text[unsigned(end - 1)]] < 0:
        promotion = signed(_PROMOTION_OF[text[unsigned(end - 1)]])
        if promotion == EMPTY:
            return _resolve_castling(board, text, start, end)
        end -= 1 + (at(text, end - 2) == EQUALS)
        if end - start < 2:
            return NO_MOVE
    end -= 2
    target_file = signed(FILE_OF[text[unsigned(end)]])
    target = 8 * signed(RANK_OF[text[unsigned(end + 1)]]) + target_file
    if (target_file | target) < 0:
        return NO_MOVE

    # What is left is [piece][file][rank][x], each optional: read without branches.
    piece = signed(_PIECE_OF[text[unsigned(start)]])
    start += piece != PAWN
    file = signed(FILE_OF[text[unsigned(start)]])
    has_file = (file >= 0) & (start < end)
    start += has_file
    rank = signed(RANK_OF[text[unsigned(start)]])
    has_rank = (rank >= 0) & (start < end)
    start += has_rank
    start += is_in(_IS_SEPARATOR, text, start) & (start < end)
    if start != end:
        return NO_MOVE

    origins = FILES[file & 7] if has_file else EVERYWHERE
    origins &= RANKS[rank & 7] if has_rank else EVERYWHERE
    if has_file & has_rank & (piece == PAWN):  # coordinates name a square, whatever stands on it
        origin = 8 * rank + file
        piece = max(piece_at(board, origin), EMPTY)
        if piece == KING and promotion == EMPTY:
            castling = _castling_by_squares(board, origin, target)
            if castling != NO_MOVE:
                return castling
    if piece == PAWN:
        return _pawn_move(board, origins if has_file else FILES[target_file], target, promotion)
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
    """`origins` lie on one file, so at most one pawn can reach the target."""
    color = board.turn
    taken = piece_at(board, target)
    behind = target - forward(color)
    must_promote = (1 << target) & BACK_RANKS != 0
    if (taken > 0) | (must_promote != (promotion != EMPTY)) | (behind < 0) | (behind > 63):
        return NO_MOVE
    en_passant = target == board.skipped_square
    if (taken < 0) | en_passant:
        origins &= PAWN_ATTACKS[unsigned(color ^ 1), unsigned(target)]
    else:
        may_double_step = (target >> 3 == 4 - color) & (piece_at(board, behind) == EMPTY)
        origins &= 1 << (behind - forward(color) * may_double_step)
    origins &= pieces_of(board, color, PAWN)
    if origins == 0:
        return NO_MOVE
    origin = trailing_zeros(origins)
    if not keeps_king_safe(board, origin, target, behind if en_passant else target):
        return NO_MOVE
    return make_move(origin, target, promotion)


@outlined
def _resolve_castling(board: Record, text: Array, start: int, end: int) -> int:
    for spelling in _CASTLES:
        if end - start == spelling[1] and starts_with(text, start, spelling):
            return castling_move(board, end - start == len("O-O"))
    return NO_MOVE


@outlined
def _castling_by_squares(board: Record, king: int, target: int) -> int:
    move = castling_move(board, target > king)
    return move if move != NO_MOVE and move_parts(move)[1] == target else NO_MOVE
