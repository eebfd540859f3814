"""Set up a board from a FEN, and tell whether that position is surely a possible one."""

from corpus_assets.chess.rules.bitboards import (
    BACK_RANK,
    BACK_RANKS,
    BISHOP,
    BLACK,
    CORNERS,
    E_FILE,
    EMPTY,
    FILES,
    KING,
    KNIGHT,
    LIGHT_SQUARES,
    NO_SQUARE,
    PAWN,
    QUEEN,
    ROOK,
    WHITE,
)
from corpus_assets.chess.rules.board import (
    attackers,
    clear,
    forward,
    king_square,
    occupied,
    piece_at,
    pieces_of,
    put,
    set_standard_start,
)
from corpus_assets.kernels.jit import leading_zeros, outlined, popcount, signed, trailing_zeros
from corpus_assets.kernels.lexing import (
    FILE_OF,
    IS_DIGIT,
    LOWER_CASE_BIT,
    MINUS,
    RANK_OF,
    SLASH,
    SPACE,
    ZERO,
    at,
    byte_values,
    is_in,
)
from corpus_assets.util.arrays import Array, Record

STANDARD_FEN = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
LARGEST_COUNTER = 999_999
_PIECE_OF = byte_values({symbol: piece for piece, symbol in enumerate("pnbrqk", PAWN)}, EMPTY)
_TURN_OF = byte_values({"w": WHITE, "b": BLACK}, -1)
_KINGSIDE, _QUEENSIDE = b"kq"


@outlined
def set_start(board: Record, text: Array, start: int, end: int) -> bool:
    """Set up the FEN in text[start:end], or the standard position if that is empty.

    Return False for a FEN that is not written the usual way. The move counters may be left out.
    """
    if start == end:
        set_standard_start(board)
        return True
    clear(board)
    for field in range(6):
        stop = start
        while stop < end and at(text, stop) != SPACE:
            stop += 1
        if stop == start or not _read_field(board, field, text, start, stop):
            return False
        if stop == end:
            return field >= 3
        start = stop + 1
    return False


@outlined
def _read_field(board: Record, field: int, text: Array, start: int, end: int) -> bool:
    if field == 0:
        return read_placement(board, text, start, end)
    if field == 1:
        turn = signed(_TURN_OF[text[start]])
        board.turn = turn & 1
        return end - start == 1 and turn >= 0
    if field < 4 and end - start == 1 and at(text, start) == MINUS:
        return True
    if field == 2:
        return _read_castling(board, text, start, end)
    if field == 3:
        file, rank = signed(FILE_OF[text[start]]), signed(RANK_OF[text[end - 1]])
        board.skipped_square = 8 * rank + file
        return end - start == 2 and file >= 0 and rank == (5 if board.turn == WHITE else 2)
    counter = 0
    for position in range(start, end):
        counter = 10 * counter + at(text, position) - ZERO
        if not is_in(IS_DIGIT, text, position) or counter > LARGEST_COUNTER:
            return False
    if field == 4:
        board.halfmove_clock = counter
    else:
        board.fullmove_number = max(counter, 1)
    return True


@outlined
def read_placement(board: Record, text: Array, start: int, end: int) -> bool:
    """Put the pieces of a FEN's first field on an empty board, and tell whether it was sound."""
    rank, file, after_gap = 7, 0, False
    for position in range(start, end):
        symbol = at(text, position)
        gap = signed(RANK_OF[symbol]) + 1
        piece = signed(_PIECE_OF[symbol | LOWER_CASE_BIT])
        if symbol == SLASH and file == 8 and rank > 0:
            rank, file = rank - 1, 0
        elif gap and not after_gap:
            file += gap
        elif piece != EMPTY and file < 8:
            put(board, 8 * rank + file, signed(symbol & LOWER_CASE_BIT == 0), piece)
            file += 1
        else:
            return False
        after_gap = gap > 0
    return rank == 0 and file == 8


@outlined
def _read_castling(board: Record, text: Array, start: int, end: int) -> bool:
    """Read castling rights. K and Q name a side's outermost rook, and a file letter any rook."""
    after_black = False
    for position in range(start, end):
        symbol = at(text, position) | LOWER_CASE_BIT
        color = signed(at(text, position) != symbol)
        king = king_square(board, color)
        rooks = pieces_of(board, color, ROOK) & BACK_RANK[color]
        if symbol in (_KINGSIDE, _QUEENSIDE):
            rook = 63 - leading_zeros(rooks) if symbol == _KINGSIDE else trailing_zeros(rooks)
            if rooks == 0 or (rook > king) != (symbol == _KINGSIDE):
                return False
        elif FILE_OF[symbol] >= 0 and rooks & FILES[FILE_OF[symbol]]:
            rook = (king & 56) + FILE_OF[symbol]
        else:
            return False
        same_side = ~((1 << king) - 1) if rook > king else (1 << king) - 1
        is_taken = board.castling_rooks & BACK_RANK[color] & same_side != 0
        if is_taken or BACK_RANK[color] & 1 << king == 0 or (after_black and color == WHITE):
            return False
        board.castling_rooks |= 1 << rook
        after_black = color == BLACK
    return True


@outlined
def needs_chess960(board: Record) -> bool:
    """Tell whether the castling rights are impossible in standard chess."""
    for color in range(2):
        if board.castling_rooks & BACK_RANK[color] and king_square(board, color) & 7 != E_FILE:
            return True
    return bool(board.castling_rooks & ~CORNERS)


@outlined
def has_mirrored_castling(board: Record) -> bool:
    """Tell whether both sides may castle from the same files, as at the start of Chess960."""
    rooks = board.castling_rooks
    has_same_kings = king_square(board, WHITE) & 7 == king_square(board, BLACK) & 7
    return bool(has_same_kings and rooks & 0xFF == rooks >> 56 & 0xFF)


@outlined
def is_surely_possible(board: Record) -> bool:
    """Tell whether a position is surely possible.

    The answer is also False for double checks and checks with en passant, which are left to Python.
    """
    for color in range(2):
        if not _has_possible_material(board, color):
            return False
    us, them, blockers = board.turn, board.turn ^ 1, occupied(board)
    if board.pieces[PAWN] & BACK_RANKS or attackers(board, us, king_square(board, them), blockers):
        return False
    checks = popcount(attackers(board, them, king_square(board, us), blockers))
    skipped = board.skipped_square
    if skipped == NO_SQUARE:
        return checks <= 1
    vacated = 1 << skipped | 1 << (skipped + forward(us))
    has_pawn = piece_at(board, skipped - forward(us)) == -PAWN
    return bool(checks == 0 and has_pawn and blockers & vacated == 0)


@outlined
def _has_possible_material(board: Record, color: int) -> bool:
    """Tell whether a side has one king, and at most eight pawns and promoted pieces together."""
    ours = board.colors[color]
    bishops = ours & board.pieces[BISHOP]
    promoted = (
        max(popcount(ours & board.pieces[QUEEN]) - 1, 0)
        + max(popcount(ours & board.pieces[ROOK]) - 2, 0)
        + max(popcount(ours & board.pieces[KNIGHT]) - 2, 0)
        + max(popcount(bishops & LIGHT_SQUARES) - 1, 0)
        + max(popcount(bishops & ~LIGHT_SQUARES) - 1, 0)
    )
    pawns = popcount(ours & board.pieces[PAWN])
    return popcount(ours & board.pieces[KING]) == 1 and pawns + promoted <= 8
