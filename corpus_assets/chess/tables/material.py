"""Compute `material`, the pieces that each side has before each move, as in KRPvKR.

Only captures and promotions change it, so this follows the pieces without keeping a whole board.
All counts fit one integer, with four bits for each colour and type of piece.
"""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.bitboards import EMPTY, KING, PAWN, QUEEN, ROOK, WHITE
from corpus_assets.chess.rules.board import castled_squares, forward, move_parts, new_board
from corpus_assets.chess.rules.replay import ALL_REPLAYED, Games, check_replayed, start_game
from corpus_assets.kernels.counting import SLOT
from corpus_assets.kernels.jit import choose, inlined, kernel, put_eight_bytes, signed, unsigned
from corpus_assets.kernels.lexing import append
from corpus_assets.spec.replay import ROWS_PER_DICTIONARY
from corpus_assets.util.arrays import Array, allocate, as_arrow, strings

_EIGHT_LETTERS = np.frombuffer(b"?PNBRQK", np.uint8).repeat(8).view(np.int64)
_VERSUS, _LONGEST_TEXT = ord("v"), 64 + 1 + 16  # Writing may go 16 bytes past the end.
_SIDE_BITS, _RECENT_BITS, _SCRAMBLE = 28, 11, 0x2545F4914F6CDD1D
_ONE_SIDE = (1 << _SIDE_BITS) - 1


def _special_movers() -> Array:
    """For each origin and target, mask the pieces that may castle, promote or take en passant."""
    origin, target = np.arange(64), np.arange(64)[:, None]
    ranks, files = abs(target // 8 - origin // 8), abs(target % 8 - origin % 8)
    is_edge, movers = target // 8 % 7 == 0, np.zeros((64, 64), np.int64)
    for color in range(2):
        may_pass = (origin // 8 == 3 + color) & (files == 1)
        pieces = (is_edge & (ranks == 0)) << 4 * KING | (is_edge | may_pass) << 4 * PAWN
        movers |= pieces << _SIDE_BITS * color
    return movers.ravel()


_SPECIAL_MOVERS = _special_movers()


def materials(games: Games) -> pa.Array:
    """Return the material before each move, as a dictionary in which a text may recur."""
    counts, rows = allocate(len(games.moves), np.int64), allocate(len(games.moves), np.int32)
    check_replayed(_count_pieces(games, new_board(), np.empty(64, np.int64), counts, rows))
    size = _merge_runs(counts, np.zeros(1 << _RECENT_BITS, SLOT), np.empty_like(rows), rows)
    offsets, data = allocate(size + 1, np.int32), allocate(size * _LONGEST_TEXT, np.uint8)
    _write_texts(counts[:size], offsets, data)
    return pa.DictionaryArray.from_arrays(as_arrow(rows), strings(offsets, data), safe=False)


@inlined
def _one(color: int, piece: int) -> int:
    """Return what one piece adds to the counts. An empty square adds 0."""
    return (1 << 4 * piece & ~1) << _SIDE_BITS * color


@kernel
def _count_pieces(games: Games, boards: Array, squares: Array, runs: Array, rows: Array) -> int:
    """Write the counts once for each run of rows that share them, and give each row its run.

    No run spans two dictionaries. Each of `squares` holds what its piece adds to the counts.
    """
    board, run, latest = boards[0], -1, 0
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        color, counts = signed(board.turn), 0
        for square in range(64):
            piece = signed(board.seen_by[WHITE, square])
            squares[square] = _one(piece > EMPTY, abs(piece))
            counts += squares[square]
        for row in range(unsigned(games.offsets[game]), unsigned(games.offsets[game + 1])):
            run += (counts != latest) | (signed(row) & ROWS_PER_DICTIONARY - 1 == 0)
            rows[row] = run
            runs[unsigned(run)] = latest = counts
            move = signed(games.moves[row])
            origin, target, promotion = move_parts(move)
            moved = squares[unsigned(origin)]
            if (moved >> _SIDE_BITS * color & _ONE_SIDE == 0) | (promotion > QUEEN):
                return game
            if moved & _SPECIAL_MOVERS[unsigned(move & 4095)]:
                counts += _play_special(squares, color, move)
            else:
                counts -= squares[unsigned(target)]
                squares[unsigned(origin)], squares[unsigned(target)] = 0, moved
            color ^= 1
    return ALL_REPLAYED


@inlined
def _play_special(squares: Array, color: int, move: int) -> int:
    """Play a legal move of any kind, and return how it changes the counts."""
    origin, target, promotion = move_parts(move)
    moved, taken, rook = signed(squares[origin]), signed(squares[target]), _one(color, ROOK)
    squares[origin] = 0
    if moved == _one(color, KING) and (taken == rook or abs(target - origin) == 2):
        corner = origin | 7 if target > origin else origin & 56
        squares[target if taken == rook else corner] = 0
        king_to, rook_to = castled_squares(origin, target > origin)
        squares[king_to], squares[rook_to] = moved, rook
        return 0
    if moved == _one(color, PAWN) and taken == 0 and (origin ^ target) & 7:
        passed = target - forward(color) & 63
        taken, squares[passed] = signed(squares[passed]), 0
    squares[target] = placed = _one(color, promotion) if promotion else moved
    return placed - moved - taken


@kernel
def _merge_runs(runs: Array, recent: Array, entries: Array, rows: Array) -> int:
    """Let runs with the same counts share an entry, and return how many entries there are.

    Afterwards `rows` gives each row's entry, and `runs` starts with the counts of the entries. A
    slot of `recent` has some counts as its key, and their entry plus one as its value.
    """
    size = 0
    for start in range(0, len(rows), ROWS_PER_DICTIONARY):
        some, first_usable = rows[start : start + ROWS_PER_DICTIONARY], size
        for run in range(unsigned(some[0]), unsigned(some[-1] + 1)):
            runs[unsigned(size)] = counts = runs[run]
            slot = recent[unsigned(counts) * unsigned(_SCRAMBLE) >> unsigned(64 - _RECENT_BITS)]
            is_new = (slot.key != counts) | (slot.value <= first_usable)
            size += is_new
            slot.key, slot.value = counts, choose(is_new, size, slot.value)
            entries[run] = slot.value - 1
        for row in range(len(some)):
            some[row] = entries[unsigned(some[row])]
    return size


@kernel
def _write_texts(counts: Array, offsets: Array, out: Array) -> None:
    offsets[0] = size = 0
    for entry in range(len(counts)):
        size = append(out, _write_side(counts[entry] >> _SIDE_BITS, out, size), _VERSUS)
        offsets[entry + 1] = size = _write_side(counts[entry], out, size)


@inlined
def _write_side(counts: int, out: Array, size: int) -> int:
    for piece in range(KING, 0, -1):
        count = counts >> 4 * piece & 15
        put_eight_bytes(out, size, _EIGHT_LETTERS[piece])
        if count > 8:
            put_eight_bytes(out, size + 8, _EIGHT_LETTERS[piece])
        size += count
    return size
