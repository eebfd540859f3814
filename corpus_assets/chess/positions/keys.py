"""Compute `position_key` without a game: from a FEN, or from the columns of a position."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings.positions import Positions, set_position, set_squares
from corpus_assets.chess.rules.board import new_board
from corpus_assets.chess.rules.fen import set_start
from corpus_assets.chess.rules.zobrist import polyglot_numbers, zobrist_key
from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import kernel, signed
from corpus_assets.util.arrays import Array, allocate, is_present, string_buffers
from corpus_assets.util.hashing import scrambled

_LEAST_FIELDS = 4


def board_keys(columns: Mapping[str, pa.Array]) -> Array:
    """Hash rows of positions. As in their columns, en passant counts only where it is legal."""
    positions = Positions.of(columns)
    keys = allocate(len(positions.chess960), np.int64)
    _hash_rows(positions, polyglot_numbers()[0], new_board(), keys)
    return keys.view(np.uint64)


def position_ids(columns: Mapping[str, pa.Array]) -> Array:
    """Give a `game_id` to positions that are of no game. It is frozen, since it decides splits."""
    return scrambled(board_keys(columns)).view(np.int64)


def fen_keys(given: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Hash FENs for SQL. A null gives null, and a FEN that cannot be read is a DataError."""
    fens = pc.ascii_trim_whitespace(pa.chunked_array(given).combine_chunks().cast(pa.string()))
    keys, is_read = np.zeros(len(fens), np.uint64), np.zeros(len(fens), np.bool_)
    numbers = polyglot_numbers()[0]
    _hash_fens(*string_buffers(fens), numbers, new_board(), keys.view(np.int64), is_read)
    for row in np.flatnonzero(is_present(fens) & ~is_read).tolist():
        keys[row] = _key_by_python_chess(fens[row].as_py())
    return pa.array(keys, mask=~is_present(fens))


def _key_by_python_chess(fen: str) -> int:
    import chess.polyglot

    try:
        if len(fen.split()) < _LEAST_FIELDS:
            raise ValueError("it needs four or six fields")
        return chess.polyglot.zobrist_hash(chess.Board(fen))
    except ValueError as error:
        problem = str(error).partition(":")[0]
        raise DataError(f"{fen!r:.200} cannot be read as a FEN: {problem}.") from None


@kernel
def _hash_rows(positions: Positions, numbers: Array, boards: Array, keys: Array) -> None:
    board = boards[0]
    for row in range(len(keys)):
        set_position(board, positions, row)
        set_squares(board, positions, row)
        keys[row] = zobrist_key(board, numbers)


@kernel
def _hash_fens(
    offsets: Array, text: Array, numbers: Array, boards: Array, keys: Array, is_read: Array
) -> None:
    for row in range(len(keys)):
        start, end = signed(offsets[row]), signed(offsets[row + 1])
        if start < end and set_start(boards[0], text, start, end):
            keys[row], is_read[row] = zobrist_key(boards[0], numbers), True
