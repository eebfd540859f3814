"""Generate every legal move of a position."""

from corpus_assets.chess.rules.bitboards import (
    ATTACKS,
    BACK_RANKS,
    BETWEEN,
    BISHOP,
    CASTLES,
    EMPTY,
    KING,
    KNIGHT,
    LINES,
    NO_SQUARE,
    PAWN,
    PAWN_ATTACKS,
    QUEEN,
    RAYS,
    ROOK,
)
from corpus_assets.chess.rules.board import (
    NO_MOVE,
    attackers,
    castling_move,
    forward,
    keeps_king_safe,
    king_square,
    make_move,
    occupied,
    pieces_of,
)
from corpus_assets.kernels.jit import (
    inlined,
    leading_zeros,
    outlined,
    popcount,
    signed,
    trailing_zeros,
    unsigned,
)
from corpus_assets.util.arrays import Array, Record

MOST_MOVES = 2048  # enough even for a board full of queens
_FIRST_SQUARE, _LAST_SQUARE = 1, -(1 << 63)
_STRAIGHT, _DIAGONAL = 0, 4  # where each group of four directions starts in RAYS


@outlined
def legal_moves(board: Record, out: Array) -> int:
    """Fill `out` with the legal moves and count them. Standard castling has the CASTLES bit."""
    us, blockers, king = board.turn, occupied(board), king_square(board, board.turn)
    free, count = ~board.colors[unsigned(us)], 0
    steps = ATTACKS[KING, unsigned(king)] & free
    while steps:
        target, steps = trailing_zeros(steps), _without_lowest(steps)
        out[unsigned(count)] = make_move(king, target, EMPTY)
        count += attackers(board, us ^ 1, target, blockers & ~(1 << king)) == 0
    checkers = attackers(board, us ^ 1, king, blockers)
    if _without_lowest(checkers):
        return count
    if checkers:
        free = checkers | BETWEEN[unsigned(king), unsigned(trailing_zeros(checkers))]
    elif board.castling_rooks:
        for side in range(2):
            move = castling_move(board, side == 0)
            out[unsigned(count)] = move if board.chess960 else move | CASTLES
            count += move != NO_MOVE
    pinned = _pinned(board, king, blockers)
    count = _add_pieces(board, PAWN, free, pinned, out, count)
    count = _add_pieces(board, KNIGHT, free, pinned, out, count)
    count = _add_pieces(board, BISHOP, free, pinned, out, count)
    count = _add_pieces(board, ROOK, free, pinned, out, count)
    count = _add_pieces(board, QUEEN, free, pinned, out, count)
    return _add_en_passant(board, out, count)


@inlined
def _add_pieces(board: Record, piece: int, free: int, pinned: int, out: Array, count: int) -> int:
    """Add the moves of one type of piece. Each call is compiled for its own type."""
    origins, king = pieces_of(board, board.turn, piece), king_square(board, board.turn)
    while origins:
        origin, origins = trailing_zeros(origins), _without_lowest(origins)
        targets = _reach(board, piece, origin, occupied(board)) & free
        if pinned >> origin & 1:
            targets &= LINES[unsigned(king), unsigned(origin)]
        promotes = piece == PAWN and targets & BACK_RANKS != 0
        count = _add(out, count, origin, targets, promotes, 2 if piece == PAWN else 8)
    return count


@inlined
def _without_lowest(squares: int) -> int:
    return squares & signed(unsigned(squares) - unsigned(1))


@inlined
def _pinned(board: Record, king: int, blockers: int) -> int:
    pieces, pinned = board.pieces, 0
    sliders = board.colors[unsigned(board.turn ^ 1)] & (
        ATTACKS[ROOK, unsigned(king)] & (pieces[ROOK] | pieces[QUEEN])
        | ATTACKS[BISHOP, unsigned(king)] & (pieces[BISHOP] | pieces[QUEEN])
    )
    while sliders:
        shields = BETWEEN[unsigned(king), unsigned(trailing_zeros(sliders))] & blockers
        pinned |= shields * (popcount(shields) == 1)
        sliders = _without_lowest(sliders)
    return pinned


@inlined
def _reach(board: Record, piece: int, origin: int, blockers: int) -> int:
    if piece == PAWN:
        us = board.turn
        step = 1 << (origin + forward(us) & 63) & ~blockers
        jump = 1 << (origin + 2 * forward(us) & 63) & ~blockers
        may_jump = (step != 0) & (origin >> 3 == 6 - 5 * us)
        captures = PAWN_ATTACKS[unsigned(us), unsigned(origin)] & blockers
        return signed(step | jump * may_jump | captures)
    if piece == KNIGHT:
        return signed(ATTACKS[KNIGHT, unsigned(origin)])
    targets = 0 if piece == ROOK else _slide(_DIAGONAL, origin, blockers)
    return targets if piece == BISHOP else targets | _slide(_STRAIGHT, origin, blockers)


@inlined
def _slide(first_ray: int, origin: int, blockers: int) -> int:
    """Return the squares of four rays, each up to its first blocker.

    A corner stands in for the blocker of an open ray, since no ray goes on from that corner.
    """
    targets = 0
    for up in range(first_ray, first_ray + 2):
        ray = RAYS[up, unsigned(origin)]
        targets |= ray ^ RAYS[up, unsigned(trailing_zeros(ray & blockers | _LAST_SQUARE))]
        ray = RAYS[up + 2, unsigned(origin)]
        targets |= ray ^ RAYS[up + 2, unsigned(63 - leading_zeros(ray & blockers | _FIRST_SQUARE))]
    return targets


@inlined
def _add(out: Array, count: int, origin: int, targets: int, promotes: bool, step: int) -> int:
    while promotes and targets:
        target, targets = trailing_zeros(targets), _without_lowest(targets)
        for promotion in range(KNIGHT, KING):
            out[unsigned(count)] = make_move(origin, target, promotion)
            count += 1
    end = count + popcount(targets)
    # Write in fixed steps, even past the end, since a CPU cannot predict the number of targets.
    while True:
        for _ in range(step):
            out[unsigned(count)] = make_move(origin, trailing_zeros(targets), EMPTY)
            count, targets = count + 1, _without_lowest(targets)
        if count >= end:
            return end


@inlined
def _add_en_passant(board: Record, out: Array, count: int) -> int:
    us, target = board.turn, signed(board.skipped_square)
    if target != NO_SQUARE:
        pawns = PAWN_ATTACKS[unsigned(us ^ 1), unsigned(target & 63)] & pieces_of(board, us, PAWN)
        while pawns:
            origin, pawns = trailing_zeros(pawns), _without_lowest(pawns)
            out[unsigned(count)] = make_move(origin, target, EMPTY)
            count += keeps_king_safe(board, origin, target, target - forward(us))
    return count
