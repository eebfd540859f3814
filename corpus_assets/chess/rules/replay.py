"""Prepare rows of `games` for the kernels that replay them."""

from typing import NamedTuple

import pyarrow as pa

from corpus_assets.chess.rules.bitboards import EMPTY, QUEEN
from corpus_assets.chess.rules.board import move_parts, piece_at
from corpus_assets.chess.rules.fen import set_start
from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import inlined, signed
from corpus_assets.util.arrays import Array, Record, numbers_of, read_only, string_buffers

ALL_REPLAYED = -1  # otherwise a kernel returns the index of the first game that it cannot replay


class Games(NamedTuple):
    """Hold the moves and start positions of a batch of games, as arrays for the kernels."""

    moves: Array
    offsets: Array  # where each game's moves start; the first offset is 0
    fen_offsets: Array
    fen_text: Array
    chess960: Array

    @classmethod
    def of(cls, games: pa.RecordBatch) -> "Games":
        offsets = numbers_of(games["moves"].offsets)
        return cls(
            read_only(numbers_of(games["moves"].flatten())),
            read_only(offsets - offsets[0]),
            *string_buffers(games["start_fen"]),
            read_only(numbers_of(games["chess960"])),
        )


def check_replayed(outcome: int) -> None:
    """Raise a DataError unless a kernel has returned ALL_REPLAYED."""
    if outcome != ALL_REPLAYED:
        raise DataError("a game in `games` cannot be replayed. Run `corpus verify`.")


@inlined
def start_game(board: Record, games: Games, game: int) -> bool:
    """Set up a game's start position, and tell whether its FEN could be read."""
    board.chess960 = games.chess960[game]
    start, end = signed(games.fen_offsets[game]), signed(games.fen_offsets[game + 1])
    return set_start(board, games.fen_text, start, end)


@inlined
def is_playable(board: Record, move: int) -> bool:
    """Check a move just enough to keep a damaged file from leading a kernel out of bounds."""
    origin, _, promotion = move_parts(move)
    return (piece_at(board, origin) > EMPTY) & (promotion <= QUEEN)
