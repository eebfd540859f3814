"""Number moves as published models do. docs/chess-training.md names each source."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from corpus_assets.chess.rules.bitboards import (
    ATTACKS,
    BISHOP,
    BLACK,
    CASTLES,
    EMPTY,
    JUMPS,
    KNIGHT,
    QUEEN,
    ROOK,
    WHITE,
)
from corpus_assets.util.arrays import Array, read_only

Numbering = Literal["stored", "alphazero", "leela", "searchless"]
NO_NUMBER = -1
_COMPASS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]  # files, ranks
_UNDERPROMOTIONS = KNIGHT, BISHOP, ROOK
ACTIONS_PER_SQUARE = 73


class Move(NamedTuple):
    """A move has an origin square, a target square and perhaps a piece to promote to."""

    origin: int
    target: int
    promotion: int = EMPTY
    is_standard_castling: bool = False  # written as the king's move of two squares

    @property
    def sideways(self) -> int:
        """Return how many files the move goes toward the h-file, negative toward the a-file."""
        return self.target % 8 - self.origin % 8

    @property
    def packed(self) -> int:
        """Return the move as the integer that `games` stores."""
        return self.origin + 64 * self.target + 4096 * self.promotion

    def seen_by(self, color: int) -> "Move":
        """Return the move as a side sees it. Black sees the ranks mirrored, and not the files."""
        flip = 0 if color == WHITE else 56
        return self._replace(origin=self.origin ^ flip, target=self.target ^ flip)


def _targets(origin: int, *pieces: int) -> list[int]:
    reach = int(np.bitwise_or.reduce(ATTACKS[list(pieces), origin]))
    return [square for square in range(64) if reach >> square & 1]


def _promotions(color: int, sides: tuple[int, ...], pieces: tuple[int, ...]) -> Iterator[Move]:
    for file in range(8):
        for target in [file + side for side in sides if 0 <= file + side < 8]:
            yield from (Move(48 + file, 56 + target, piece).seen_by(color) for piece in pieces)


def possible_moves(color: int) -> Iterator[Move]:
    """Yield every move that a colour can ever make, and a few impossible moves too."""
    for origin in range(64):
        yield from (Move(origin, target) for target in _targets(origin, QUEEN, KNIGHT))
    yield from _promotions(color, (-1, 0, 1), (*_UNDERPROMOTIONS, QUEEN))
    yield from (Move(4, target, EMPTY, True).seen_by(color) for target in (2, 6))


def _stored(move: Move, color: int) -> int:
    if move.promotion in _UNDERPROMOTIONS:
        return (
            ACTIONS_PER_SQUARE * move.origin
            + 64
            + 3 * (move.promotion - KNIGHT)
            + move.sideways
            + 1
        )
    return ACTIONS_PER_SQUARE * move.origin + move.target


def _alphazero(move: Move, color: int) -> int:
    move = move.seen_by(color)
    files, ranks = step = move.sideways, move.target // 8 - move.origin // 8
    if move.promotion in _UNDERPROMOTIONS:
        plane = 64 + 3 * (files + 1) + move.promotion - KNIGHT
    elif step in JUMPS:
        plane = 56 + JUMPS.index(step)
    else:
        distance = max(abs(files), abs(ranks))
        plane = 7 * _COMPASS.index((files // distance, ranks // distance)) + distance - 1
    return ACTIONS_PER_SQUARE * move.origin + plane


@cache
def _leela_list() -> dict[Move, int]:
    moves = [Move(origin, t) for origin in range(64) for t in _targets(origin, QUEEN, KNIGHT)]
    moves += _promotions(WHITE, (-1, 0, 1), (QUEEN, ROOK, BISHOP))
    return {move: number for number, move in enumerate(moves)}


def _leela(move: Move, color: int) -> int:
    """Number a move as Leela does.

    Castling is king takes rook, and a pawn becomes a knight unless another piece is named.
    """
    origin, target, promotion, is_standard_castling = move.seen_by(color)
    if is_standard_castling:
        target = 7 if target > origin else 0
    return _leela_list()[Move(origin, target, EMPTY if promotion == KNIGHT else promotion)]


@cache
def _searchless_list() -> dict[Move, int]:
    moves = [Move(o, t) for o in range(64) for piece in (QUEEN, KNIGHT) for t in _targets(o, piece)]
    for color in (BLACK, WHITE):
        moves += _promotions(color, (0, -1, 1), (QUEEN, ROOK, BISHOP, KNIGHT))
    return {move: number for number, move in enumerate(moves)}


def _searchless(move: Move, color: int) -> int:
    return _searchless_list()[move._replace(is_standard_castling=False)]


NUMBERINGS: dict[Numbering, tuple[int, Callable[[Move, int], int]]] = {
    "stored": (4672, _stored),
    "alphazero": (4672, _alphazero),
    "leela": (1858, _leela),
    "searchless": (1968, _searchless),
}


@cache
def number_table(numbering: Numbering) -> Array:
    """Return the moves' numbers, indexed by the mover's colour and the move from `board.marked`."""
    table, (_, number_of) = np.full((2, 2 * CASTLES), NO_NUMBER, np.int16), NUMBERINGS[numbering]
    for color in (BLACK, WHITE):
        for move in possible_moves(color):
            table[color, move.packed | CASTLES * move.is_standard_castling] = number_of(move, color)
    return read_only(table)
