"""Compute `game_id`, the XXH64 of a game's site, players, time, start position and moves.

The bytes that are hashed are frozen, since ids decide holdout splits. docs/tables.md lists them.
"""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.pgn.scan import SOUND
from corpus_assets.chess.rules.bitboards import WHITE
from corpus_assets.chess.rules.board import legal_en_passant, new_board
from corpus_assets.chess.rules.fen import set_start
from corpus_assets.kernels.jit import inlined, kernel, outlined, signed, unsigned
from corpus_assets.kernels.xxh64 import xxh64
from corpus_assets.util.arrays import Array, allocate, read_only, string_buffers

_FIXED_BYTES = 128


def game_ids(games: Array, moves: Array, texts: dict[str, pa.Array]) -> Array:
    """Return the id of each scanned game, or 0 for a game that is not kept."""
    names = tuple(string_buffers(texts[name]) for name in ("site", "white", "black"))
    longest_names = sum(int(np.diff(offsets).max(initial=0)) for offsets, _ in names)
    most_plies = int((games["end_ply"] - games["first_ply"]).max(initial=0))
    message = allocate(longest_names + 2 * most_plies + _FIXED_BYTES, np.uint8)
    ids = np.zeros(len(games), np.int64)
    fens = string_buffers(texts["start_fen"])
    _hash_games(games, read_only(moves), names, fens, new_board(), message, ids)
    return ids


@inlined
def _put(message: Array, size: int, value: int, width: int) -> int:
    for index in range(width):
        message[unsigned(size + index)] = value >> 8 * index & 0xFF
    return size + width


@kernel
def _hash_games(
    games: Array,
    moves: Array,
    names: tuple[tuple[Array, Array], ...],
    fens: tuple[Array, Array],
    boards: Array,
    message: Array,
    ids: Array,
) -> None:
    for row in range(len(games)):
        game = games[row]
        if game.fault != SOUND:
            continue
        size = 0
        for offsets, data in names:
            size = _put(message, size, offsets[row + 1] - offsets[row], 4)
            for position in range(offsets[row], offsets[row + 1]):
                size = _put(message, size, data[unsigned(position)], 1)
        size = _put(message, size, game.played_at_ms, 8)
        size = _put_start(message, size, fens, row, boards)
        for ply in range(game.first_ply, game.end_ply):
            size = _put(message, size, moves[unsigned(ply)], 2)
        ids[row] = xxh64(message, size)


@outlined
def _put_start(
    message: Array, size: int, fens: tuple[Array, Array], row: int, boards: Array
) -> int:
    """Append the start position itself and not its FEN, which has several spellings."""
    board = boards[0]
    offsets, data = fens
    set_start(board, data, signed(offsets[row]), signed(offsets[row + 1]))
    for square in range(64):
        size = _put(message, size, board.seen_by[WHITE, square], 1)
    size = _put(message, size, board.turn, 1)
    size = _put(message, size, board.castling_rooks, 8)
    return _put(message, size, legal_en_passant(board), 1)
