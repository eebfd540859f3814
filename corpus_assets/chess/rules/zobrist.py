"""Compute Polyglot's Zobrist hash of positions."""

import numpy as np
from chess.polyglot import POLYGLOT_RANDOM_ARRAY

from corpus_assets.chess.rules.bitboards import BACK_RANK, NO_SQUARE, PAWN, PAWN_ATTACKS, WHITE
from corpus_assets.chess.rules.board import king_square, new_board, occupied, pieces_of, play
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.kernels.jit import inlined, kernel, signed, trailing_zeros, unsigned
from corpus_assets.util.arrays import Array, Record

_RANDOM = np.array(POLYGLOT_RANDOM_ARRAY, np.uint64).view(np.int64)
_CASTLING, _EN_PASSANT, _TURN = 768, 772, 780  # where their numbers start


def position_keys(games: Games) -> Array:
    """Return the hash of the position before each move of the games."""
    keys = np.empty(len(games.moves), np.int64)
    check_replayed(_hash_games(games, new_board(), keys))
    return keys.view(np.uint64)


@kernel
def _hash_games(games: Games, boards: Array, keys: Array) -> int:
    board = boards[0]
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(games.offsets[game], games.offsets[game + 1]):
            if not is_playable(board, signed(games.moves[row])):
                return game
            keys[row] = _key(board)
            play(board, signed(games.moves[row]))
    return ALL_REPLAYED


@inlined
def _key(board: Record) -> int:
    key, squares = _RANDOM[_TURN] * (board.turn == WHITE), occupied(board)
    while squares:
        square = trailing_zeros(squares)
        piece = signed(board.seen_by[WHITE, unsigned(square)])
        key ^= _RANDOM[64 * (2 * abs(piece) - 2 + (piece > 0)) + square]
        squares ^= 1 << square
    for color in range(2):
        rooks, king = board.castling_rooks & BACK_RANK[color], king_square(board, color)
        key ^= _RANDOM[_CASTLING + 2 - 2 * color] * (rooks >> king != 0)
        key ^= _RANDOM[_CASTLING + 3 - 2 * color] * (rooks & ~(-1 << king) != 0)
    # Polyglot asks only that a pawn stands ready, even if it is pinned.
    skipped = signed(board.skipped_square)
    ready = PAWN_ATTACKS[board.turn ^ 1, skipped & 63] & pieces_of(board, board.turn, PAWN)
    return signed(
        key ^ _RANDOM[_EN_PASSANT + (skipped & 7)] * (skipped != NO_SQUARE and ready != 0)
    )
