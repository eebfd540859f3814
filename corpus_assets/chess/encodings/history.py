"""Encode the positions before each row's own, the latest first and from its mover's side."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings import positions as encodings
from corpus_assets.chess.encodings.positions import Positions
from corpus_assets.chess.rules.bitboards import NO_SQUARE
from corpus_assets.chess.rules.undo import earlier_state, take_back
from corpus_assets.kernels.jit import kernel, signed, unsigned
from corpus_assets.kernels.vectors import WINDOW, copy_window
from corpus_assets.util.arrays import Array, allocate, booleans, numbers_of, read_only

_NO_PIECES = np.zeros(WINDOW, np.int8)


class Earlier(NamedTuple):
    """Hold each row's earlier positions. A position before the game's start has no pieces."""

    positions: Positions  # row by row, each as if the row's own mover were to move
    white_to_move: Array  # the side that really was to move
    halfmove_clocks: Array
    is_real: Array  # of shape (rows, length)

    @classmethod
    def of(cls, columns: Mapping[str, pa.Array], histories: pa.Array, length: int) -> "Earlier":
        """Take back the last moves of each row's history."""
        now, sizes = Positions.of(columns), read_only(numbers_of(histories.sizes))
        ends, count = numbers_of(histories.offsets) + sizes, len(histories) * length
        kinds = np.uint16, np.int8, np.int32
        out = allocate(64 * count, np.int8), *(allocate(count, kind) for kind in kinds)
        _go_back(now.state, read_only(numbers_of(histories.values)), ends, sizes, length, *out)
        state, castling, en_passant, clocks = out
        movers, chess960 = np.repeat(now.white_to_move, length), np.repeat(now.chess960, length)
        positions = Positions(*map(read_only, (state, movers, castling, en_passant, chess960)))
        is_real = np.arange(length) < sizes[:, None]
        turns = (now.white_to_move[:, None] ^ (np.arange(length) % 2 == 0)) & is_real
        return cls(positions, read_only(turns.ravel()), clocks, is_real)


def squares(earlier: Earlier, is_mirrored: bool) -> Array:
    """Return the boards in shape (n, length, 8, 8), as stored or mirrored for Black."""
    own = earlier.positions
    boards = encodings.from_the_movers_side(own) if is_mirrored else own.state
    return np.require(boards, requirements="W").reshape(*earlier.is_real.shape, 8, 8)


def planes(earlier: Earlier, is_for_mover: bool) -> Array:
    """Return the boards in shape (n, length, 18, 8, 8)."""
    flat = encodings.planes(earlier.positions, is_for_mover, earlier.white_to_move)
    return flat.reshape(*earlier.is_real.shape, *flat.shape[1:])


def fens(earlier: Earlier, fullmove_numbers: Array) -> pa.Array:
    """Return the FENs row by row, with empty strings before a game's start."""
    own, is_real, length = earlier.positions, earlier.is_real.ravel(), earlier.is_real.shape[1]
    signs = np.where(own.white_to_move == earlier.white_to_move, 1, -1).astype(np.int8)
    state = (own.state.reshape(-1, 64) * signs[:, None]).ravel()
    plies_back = np.tile(np.arange(length), len(fullmove_numbers)) + 1
    numbers = np.repeat(fullmove_numbers, length) - (plies_back + own.white_to_move) // 2
    as_played = own._replace(state=read_only(state), white_to_move=earlier.white_to_move)
    texts = encodings.fens(as_played, earlier.halfmove_clocks, numbers.astype(np.int32))
    return pc.if_else(booleans(is_real), texts, "")


@kernel
def _go_back(
    states: Array,
    records: Array,
    ends: Array,
    sizes: Array,
    length: int,
    squares: Array,
    castling: Array,
    en_passant: Array,
    clocks: Array,
) -> None:
    for row in range(len(ends)):
        for step in range(length):
            at = row * length + step
            if step >= sizes[row]:
                copy_window(_NO_PIECES, 0, squares, 64 * at)
                castling[at], en_passant[at], clocks[at] = 0, NO_SQUARE, 0
                continue
            if step:
                copy_window(squares, 64 * (at - 1), squares, 64 * at)
            else:
                copy_window(states, 64 * row, squares, 64 * at)
            record = signed(records[unsigned(ends[row] - 1 - step)])
            take_back(record, squares, 64 * at, 1 if step & 1 else -1)
            castling[at], en_passant[at], clocks[at] = earlier_state(record)
