"""Write positions and moves as text, spelt as python-chess spells them.

Each function appends to out[:size] and returns the new size.
"""

import numpy as np

from corpus_assets.chess.rules.bitboards import (
    ATTACKS,
    BACK_RANK,
    BLACK,
    EMPTY,
    KING,
    NO_SQUARE,
    PAWN,
    ROOK,
    WHITE,
)
from corpus_assets.chess.rules.board import (
    is_capture,
    is_castling,
    is_in_check,
    king_square,
    legal_en_passant,
    move_parts,
    piece_at,
    pieces_of,
    play,
)
from corpus_assets.chess.rules.legal import legal_moves
from corpus_assets.kernels.jit import inlined, outlined, signed, unsigned
from corpus_assets.kernels.lexing import (
    EQUALS,
    HASH,
    LOWER_CASE_BIT,
    MINUS,
    PLUS,
    SLASH,
    SPACE,
    ZERO,
    append,
)
from corpus_assets.util.arrays import Array, Record

LONGEST_FEN = 64 + 7 + len(" w ABCDEFGHabcdefgh a1 -2147483648 -2147483648")
LONGEST_MOVE = len("Qa1xb2=Q#")
LONGEST_NUMBER = len("-2147483648")
_SYMBOLS = np.frombuffer(b"kqrbnp?PNBRQK???", np.uint8)  # indexed by piece + KING
_FILE_A, _RANK_1, _TAKES, _CASTLE, _KINGSIDE, _QUEENSIDE = b"a1xOkq"
_TURNS = np.frombuffer(b"bw", np.uint8)


@inlined
def _symbol(piece: int) -> int:
    return signed(_SYMBOLS[unsigned(piece + KING & 15)])


@inlined
def _write_square(square: int, out: Array, size: int) -> int:
    return append(out, append(out, size, _FILE_A + (square & 7)), _RANK_1 + (square >> 3))


@outlined
def write_number(number: int, out: Array, size: int) -> int:
    """Append an integer in decimal."""
    if number < 0:
        size, number = append(out, size, MINUS), -number
    weight = 1
    while 10 * weight <= number:
        weight *= 10
    while weight:
        size, weight = append(out, size, ZERO + number // weight % 10), weight // 10
    return size


@inlined
def write_uci(move: int, out: Array, size: int) -> int:
    """Append a move in UCI notation."""
    origin, target, promotion = move_parts(move)
    size = _write_square(target, out, _write_square(origin, out, size))
    return append(out, size, _symbol(-promotion)) if promotion else size


@outlined
def write_position(board: Record, out: Array, size: int) -> int:
    """Append a FEN without its two move counters."""
    for rank in range(56, -8, -8):
        gap = 0
        for square in range(rank, rank + 8):
            piece = signed(board.seen_by[WHITE, unsigned(square)])
            is_empty = signed(piece == EMPTY)
            size -= is_empty & (gap > 0)  # overwrite the digit of the gap so far
            gap = (gap + 1) * is_empty
            size = append(out, size, ZERO + gap if is_empty else _symbol(piece))
        size = append(out, size, SLASH if rank else SPACE)
    size = append(out, append(out, size, signed(_TURNS[unsigned(board.turn)])), SPACE)
    if board.castling_rooks:
        size = _write_castling(board, BLACK, out, _write_castling(board, WHITE, out, size))
    else:
        size = append(out, size, MINUS)
    size, en_passant = append(out, size, SPACE), legal_en_passant(board)
    return (
        append(out, size, MINUS)
        if en_passant == NO_SQUARE
        else _write_square(en_passant, out, size)
    )


@outlined
def write_fen(board: Record, out: Array, size: int) -> int:
    """Append a whole FEN."""
    size = append(out, write_position(board, out, size), SPACE)
    size = append(out, write_number(signed(board.halfmove_clock), out, size), SPACE)
    return write_number(signed(board.fullmove_number), out, size)


@inlined
def _write_castling(board: Record, color: int, out: Array, size: int) -> int:
    """Append a colour's castling rights: K or Q for an outermost rook, or else the rook's file."""
    rights, home = board.castling_rooks & BACK_RANK[color], 56 - 56 * color
    rooks = pieces_of(board, color, ROOK) >> home & 0xFF
    for file in range(7, -1, -1):
        if rights >> home + file & 1:
            is_kingside = home + file > king_square(board, color)
            is_outermost = (rooks >> file + 1 if is_kingside else rooks & (1 << file) - 1) == 0
            letter = (_KINGSIDE if is_kingside else _QUEENSIDE) if is_outermost else _FILE_A + file
            size = append(out, size, letter - LOWER_CASE_BIT * color)
    return size


@outlined
def write_san_and_play(board: Record, move: int, scratch: Array, out: Array, size: int) -> int:
    """Append a move in SAN and play it. `scratch` is room for a list of legal moves."""
    origin, target, promotion = move_parts(move)
    piece = piece_at(board, origin)
    if is_castling(board, move):
        size = append(out, size, _CASTLE)
        for _ in range(1 if target > origin else 2):
            size = append(out, append(out, size, MINUS), _CASTLE)
    else:
        takes = is_capture(board, move)
        if piece != PAWN:
            size = _write_origin(board, move, scratch, out, append(out, size, _symbol(piece)))
        elif takes:
            size = append(out, size, _FILE_A + (origin & 7))
        size = _write_square(target, out, append(out, size, _TAKES) if takes else size)
        if promotion:
            size = append(out, append(out, size, EQUALS), _symbol(promotion))
    play(board, move)
    if is_in_check(board):
        size = append(out, size, PLUS if legal_moves(board, scratch) else HASH)
    return size


@inlined
def _write_origin(board: Record, move: int, scratch: Array, out: Array, size: int) -> int:
    """Append the origin's file or rank, if another such piece could also reach the target."""
    origin, target, _ = move_parts(move)
    piece = piece_at(board, origin)
    rivals = pieces_of(board, board.turn, piece) & ATTACKS[unsigned(piece), unsigned(target)]
    is_ambiguous = shares_file = shares_rank = False
    for index in range(legal_moves(board, scratch) if rivals & ~(1 << origin) else 0):
        other, other_target, _ = move_parts(signed(scratch[index]))
        if other_target == target and other != origin and rivals >> other & 1:
            is_ambiguous = True
            shares_file |= other & 7 == origin & 7
            shares_rank |= other >> 3 == origin >> 3
    if shares_rank or (is_ambiguous and not shares_file):
        size = append(out, size, _FILE_A + (origin & 7))
    return append(out, size, _RANK_1 + (origin >> 3)) if shares_file else size
