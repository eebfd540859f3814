"""Answer SQL's questions about a game by replaying it, such as `reached_at` and `fen_at`.

A null `start_fen` is the standard position. Any other null gives null.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings.games import write_games
from corpus_assets.chess.rules.bitboards import BLACK, EVERYWHERE, KING, PAWN, RANKS, WHITE
from corpus_assets.chess.rules.board import BOARD_DTYPE, clear, new_board, occupied, pieces_of, play
from corpus_assets.chess.rules.fen import read_placement
from corpus_assets.chess.rules.formatting import LONGEST_FEN, write_fen
from corpus_assets.chess.rules.replay import ALL_REPLAYED, Games, is_playable, start_game
from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import inlined, kernel, popcount, signed, unsigned
from corpus_assets.util.arrays import (
    Array,
    Record,
    allocate,
    booleans,
    is_present,
    null_marker,
    nullable,
    numbers_of,
    string_buffers,
    strings,
)

_FEN = (
    r"^\s*(?P<placement>\S+)"
    r"(?:\s+(?P<turn>[wb])(?:\s+(?:-|[KQkqA-Ha-h]{1,4})(?:\s+(?:-|[a-h][36])(?:\s+\d+){0,2})?)?)?\s*$"
)
_NEVER, _EITHER_SIDE = null_marker(np.int32), -1
_HOME_RANKS = RANKS[[6, 1]]  # Each colour's pawns start on these ranks.


class _Wanted(NamedTuple):
    """Hold the different positions that are looked for, and which of them each game looks for."""

    boards: Array
    places: Array  # A place is negative if the game looks for no position.
    is_pattern: bool  # If so, other pieces may stand on a board's empty squares.


def reached_at(
    moves: pa.Array, start_fens: pa.Array, fens: pa.Array, is_pattern: bool = False
) -> pa.Array:
    """Count the plies after which each game first stood in a position, or showed a pattern."""
    games, coded = _games(moves, start_fens), _whole(fens).dictionary_encode()
    places = np.where(is_present(coded) & is_present(_whole(moves)), numbers_of(coded.indices), -1)
    wanted = _Wanted(_boards(coded.dictionary), places, is_pattern)
    plies = np.empty(len(places), np.int32)
    _check(_search(games, wanted, new_board(), plies), games, start_fens)
    return nullable(plies)


def fen_at(moves: pa.Array, start_fens: pa.Array, plies: pa.Array) -> pa.Array:
    """Write each game's position after so many plies, or null if it has no such position."""
    games, plies = _games(moves, start_fens), _whole(plies)
    counts = numbers_of(plies)
    exists = is_present(plies) & is_present(_whole(moves)) & (counts >= 0)
    exists &= counts <= np.diff(games.offsets)
    offsets, data = np.zeros(len(plies) + 1, np.int32), allocate(len(plies) * LONGEST_FEN, np.uint8)
    outcome = _write_fens(games, np.where(exists, counts, -1), new_board(), offsets, data)
    _check(outcome, games, start_fens)
    return strings(offsets, data, exists)


def san_moves(moves: pa.Array, start_fens: pa.Array) -> pa.Array:
    """Write each game's moves in SAN, with spaces between them."""
    games = _games(moves, start_fens)
    outcome, offsets, data = write_games(games, "san", is_by_game=True)
    _check(outcome, games, start_fens)
    return strings(offsets, data, is_present(_whole(moves)))


def _whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _games(moves: pa.Array, start_fens: pa.Array) -> Games:
    """Make Games of SQL's arguments. They need no chess960 flag, since castling moves show it."""
    moves, start_fens = _whole(moves), _whole(start_fens)
    if moves.values.null_count:
        raise DataError("a list of moves holds a null.")
    unflagged = booleans(np.zeros(len(moves), np.bool_))
    columns = {"moves": moves, "start_fen": start_fens.cast(pa.string()), "chess960": unflagged}
    return Games.of(pa.record_batch(columns))


def _check(outcome: int, games: Games, start_fens: pa.Array) -> None:
    if outcome != ALL_REPLAYED:
        fen = start_fens[outcome].as_py()
        if not _can_start(games, outcome, new_board()):
            raise DataError(f"the start_fen {fen!r:.200} cannot be read as a FEN.")
        start = repr(fen) if fen else "the standard position. Pass the game's own start_fen"
        raise DataError(f"a game's moves cannot be played from {start}.")


def _boards(fens: pa.Array) -> Array:
    """Set up the pieces and the side to move of each FEN, or raise a DataError."""
    fields, boards = pc.extract_regex(fens, _FEN), np.zeros(len(fens), BOARD_DTYPE)
    placements, turns = fields.flatten()
    unread = _place(*string_buffers(placements.cast(pa.string())), boards)
    if unread != ALL_REPLAYED:
        raise DataError(
            f"{fens[unread].as_py()!r:.200} cannot be read as a FEN. It needs eight ranks of eight "
            "squares, as in 'rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR', and then perhaps w or "
            "b and the other fields."
        )
    sides = {"w": WHITE, "b": BLACK, "": _EITHER_SIDE}
    boards["turn"] = [sides[turn] for turn in turns.to_pylist()]
    return boards


@kernel
def _place(offsets: Array, text: Array, boards: Array) -> int:
    for row in range(len(boards)):
        clear(boards[row])
        if not read_placement(boards[row], text, signed(offsets[row]), signed(offsets[row + 1])):
            return row
    return ALL_REPLAYED


@kernel
def _can_start(games: Games, game: int, boards: Array) -> bool:
    return start_game(boards[0], games, game)


@kernel
def _search(games: Games, wanted: _Wanted, boards: Array, plies: Array) -> int:
    board = boards[0]
    for game in range(len(plies)):
        plies[game] = _NEVER
        if wanted.places[game] < 0:
            continue
        if not start_game(board, games, game):
            return game
        goal, row = wanted.boards[wanted.places[game]], signed(games.offsets[game])
        while _can_reach(board, goal):
            if _shows(board, goal, wanted.is_pattern):
                plies[game] = row - games.offsets[game]
                break
            if row == games.offsets[game + 1]:
                break
            move = signed(games.moves[unsigned(row)])
            if not is_playable(board, move):
                return game
            play(board, move)
            row += 1
    return ALL_REPLAYED


@inlined
def _can_reach(board: Record, goal: Record) -> bool:
    """Tell whether the goal is still possible. Captures and pawn moves cannot be undone."""
    left_home = 0
    for color in range(2):
        left_home |= (
            pieces_of(goal, color, PAWN) & _HOME_RANKS[color] & ~pieces_of(board, color, PAWN)
        )
    return (left_home == 0) & (popcount(occupied(board)) >= popcount(occupied(goal)))


@inlined
def _shows(board: Record, goal: Record, is_pattern: bool) -> bool:
    """Tell whether a board has the goal's pieces and, unless the goal is a pattern, no others."""
    compared = occupied(goal) if is_pattern else EVERYWHERE
    if (board.colors[WHITE] ^ goal.colors[WHITE]) & compared or goal.turn == board.turn ^ 1:
        return False
    differences = 0
    for piece in range(PAWN, KING + 1):
        differences |= board.pieces[piece] ^ goal.pieces[piece]
    return differences & compared == 0


@kernel
def _write_fens(games: Games, plies: Array, boards: Array, offsets: Array, data: Array) -> int:
    board, size = boards[0], 0
    for game in range(len(plies)):
        if plies[game] >= 0:
            if not start_game(board, games, game):
                return game
            for row in range(games.offsets[game], games.offsets[game] + plies[game]):
                move = signed(games.moves[unsigned(row)])
                if not is_playable(board, move):
                    return game
                play(board, move)
            size = write_fen(board, data, size)
        offsets[game + 1] = size
    return ALL_REPLAYED
