"""Read what the text of a move says, in standard, long or coordinate notation, without a board.

A description is one integer: the piece, what is given of its origin, the target and the promotion.
"""

import numpy as np

from corpus_assets.chess.rules.bitboards import BISHOP, EMPTY, KING, KNIGHT, PAWN, QUEEN, ROOK
from corpus_assets.kernels.jit import eight_bytes, inlined, outlined, signed, unsigned
from corpus_assets.kernels.lexing import (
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
from corpus_assets.util.arrays import Array

UNREADABLE, KINGSIDE_CASTLING, QUEENSIDE_CASTLING = -1, -2, -3
ANY = 8  # stands for a file or rank that is not given
ANY_PIECE = EMPTY  # coordinates name a square, whatever stands on it

_OFFICERS = {"N": KNIGHT, "B": BISHOP, "R": ROOK, "Q": QUEEN}
_PIECE_OF = byte_values(_OFFICERS | {"K": KING}, PAWN)
_PROMOTION_OF = byte_values(_OFFICERS | {k.lower(): v for k, v in _OFFICERS.items()}, EMPTY)
_IS_SUFFIX = byte_set("+#!?")
_IS_SEPARATOR = byte_set("x-")
_CASTLES = literal("O-O"), literal("0-0"), literal("O-O-O"), literal("0-0-0")
_MEMO = np.dtype([("word", np.int64), ("description", np.int64)])
_MEMO_BITS = 14
_SCRAMBLE = 0x2545F4914F6CDD1D


def new_memo() -> Array:
    """Allocate the cache in which `describe_move` looks up the words that it has read.

    A few thousand words make up nearly all moves.
    """
    return np.zeros(1 << _MEMO_BITS, _MEMO)


@inlined
def describe_move(text: Array, start: int, end: int, memo: Array) -> int:
    """Return the description of the move in text[start:end], a castling code, or UNREADABLE."""
    if end - start > 7:
        return _read(text, start, end)
    word = eight_bytes(text, start) & ((1 << 8 * (end - start)) - 1)
    entry = memo[unsigned(word) * unsigned(_SCRAMBLE) >> unsigned(64 - _MEMO_BITS)]
    if entry.word != word:
        entry.word, entry.description = word, _read(text, start, end)
    return signed(entry.description)


@inlined
def description_parts(description: int) -> tuple[int, int, int, int, int]:
    """Unpack a description into its target, piece, promotion, and the origin's file and rank."""
    rest = description >> 8
    return description & 63, rest & 7, rest >> 4 & 7, rest >> 8 & 15, rest >> 12


@outlined
def _read(text: Array, start: int, end: int) -> int:
    while end > start and is_in(_IS_SUFFIX, text, end - 1):
        end -= 1
    for spelling in _CASTLES:
        if end - start == spelling[1] and starts_with(text, start, spelling):
            return KINGSIDE_CASTLING if end - start == len("O-O") else QUEENSIDE_CASTLING
    if end - start < 2:
        return UNREADABLE
    promotion = signed(_PROMOTION_OF[at(text, end - 1)])
    if promotion != EMPTY:
        end -= 1 + (at(text, end - 2) == EQUALS)
    end -= 2
    if end < start or FILE_OF[at(text, end)] < 0 or RANK_OF[at(text, end + 1)] < 0:
        return UNREADABLE
    target = 8 * signed(RANK_OF[at(text, end + 1)]) + signed(FILE_OF[at(text, end)])

    # What is left is [piece][file][rank][x], each optional.
    piece, file, rank = signed(_PIECE_OF[at(text, start)]), ANY, ANY
    start += piece != PAWN
    if start < end and FILE_OF[at(text, start)] >= 0:
        file, start = signed(FILE_OF[at(text, start)]), start + 1
    if start < end and RANK_OF[at(text, start)] >= 0:
        rank, start = signed(RANK_OF[at(text, start)]), start + 1
    if start + (start < end and is_in(_IS_SEPARATOR, text, start)) != end:
        return UNREADABLE
    if piece == PAWN and file == ANY:
        file = target & 7  # a pawn captures only if its file is given
    elif piece == PAWN and rank != ANY:
        piece = ANY_PIECE
    return target | (piece | promotion << 4 | file << 8 | rank << 12) << 8
