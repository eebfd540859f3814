"""Encode whole games as a sequence model takes them: as lists of numbers, or as text."""

from typing import Literal

import numpy as np
import pyarrow as pa

from corpus_assets.chess.encodings.move_codes import Numbering, number_table
from corpus_assets.chess.rules.bitboards import WHITE
from corpus_assets.chess.rules.board import marked, new_board, play
from corpus_assets.chess.rules.formatting import (
    LONGEST_MOVE,
    LONGEST_NUMBER,
    write_number,
    write_san_and_play,
    write_uci,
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
from corpus_assets.kernels.lexing import DOT, SPACE, append
from corpus_assets.util.arrays import Array, allocate, as_arrow, strings

Notation = Literal["uci", "san", "pgn"]
_LONGEST_PLY = LONGEST_NUMBER + len("... ") + LONGEST_MOVE + 1


def numbered(games: Games, numbering: Numbering) -> pa.Array:
    """Return each game's moves as a list of their numbers in a move encoding."""
    numbers = np.empty(len(games.moves), np.int16)
    check_replayed(_number(games, number_table(numbering), new_board(), numbers))
    return pa.ListArray.from_arrays(as_arrow(games.offsets), as_arrow(numbers))


def written(games: Games, notation: Notation) -> pa.Array:
    """Return each game's moves as one string of UCI, SAN or numbered PGN movetext."""
    outcome, offsets, data = write_games(games, notation)
    check_replayed(outcome)
    return strings(offsets, data)


def write_games(games: Games, notation: Notation) -> tuple[int, Array, Array]:
    """Return ALL_REPLAYED or the game that is not, with the offsets and bytes of the strings."""
    offsets, scratch = np.zeros(len(games.offsets), np.int32), np.empty(MOST_MOVES, np.int32)
    data, style = (
        allocate(len(games.moves) * _LONGEST_PLY, np.uint8),
        (notation != "uci", notation == "pgn"),
    )
    return _write(games, *style, new_board(), scratch, offsets, data), offsets, data


@kernel
def _number(games: Games, table: Array, boards: Array, numbers: Array) -> int:
    board = boards[0]
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(games.offsets[game], games.offsets[game + 1]):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            numbers[row] = table[board.turn, marked(board, move)]
            play(board, move)
    return ALL_REPLAYED


@kernel
def _write(
    games: Games,
    is_san: bool,
    has_numbers: bool,
    boards: Array,
    scratch: Array,
    offsets: Array,
    data: Array,
) -> int:
    board, size = boards[0], 0
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        for row in range(games.offsets[game], games.offsets[game + 1]):
            move, is_first = signed(games.moves[row]), row == games.offsets[game]
            size = size if is_first else append(data, size, SPACE)
            if has_numbers and (is_first or board.turn == WHITE):
                size = write_number(board.fullmove_number, data, size)
                for _ in range(1 if board.turn == WHITE else 3):
                    size = append(data, size, DOT)
                size = append(data, size, SPACE)
            if not is_san:
                size = write_uci(move, data, size)
            elif is_playable(board, move):
                size = write_san_and_play(board, move, scratch, data, size)
            else:
                return game
        offsets[game + 1] = size
    return ALL_REPLAYED
