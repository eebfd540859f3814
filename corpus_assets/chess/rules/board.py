"""Apply the rules of chess to one mutable board: attacks, castling, en passant and moves."""

import numpy as np

from corpus_assets.chess.rules.bitboards import (
    ATTACKS,
    BACK_RANK,
    BETWEEN,
    BISHOP,
    BLACK,
    C_FILE,
    CASTLES,
    CORNERS,
    D_FILE,
    EMPTY,
    F_FILE,
    G_FILE,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    PAWN_ATTACKS,
    QUEEN,
    ROOK,
    WHITE,
)
from corpus_assets.kernels.jit import choose, inlined, outlined, signed, trailing_zeros, unsigned
from corpus_assets.util.arrays import Array, Record

NO_MOVE = -1
BOARD_DTYPE = np.dtype(
    [
        ("seen_by", np.int8, (2, 64)),  # per colour: its own pieces positive, the other's negative
        ("pieces", np.int64, (7,)),  # bitboard per piece type
        ("colors", np.int64, (2,)),
        ("castling_rooks", np.int64),
        ("skipped_square", np.int64),  # behind a pawn that just advanced two ranks
        ("turn", np.int64),
        ("halfmove_clock", np.int64),
        ("fullmove_number", np.int64),
        ("chess960", np.bool_),
    ],
    align=True,
)
_HOME_ROW = np.array([ROOK, KNIGHT, BISHOP, QUEEN, KING, BISHOP, KNIGHT, ROOK])


def new_board() -> Array:
    """Allocate an array of one board, since a kernel cannot allocate its own."""
    return np.zeros(1, BOARD_DTYPE)


@inlined
def make_move(origin: int, target: int, promotion: int) -> int:
    """Pack a move into one integer, as `games` stores it."""
    return origin + 64 * target + 4096 * promotion


@inlined
def move_parts(move: int) -> tuple[int, int, int]:
    """Unpack a move into its origin, target and promotion."""
    return move & 63, (move >> 6) & 63, (move >> 12) & 7


@inlined
def forward(color: int) -> int:
    """Return what a pawn's step adds to its square: 8 for White and -8 for Black."""
    return 16 * color - 8


@inlined
def occupied(board: Record) -> int:
    """Return the bitboard of all squares that hold a piece."""
    return signed(board.colors[WHITE] | board.colors[BLACK])


@inlined
def pieces_of(board: Record, color: int, piece: int) -> int:
    """Return the bitboard of one colour's pieces of one type."""
    return signed(board.pieces[unsigned(piece)] & board.colors[unsigned(color)])


@inlined
def king_square(board: Record, color: int) -> int:
    """Return the square of one colour's king."""
    return trailing_zeros(pieces_of(board, color, KING)) & 63


@inlined
def piece_at(board: Record, square: int) -> int:
    """Return the piece on a square: positive for the side to move, negative for the opponent."""
    return signed(board.seen_by[unsigned(board.turn), unsigned(square)])


@inlined
def put(board: Record, square: int, color: int, piece: int) -> None:
    """Put a piece on an empty square."""
    board.pieces[unsigned(piece)] |= 1 << square
    board.colors[unsigned(color)] |= 1 << square
    board.seen_by[unsigned(color), unsigned(square)] = piece
    board.seen_by[unsigned(color ^ 1), unsigned(square)] = -piece


@inlined
def lift(board: Record, square: int) -> None:
    others = ~(1 << square)
    board.pieces[unsigned(abs(piece_at(board, square)))] &= others
    for color in range(2):
        board.colors[color] &= others
        board.seen_by[color, unsigned(square)] = EMPTY


@outlined
def clear(board: Record) -> None:
    """Empty the board, with White to play move 1 and no castling rights."""
    for color in range(2):
        board.colors[color] = 0
        for square in range(64):
            board.seen_by[color, square] = EMPTY
    for piece in range(7):
        board.pieces[piece] = 0
    board.castling_rooks = 0
    board.skipped_square = NO_SQUARE
    board.turn = WHITE
    board.halfmove_clock = 0
    board.fullmove_number = 1


@outlined
def set_standard_start(board: Record) -> None:
    """Set up the starting position of standard chess."""
    clear(board)
    for color in range(2):
        home = 56 - 56 * color
        for file in range(8):
            put(board, home + file, color, _HOME_ROW[file])
            put(board, home + file + forward(color), color, signed(PAWN))
    board.castling_rooks = CORNERS


@inlined
def attackers(board: Record, color: int, square: int, blockers: int) -> int:
    """Return the pieces of `color` that attack a square if `blockers` are the occupied squares."""
    at = unsigned(square)
    pieces = board.pieces
    theirs = board.colors[unsigned(color)]
    found = theirs & (
        ATTACKS[KNIGHT, at] & pieces[KNIGHT]
        | ATTACKS[KING, at] & pieces[KING]
        | PAWN_ATTACKS[unsigned(color ^ 1), at] & pieces[PAWN]
    )
    sliders = theirs & (
        ATTACKS[ROOK, at] & (pieces[ROOK] | pieces[QUEEN])
        | ATTACKS[BISHOP, at] & (pieces[BISHOP] | pieces[QUEEN])
    )
    # The loop runs once even without a slider, since a CPU cannot predict whether there is any.
    while True:
        is_clear = BETWEEN[at, unsigned(trailing_zeros(sliders) & 63)] & blockers == 0
        found |= sliders & -sliders & -signed(is_clear)
        sliders &= sliders - 1
        if sliders == 0:
            break
    return signed(found)


@inlined
def keeps_king_safe(board: Record, origin: int, target: int, captured: int) -> bool:
    """Tell whether the mover's king is out of check after a move.

    `captured` is the square whose piece leaves the board: the target, except en passant.
    """
    king = king_square(board, board.turn)
    king = choose(king == origin, target, king)
    blockers = occupied(board) & ~(1 << origin) & ~(1 << captured) | 1 << target
    return attackers(board, board.turn ^ 1, king, blockers) & ~(1 << captured) == 0


@inlined
def is_in_check(board: Record) -> bool:
    """Tell whether the side to move is in check."""
    return attackers(board, board.turn ^ 1, king_square(board, board.turn), occupied(board)) != 0


@inlined
def legal_en_passant(board: Record) -> int:
    """Return the square on which the side to move may capture en passant, or NO_SQUARE."""
    target = signed(board.skipped_square)
    pawns = PAWN_ATTACKS[unsigned(board.turn ^ 1), unsigned(target & 63)]
    pawns &= pieces_of(board, board.turn, PAWN) * (target != NO_SQUARE)
    while pawns:
        if keeps_king_safe(board, trailing_zeros(pawns), target, target - forward(board.turn)):
            return target
        pawns &= pawns - 1
    return NO_SQUARE


@inlined
def castled_squares(king: int, kingside: bool) -> tuple[int, int]:
    """Return where king and rook land, in standard chess and Chess960 alike."""
    rank = king & 56
    return (rank + G_FILE, rank + F_FILE) if kingside else (rank + C_FILE, rank + D_FILE)


@inlined
def castling_rook(board: Record, king: int, kingside: bool) -> int:
    below_king = (1 << king) - 1
    rooks = board.castling_rooks & BACK_RANK[board.turn] & (~below_king if kingside else below_king)
    return trailing_zeros(rooks) if rooks else NO_SQUARE


@outlined
def castling_move(board: Record, kingside: bool) -> int:
    """Return the move that castles on one side, or NO_MOVE where that is not legal."""
    king = king_square(board, board.turn)
    rook = castling_rook(board, king, kingside)
    if rook == NO_SQUARE:
        return NO_MOVE
    king_to, rook_to = castled_squares(king, kingside)
    others = occupied(board) & ~(1 << king) & ~(1 << rook)
    king_path = BETWEEN[king, king_to] | 1 << king_to
    if others & (king_path | BETWEEN[rook, rook_to] | 1 << rook_to):
        return NO_MOVE
    crossed = king_path | 1 << king
    while crossed:
        # The rook is no blocker: in Chess960 it can be all that shields the king's target.
        if attackers(board, board.turn ^ 1, trailing_zeros(crossed), others):
            return NO_MOVE
        crossed &= crossed - 1
    return make_move(king, rook if board.chess960 else king_to, EMPTY)


@inlined
def is_castling(board: Record, move: int) -> bool:
    """Tell whether a legal move castles: the king goes two files, or onto its own rook."""
    origin, target, _ = move_parts(move)
    is_far = (piece_at(board, target) == ROOK) | (abs(target - origin) == 2)
    return (piece_at(board, origin) == KING) & is_far


@inlined
def is_capture(board: Record, move: int) -> bool:
    """Tell whether a legal move takes a piece, en passant included."""
    origin, target, _ = move_parts(move)
    is_aslant = (piece_at(board, origin) == PAWN) & ((origin ^ target) & 7 != 0)
    return (piece_at(board, target) < EMPTY) | is_aslant


@inlined
def castling_bits(board: Record) -> int:
    """Return the rooks that may castle as the `castling` column holds them."""
    return signed(board.castling_rooks & 0xFF | (board.castling_rooks >> 48) & 0xFF00)


@inlined
def marked(board: Record, move: int) -> int:
    """Add the CASTLES bit to a move of standard castling, which encodings spell differently."""
    return move | CASTLES * (is_castling(board, move) and not board.chess960)


@outlined
def _castle(board: Record, king: int, kingside: bool) -> None:
    king_to, rook_to = castled_squares(king, kingside)
    lift(board, castling_rook(board, king, kingside) & 63)
    lift(board, king)
    put(board, king_to, board.turn, signed(KING))
    put(board, rook_to, board.turn, signed(ROOK))


@inlined
def play(board: Record, move: int) -> None:
    """Play a move that is known to be legal."""
    origin, target, promotion = move_parts(move)
    color = board.turn
    piece, taken = piece_at(board, origin), piece_at(board, target)
    is_pawn = piece == PAWN
    if is_castling(board, move):
        _castle(board, origin, target > origin)
    else:
        if is_pawn & (target == board.skipped_square):
            lift(board, target - forward(color) & 63)
        board.pieces[unsigned(piece)] ^= 1 << origin
        board.colors[unsigned(color)] ^= 1 << origin
        board.seen_by[WHITE, unsigned(origin)] = board.seen_by[BLACK, unsigned(origin)] = EMPTY
        # On an empty target the next two lines change nothing, which is cheaper than a branch.
        board.pieces[unsigned(abs(taken))] &= ~(1 << target)
        board.colors[unsigned(color ^ 1)] &= ~(1 << target)
        put(board, target, color, max(promotion, piece))
    lost_rights = BACK_RANK[unsigned(color)] * (piece == KING) | 1 << origin | 1 << target
    board.castling_rooks &= ~lost_rights
    double_step = is_pawn & (abs(target - origin) == 16)
    board.skipped_square = choose(double_step, (origin + target) >> 1, NO_SQUARE)
    board.halfmove_clock = choose(is_pawn | (taken < 0), 0, board.halfmove_clock + 1)
    board.fullmove_number += color ^ 1
    board.turn = color ^ 1
