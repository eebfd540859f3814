"""Compute the columns of `positions` that take a replay of their own, each for all moves."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.bitboards import BLACK, KING, WHITE
from corpus_assets.chess.rules.board import (
    is_capture,
    is_in_check,
    move_parts,
    new_board,
    pieces_of,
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
from corpus_assets.kernels.jit import inlined, kernel, popcount, signed, unsigned
from corpus_assets.kernels.lexing import append
from corpus_assets.util.arrays import Array, Record, allocate, as_arrow, strings

_LETTERS = np.frombuffer(b"?PNBRQK", np.uint8)
_VERSUS, _LONGEST_MATERIAL = ord("v"), 65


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


def materials(games: Games) -> pa.Array:
    """Return the material before each move, with an entry in the dictionary for each change."""
    count = len(games.moves)
    entries, offsets = allocate(count, np.int32), allocate(count + 1, np.int32)
    data = allocate(count * _LONGEST_MATERIAL, np.uint8)
    check_replayed(_write_materials(games, new_board(), entries, offsets, data))
    dictionary = strings(offsets[: entries[-1] + 2 if count else 1], data)
    return pa.DictionaryArray.from_arrays(as_arrow(entries), dictionary, safe=False)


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


@kernel
def _write_materials(
    games: Games, boards: Array, entries: Array, offsets: Array, data: Array
) -> int:
    board, entry, size = boards[0], -1, 0
    offsets[0] = 0
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        has_changed = True
        for row in range(unsigned(games.offsets[game]), unsigned(games.offsets[game + 1])):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            if has_changed:
                size = append(data, _write_side(board, WHITE, data, size), _VERSUS)
                size, entry = _write_side(board, BLACK, data, size), entry + 1
                offsets[unsigned(entry + 1)] = size
            entries[row] = entry
            has_changed = is_capture(board, move) | (move_parts(move)[2] != 0)
            play(board, move)
    return ALL_REPLAYED


@inlined
def _write_side(board: Record, color: int, out: Array, size: int) -> int:
    for piece in range(KING, 0, -1):
        for _ in range(popcount(pieces_of(board, color, piece))):
            size = append(out, size, signed(_LETTERS[piece]))
    return size
