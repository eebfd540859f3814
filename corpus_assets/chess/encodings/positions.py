"""Encode rows of `positions` as a model takes them: boards, moves and masks of the legal moves."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.chess.encodings.move_codes import (
    ACTIONS_PER_SQUARE,
    NO_NUMBER,
    NUMBERINGS,
    Numbering,
    number_table,
)
from corpus_assets.chess.rules.bitboards import (
    BACK_RANK,
    BACK_RANKS,
    BLACK,
    EMPTY,
    EVERYWHERE,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    QUEEN,
    WHITE,
)
from corpus_assets.chess.rules.board import (
    king_square,
    make_move,
    marked,
    new_board,
    piece_at,
    pieces_of,
)
from corpus_assets.chess.rules.formatting import (
    LONGEST_FEN,
    LONGEST_MOVE,
    write_fen,
    write_uci,
)
from corpus_assets.chess.rules.legal import MOST_MOVES, legal_moves
from corpus_assets.kernels.jit import (
    choose,
    eight_bytes,
    inlined,
    kernel,
    put_eight_bytes,
    reversed_bytes,
    signed,
    unsigned,
)
from corpus_assets.kernels.vectors import (
    WINDOW,
    stream_bits,
    where_equal,
)
from corpus_assets.util.arrays import (
    Array,
    Record,
    allocate,
    is_present,
    numbers_of,
    read_only,
    strings,
)

PLANES = 18


class Positions(NamedTuple):
    """Hold the columns that define a batch's positions, as arrays for the kernels."""

    state: Array  # 64 bytes a row
    white_to_move: Array
    castling: Array
    en_passant: Array
    chess960: Array

    @classmethod
    def of(cls, columns: Mapping[str, pa.Array]) -> "Positions":
        en_passant = columns["en_passant"]
        fields = (
            numbers_of(columns["state"]).view(np.int8),
            numbers_of(columns["white_to_move"]),
            numbers_of(columns["castling"]),
            np.where(is_present(en_passant), numbers_of(en_passant) & 63, np.int8(NO_SQUARE)),
            numbers_of(columns["chess960"]),
        )
        return cls(*map(read_only, fields))


def from_the_movers_side(positions: Positions) -> Array:
    """Return the boards in shape (n, 8, 8), with the ranks mirrored where Black is to move."""
    boards = allocate(len(positions.state), np.int8)
    _mirror_for_black(positions, boards)
    return boards.reshape(-1, 8, 8)


def planes(positions: Positions, is_for_mover: bool, turns: Array | None = None) -> Array:
    """Return the boards as 18 planes of 8 by 8 each, from White's side or from the mover's.

    `turns` fills the plane of the side to move, if that differs from the side that views the board.
    """
    out = allocate(PLANES * len(positions.state), np.uint8)
    turns = positions.white_to_move if turns is None else turns
    _fill_planes(positions, is_for_mover, turns, new_board(), out)
    return out.reshape(-1, PLANES, 8, 8)


def fens(positions: Positions, halfmove_clocks: Array, fullmove_numbers: Array) -> pa.Array:
    """Return the FEN of each position."""
    count = len(positions.chess960)
    offsets, data = np.zeros(count + 1, np.int32), allocate(count * LONGEST_FEN, np.uint8)
    counters = read_only(halfmove_clocks), read_only(fullmove_numbers)
    _write_fens(positions, counters, new_board(), offsets, data)
    return strings(offsets, data)


def move_numbers(positions: Positions, actions: Array, numbering: Numbering) -> Array:
    """Translate stored actions into the numbers of a move encoding."""
    numbers = np.empty(len(actions), np.int16)
    _renumber(positions, read_only(actions), number_table(numbering), new_board(), numbers)
    return numbers


def uci_moves(positions: Positions, actions: Array) -> pa.Array:
    """Translate stored actions into UCI strings."""
    offsets, data = (
        np.zeros(len(actions) + 1, np.int32),
        np.empty(len(actions) * LONGEST_MOVE, np.uint8),
    )
    _write_moves(positions, read_only(actions), new_board(), offsets, data)
    return strings(offsets, data)


def legal_masks(positions: Positions, numbering: Numbering) -> Array:
    """Return a row of booleans for each position, true at the numbers of its legal moves."""
    (width, _), count = NUMBERINGS[numbering], len(positions.chess960)
    masks = allocate(count * width + WINDOW, np.uint8)
    draft = np.zeros(width // WINDOW + 2, np.int64)
    moves = np.empty(MOST_MOVES, np.int32)
    _mark_legal(positions, number_table(numbering), width, new_board(), moves, draft, masks)
    return masks[: count * width].view(np.bool_).reshape(count, width)


@inlined
def set_squares(board: Record, positions: Positions, row: int) -> None:
    """Set up a row's `seen_by`, its side to move and its variant."""
    board.turn = turn = signed(positions.white_to_move[row])
    board.chess960 = positions.chess960[row]
    for square in range(64):
        piece = positions.state[unsigned(64 * row + square)]
        board.seen_by[unsigned(turn), square], board.seen_by[unsigned(turn ^ 1), square] = (
            piece,
            -piece,
        )


@inlined
def set_position(board: Record, positions: Positions, row: int) -> None:
    """Set up a row's position, except for `seen_by`, which few callers need."""
    board.turn = turn = signed(positions.white_to_move[row])
    ours = theirs = 0
    for piece in range(PAWN, KING + 1):
        own, other = (
            where_equal(positions.state, 64 * row, piece),
            where_equal(positions.state, 64 * row, -piece),
        )
        board.pieces[piece], ours, theirs = own | other, ours | own, theirs | other
    board.colors[unsigned(turn)], board.colors[unsigned(turn ^ 1)] = ours, theirs
    castling = signed(positions.castling[row])
    board.castling_rooks = castling & 0xFF | castling >> 8 << 56
    board.skipped_square, board.chess960 = positions.en_passant[row], positions.chess960[row]


@inlined
def _move_of(board: Record, action: int) -> int:
    origin, plane = action // ACTIONS_PER_SQUARE & 63, action % ACTIONS_PER_SQUARE
    if plane >= 64:
        target = origin + 16 * board.turn - 8 + (plane - 64) % 3 - 1
        return make_move(origin, target & 63, KNIGHT + (plane - 64) // 3)
    promotes = piece_at(board, origin) == PAWN and BACK_RANKS >> plane & 1
    return make_move(origin, plane, QUEEN if promotes else EMPTY)


@kernel
def _mirror_for_black(positions: Positions, out: Array) -> None:
    for row in range(len(positions.chess960)):
        flip = 0 if positions.white_to_move[row] else 56
        for rank in range(0, 64, 8):
            put_eight_bytes(
                out, 64 * row + (rank ^ flip), eight_bytes(positions.state, 64 * row + rank)
            )


@kernel
def _fill_planes(
    positions: Positions, is_for_mover: bool, turns: Array, boards: Array, out: Array
) -> None:
    board = boards[0]
    for row in range(len(positions.chess960)):
        set_position(board, positions, row)
        first = board.turn if is_for_mover else WHITE
        is_mirrored, start = first == BLACK, 64 * PLANES * row
        for side in range(2):
            for piece in range(6):
                squares = _mirrored(pieces_of(board, first ^ side, PAWN + piece), is_mirrored)
                stream_bits(squares, out, start + 64 * (6 * side + piece))
        stream_bits(EVERYWHERE * turns[row], out, start + 64 * 12)
        for side in range(2):
            color = first ^ side
            rooks, king = board.castling_rooks & BACK_RANK[color], king_square(board, color)
            stream_bits(EVERYWHERE * (rooks >> king != 0), out, start + 64 * (13 + 2 * side))
            stream_bits(
                EVERYWHERE * (rooks & ~(-1 << king) != 0), out, start + 64 * (14 + 2 * side)
            )
        skipped = signed(board.skipped_square != NO_SQUARE) << (board.skipped_square & 63)
        stream_bits(_mirrored(skipped, is_mirrored), out, start + 64 * 17)


@inlined
def _mirrored(squares: int, is_mirrored: bool) -> int:
    return choose(is_mirrored, reversed_bytes(squares), squares)


@kernel
def _write_fens(
    positions: Positions, counters: tuple[Array, Array], boards: Array, offsets: Array, data: Array
) -> None:
    board, size = boards[0], 0
    for row in range(len(offsets) - 1):
        set_position(board, positions, row)
        set_squares(board, positions, row)
        board.halfmove_clock, board.fullmove_number = counters[0][row], counters[1][row]
        offsets[row + 1] = size = write_fen(board, data, size)


@kernel
def _renumber(
    positions: Positions, actions: Array, table: Array, boards: Array, out: Array
) -> None:
    board = boards[0]
    for row in range(len(actions)):
        set_squares(board, positions, row)
        move = _move_of(board, signed(actions[row]))
        out[row] = table[board.turn, marked(board, move)]


@kernel
def _write_moves(
    positions: Positions, actions: Array, boards: Array, offsets: Array, data: Array
) -> None:
    board = boards[0]
    for row in range(len(actions)):
        set_squares(board, positions, row)
        offsets[row + 1] = write_uci(
            _move_of(board, signed(actions[row])), data, signed(offsets[row])
        )


@kernel
def _mark_legal(
    positions: Positions,
    table: Array,
    width: int,
    boards: Array,
    moves: Array,
    draft: Array,
    masks: Array,
) -> None:
    """Set a bit in `draft` for each legal move, and write each full word out as 64 booleans.

    The `held` bits of a word that is not full yet are carried over to the next row.
    """
    board, size, held = boards[0], 0, 0
    for row in range(len(positions.chess960)):
        set_position(board, positions, row)
        numbers = table[board.turn]
        for index in range(legal_moves(board, moves)):
            number = numbers[unsigned(moves[index] & 0xFFFF)]
            if number != NO_NUMBER:
                draft[unsigned(held + number >> 6)] |= 1 << (held + number & 63)
        whole, held = held + width >> 6, held + width & 63
        for word in range(whole):
            stream_bits(draft[unsigned(word)], masks, size + WINDOW * word)
        draft[0], size = draft[unsigned(whole)], size + WINDOW * whole
        for word in range(1, len(draft)):
            draft[word] = 0
    stream_bits(draft[0], masks, size)
