"""Compute the columns of `positions` that take a replay of their own, each for all moves."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.bitboards import KING, PAWN
from corpus_assets.chess.rules.board import (
    is_capture,
    is_in_check,
    move_parts,
    new_board,
    piece_at,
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
from corpus_assets.kernels.counting import SLOT
from corpus_assets.kernels.jit import inlined, kernel, popcount, put_eight_bytes, signed, unsigned
from corpus_assets.kernels.lexing import append
from corpus_assets.spec.replay import ROWS_PER_DICTIONARY
from corpus_assets.util.arrays import Array, Record, allocate, as_arrow, strings

_EIGHT_LETTERS = np.frombuffer(b"?PNBRQK", np.uint8).repeat(8).view(np.int64)
_VERSUS, _LONGEST_MATERIAL = ord("v"), 64 + 1 + 16  # with the room that writing takes
_SIDE_BITS, _RECENT_BITS, _SCRAMBLE = 28, 11, 0x2545F4914F6CDD1D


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
    """Return the material before each move, as a dictionary in which a text may recur."""
    count, recent = len(games.moves), np.zeros(1 << _RECENT_BITS, SLOT)
    entries, offsets = allocate(count, np.int32), allocate(count + 1, np.int32)
    data = allocate(count * _LONGEST_MATERIAL, np.uint8)
    check_replayed(_write_materials(games, new_board(), recent, entries, offsets, data))
    dictionary = strings(offsets[: entries.max(initial=-1) + 2], data)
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
    games: Games, boards: Array, recent: Array, entries: Array, offsets: Array, data: Array
) -> int:
    """A slot of `recent` holds the counts of the pieces, and their entry plus one."""
    board, count, first_usable = boards[0], 0, 0
    offsets[0] = 0
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        key = _counts_of(board)
        for row in range(unsigned(games.offsets[game]), unsigned(games.offsets[game + 1])):
            move = signed(games.moves[row])
            if not is_playable(board, move):
                return game
            if signed(row) & ROWS_PER_DICTIONARY - 1 == 0:
                first_usable = count
            slot = recent[unsigned(key) * unsigned(_SCRAMBLE) >> unsigned(64 - _RECENT_BITS)]
            if (slot.key != key) | (slot.value <= first_usable):
                size = _write_side(key >> _SIDE_BITS, data, signed(offsets[unsigned(count)]))
                count += 1
                offsets[unsigned(count)] = _write_side(key, data, append(data, size, _VERSUS))
                slot.key, slot.value = key, count
            entries[row] = slot.value - 1
            key += _change_by(board, move)
            play(board, move)
    return ALL_REPLAYED


@inlined
def _one(color: int, piece: int) -> int:
    """Return what one piece adds to the counts, which have four bits each. No piece adds 0."""
    return (1 << 4 * piece & ~1) << _SIDE_BITS * color


@inlined
def _counts_of(board: Record) -> int:
    key = 0
    for color in range(2):
        for piece in range(PAWN, KING + 1):
            key += popcount(pieces_of(board, color, piece)) * _one(color, piece)
    return key


@inlined
def _change_by(board: Record, move: int) -> int:
    _, target, promotion = move_parts(move)
    taken = max(-piece_at(board, target), PAWN * is_capture(board, move))  # or en passant
    gained = _one(board.turn, promotion) - _one(board.turn, PAWN * (promotion != 0))
    return gained - _one(board.turn ^ 1, taken)


@inlined
def _write_side(counts: int, out: Array, size: int) -> int:
    for piece in range(KING, 0, -1):
        for start in (size, size + 8):  # whatever the count, which spares a loop that mispredicts
            put_eight_bytes(out, start, _EIGHT_LETTERS[piece])
        size += counts >> 4 * piece & 15
    return size
