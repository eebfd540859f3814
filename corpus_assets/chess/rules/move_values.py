"""Replay games, and compute one integer for each move from the position before it."""

import numpy as np
from numpy.typing import DTypeLike

from corpus_assets.chess.rules.board import is_capture, is_in_check, marked, new_board, play
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.chess.rules.undo import undo_record
from corpus_assets.chess.rules.zobrist import zobrist_key
from corpus_assets.kernels.jit import kernel, signed, unsigned
from corpus_assets.util.arrays import Array, allocate

# NUMBER needs a `number_table`, and KEY needs `polyglot_numbers`. FLAGS has the two bits below.
NUMBER, KEY, UNDO_RECORD, FLAGS = range(4)
IN_CHECK, CAPTURES = 1, 2
_NO_TABLE = np.zeros((1, 1), np.int64)


def move_values(games: Games, value: int, dtype: DTypeLike, table: Array = _NO_TABLE) -> Array:
    """Return one of the values above for each move of the games."""
    out = allocate(len(games.moves), dtype)
    check_replayed(_compute(games, value, table, new_board(), out))
    return out


@kernel
def _compute(games: Games, value: int, table: Array, boards: Array, out: Array) -> int:
    board = boards[0]
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(unsigned(games.offsets[game]), unsigned(games.offsets[game + 1])):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            if value == NUMBER:
                out[row] = table[board.turn, marked(board, move)]
            elif value == KEY:
                out[row] = zobrist_key(board, table[0])
            elif value == UNDO_RECORD:
                out[row] = undo_record(board, move)
            else:
                out[row] = IN_CHECK * is_in_check(board) | CAPTURES * is_capture(board, move)
            play(board, move)
    return ALL_REPLAYED
