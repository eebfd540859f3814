"""Encode whole games as a sequence model takes them: as lists of numbers, or as text."""

from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from corpus_assets.chess.encodings.move_codes import Numbering, number_table
from corpus_assets.chess.rules.bitboards import WHITE
from corpus_assets.chess.rules.board import new_board, play
from corpus_assets.chess.rules.formatting import (
    LONGEST_FEN,
    LONGEST_MOVE,
    LONGEST_NUMBER,
    write_fen,
    write_number,
    write_position,
    write_san_and_play,
    write_uci,
)
from corpus_assets.chess.rules.legal import MOST_MOVES
from corpus_assets.chess.rules.move_values import NUMBER, move_values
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

# The last two write the position before a move, with and without its move counters.
Notation = Literal["uci", "san", "pgn", "fen", "position"]
_UCI, _SAN, _PGN, _FEN, _POSITION = range(len(get_args(Notation)))
_LONGEST_PLY = LONGEST_NUMBER + len("... ") + LONGEST_MOVE + 1


def numbered(games: Games, numbering: Numbering) -> pa.Array:
    """Return each game's moves as a list of their numbers in a move encoding."""
    numbers = move_values(games, NUMBER, np.int16, number_table(numbering))
    return pa.ListArray.from_arrays(as_arrow(games.offsets), as_arrow(numbers))


def written(games: Games, notation: Notation, is_by_game: bool = True) -> pa.Array:
    """Return a string for each game with its moves separated by spaces, or one for each move."""
    outcome, offsets, data = write_games(games, notation, is_by_game)
    check_replayed(outcome)
    return strings(offsets, data)


def write_games(games: Games, notation: Notation, is_by_game: bool) -> tuple[int, Array, Array]:
    """Return ALL_REPLAYED or the failed game's index, and the strings' offsets and bytes."""
    style, scratch = get_args(Notation).index(notation), np.empty(MOST_MOVES, np.int32)
    offsets = np.zeros(len(games.moves) + 1, np.int32)
    data = allocate(len(games.moves) * (LONGEST_FEN if style >= _FEN else _LONGEST_PLY), np.uint8)
    outcome = _write(games, style, is_by_game, new_board(), scratch, offsets, data)
    return outcome, offsets[games.offsets] if is_by_game else offsets, data


@kernel
def _write(
    games: Games,
    style: int,
    has_spaces: bool,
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
            size = append(data, size, SPACE) if has_spaces and not is_first else size
            if style == _PGN and (is_first or board.turn == WHITE):
                size = write_number(board.fullmove_number, data, size)
                for _ in range(1 if board.turn == WHITE else 3):
                    size = append(data, size, DOT)
                size = append(data, size, SPACE)
            if style == _UCI:
                size = write_uci(move, data, size)
            elif not is_playable(board, move):
                return game
            elif style in (_SAN, _PGN):
                size = write_san_and_play(board, move, scratch, data, size)
            else:
                if style == _FEN:
                    size = write_fen(board, data, size)
                else:
                    size = write_position(board, data, size)
                play(board, move)
            offsets[row + 1] = size
    return ALL_REPLAYED
