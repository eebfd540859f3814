"""Define squares, pieces and attack tables, numbered as python-chess numbers them.

A bitboard is a signed 64-bit integer with a1 as bit 0: Numba turns a mix of signed and unsigned
integers into floats, so everything is signed. A right shift therefore copies the bit of h8.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from corpus_assets.util.arrays import Array

BLACK, WHITE = 0, 1
EMPTY, PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(7)
A_FILE, B_FILE, C_FILE, D_FILE, E_FILE, F_FILE, G_FILE, H_FILE = range(8)
NO_SQUARE = -1
EVERYWHERE = -1
CASTLES = 1 << 15  # a bit that marks a move as standard castling

_Steps = Sequence[tuple[int, int]]
# Each list has two steps toward higher squares, then their opposites.
_STRAIGHT = [(1, 0), (0, 1), (-1, 0), (0, -1)]
_DIAGONAL = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
JUMPS = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]  # clockwise


def _bitboards(values: Sequence[object]) -> Array:
    return np.array(values, np.uint64).view(np.int64)


def _ray(square: int, step: tuple[int, int], reach: int) -> Iterator[int]:
    for distance in range(1, reach + 1):
        file, rank = square % 8 + step[0] * distance, square // 8 + step[1] * distance
        if 0 <= file < 8 and 0 <= rank < 8:
            yield 8 * rank + file


def _attacks(steps: _Steps, reach: int) -> list[int]:
    return [
        sum(1 << target for step in steps for target in _ray(square, step, reach))
        for square in range(64)
    ]


def _between() -> list[list[int]]:
    table = [[0] * 64 for _ in range(64)]
    for square in range(64):
        for step in _STRAIGHT + _DIAGONAL:
            passed = 0
            for target in _ray(square, step, 7):
                table[square][target] = passed
                passed |= 1 << target
    return table


def _lines() -> list[list[int]]:
    table = [[0] * 64 for _ in range(64)]
    for square in range(64):
        for step in _STRAIGHT + _DIAGONAL:
            ray = list(_ray(square, step, 7))
            for target in ray:
                table[square][target] = sum(1 << other for other in ray)
    return table


FILES = _bitboards([0x0101010101010101 << file for file in range(8)])
RANKS = _bitboards([0xFF << 8 * rank for rank in range(8)])
BACK_RANK = RANKS[[7, 0]]  # by colour
BACK_RANKS = int(RANKS[0] | RANKS[7])
CORNERS = int(BACK_RANKS & (FILES[A_FILE] | FILES[H_FILE]))
LIGHT_SQUARES = 0x55AA55AA55AA55AA

# ATTACKS[piece, square] on an empty board. Pawns depend on their colour and have their own table.
ATTACKS = _bitboards(
    [
        [0] * 64,
        [0] * 64,
        _attacks(JUMPS, 1),
        _attacks(_DIAGONAL, 7),
        _attacks(_STRAIGHT, 7),
        _attacks(_STRAIGHT + _DIAGONAL, 7),
        _attacks(_STRAIGHT + _DIAGONAL, 1),
    ]
)
PAWN_ATTACKS = _bitboards([_attacks([(1, -1), (-1, -1)], 1), _attacks([(1, 1), (-1, 1)], 1)])
BETWEEN = _bitboards(_between())  # ends excluded; empty where two squares share no line
LINES = _bitboards(_lines())  # LINES[a, b] runs from a through b to the board's edge
RAYS = _bitboards([_attacks([step], 7) for step in _STRAIGHT + _DIAGONAL])
