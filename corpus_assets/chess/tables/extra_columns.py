"""Compute the columns of `positions` that take a replay of their own, each for all moves."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.board import (
    is_capture,
    is_in_check,
    new_board,
    play,
)
from corpus_assets.chess.rules.formatting import (
    LONGEST_FEN,
    LONGEST_MOVE,
    write_fen,
    write_san_and_play,
)
from corpus_assets.chess.rules.legal import MOST_MOVES
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.kernels.jit import kernel, signed
from corpus_assets.util.arrays import Array, allocate, as_arrow, strings


def texts(games: Games, is_san: bool) -> pa.Array:
    """Return each move in SAN, or else the FEN of the position before it."""
    count, scratch = len(games.moves), np.empty(MOST_MOVES, np.int32)
    offsets = np.zeros(count + 1, np.int32)
    data = allocate(count * (LONGEST_MOVE if is_san else LONGEST_FEN), np.uint8)
    check_replayed(_write_texts(games, is_san, new_board(), scratch, offsets, data))
    return strings(offsets, data)


def checks_and_captures(games: Games) -> tuple[pa.Array, pa.Array]:
    """Tell of each move whether its player is in check, and whether it takes a piece."""
    checks, captures = (allocate(len(games.moves), np.bool_) for _ in range(2))
    check_replayed(_flag(games, new_board(), checks, captures))
    return as_arrow(checks), as_arrow(captures)


@kernel
def _write_texts(
    games: Games, is_san: bool, boards: Array, scratch: Array, offsets: Array, data: Array
) -> int:
    board, size = boards[0], 0
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(games.offsets[game], games.offsets[game + 1]):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            if is_san:
                size = write_san_and_play(board, move, scratch, data, size)
            else:
                size = write_fen(board, data, size)
                play(board, move)
            offsets[row + 1] = size
    return ALL_REPLAYED


@kernel
def _flag(games: Games, boards: Array, checks: Array, captures: Array) -> int:
    board = boards[0]
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(games.offsets[game], games.offsets[game + 1]):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            checks[row], captures[row] = is_in_check(board), is_capture(board, move)
            play(board, move)
    return ALL_REPLAYED
