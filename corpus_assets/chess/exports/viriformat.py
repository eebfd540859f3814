"""Export games with evals as SPLIT.vf, in the binary format of the engine Viridithas.

The format has no way to leave a score out. So each run of scored moves is written as a game.
"""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.exports.scores import MATE, on_one_scale
from corpus_assets.chess.rules.bitboards import BLACK, EMPTY, KNIGHT, NO_SQUARE, PAWN, WHITE
from corpus_assets.chess.rules.board import (
    castling_rook,
    is_castling,
    is_in_check,
    legal_en_passant,
    move_parts,
    new_board,
    occupied,
    piece_at,
    play,
)
from corpus_assets.chess.rules.legal import MOST_MOVES, legal_moves
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.errors import DataError
from corpus_assets.exports.job import Export
from corpus_assets.kernels.jit import inlined, kernel, outlined, signed, trailing_zeros, unsigned
from corpus_assets.util.arrays import (
    Array,
    Record,
    allocate,
    booleans,
    is_present,
    null_marker,
    numbers_of,
    read_only,
)

_NO_SCORE = null_marker(np.int16)
_EN_PASSANT, _CASTLING, _PROMOTION = 1, 2, 3  # the types of a move
_CASTLING_ROOK, _BLACKS, _MOST_PIECES = 6, 8, 32
_BOARD_WORDS = 8  # The file consists of little-endian words of 32 bits.


def write_viriformat(export: Export) -> None:
    moves = scored = 0
    for split in export.splits:
        with (export.folder / f"{split}.vf").open("wb") as file:
            for batch in export.batches(split):
                has_evals = is_present(batch["evals_cp"]) | is_present(batch["evals_mate"])
                rows = batch.filter(booleans(has_evals & is_present(batch["result"])))
                words, written = _words(rows)
                file.write(words.data)
                export.left_out[split] += len(batch) - len(rows)
                moves, scored = moves + len(rows["moves"].flatten()), scored + written
    if not scored:
        raise DataError(f"{export.name} has no game with both evals and a result.")
    if games := export.left_out.total():
        export.notes.append(f"{games:,} games without evals or a result are left out.")
    if scored < moves:
        export.notes.append(
            f"{moves - scored:,} moves without a score are left out of their games."
        )


def _words(rows: pa.RecordBatch) -> tuple[Array, int]:
    """Encode some games, and count the moves that are written."""
    games = Games.of(rows)
    (cp, has_cp), (mate, has_mate) = (_by_ply(games, rows[n]) for n in ("evals_cp", "evals_mate"))
    has_mate &= mate != 0  # A mate in 0 does not say who is mated.
    scores = np.where(has_cp | has_mate, on_one_scale(cp, mate, has_mate), np.int16(_NO_SCORE))
    runs = len(rows) + int((scores == _NO_SCORE).sum())
    out, totals = allocate(len(scores) + (_BOARD_WORDS + 1) * runs, "<u4"), np.zeros(2, np.int64)
    results, scratch = read_only(numbers_of(rows["result"])), np.empty(MOST_MOVES, np.int32)
    check_replayed(_encode(games, scores, results, new_board(), scratch, out, totals))
    return out[: totals[0]], int(totals[1])


def _by_ply(games: Games, lists: pa.Array) -> tuple[Array, Array]:
    """Give a value and a flag for each ply, from lists that have one for each ply or are null."""
    values, flags = np.zeros(len(games.moves), np.int32), np.zeros(len(games.moves), np.bool_)
    is_listed, entries = np.repeat(is_present(lists), np.diff(games.offsets)), lists.flatten()
    if is_listed.sum() != len(entries):
        raise DataError("a game's evals are not as many as its moves.")
    values[is_listed], flags[is_listed] = numbers_of(entries), is_present(entries)
    return values, flags


@kernel
def _encode(
    games: Games,
    scores: Array,
    results: Array,
    boards: Array,
    scratch: Array,
    out: Array,
    totals: Array,
) -> int:
    """Fill `out`, and put the number of words and that of moves in `totals`."""
    board, size, written = boards[0], 0, 0
    for game in range(len(results)):
        if not start_game(board, games, game):
            return game
        is_open, end = False, signed(games.offsets[game + 1])
        for row in range(signed(games.offsets[game]), end):
            move, score = signed(games.moves[unsigned(row)]), signed(scores[unsigned(row)])
            if not is_playable(board, move):
                return game
            if score != _NO_SCORE and not is_open:
                size, is_open = _write_board(board, signed(results[game]), out, size), True
            code = _move_code(board, move)
            play(board, move)
            is_last = row == end - 1 and is_open
            if is_last and is_in_check(board) and legal_moves(board, scratch) == 0:
                score = MATE if board.turn == BLACK else -MATE  # No eval follows a checkmate.
            if score != _NO_SCORE:
                out[unsigned(size)] = code | (score & 0xFFFF) << 16
                size, written = size + 1, written + 1
            if is_open and (score == _NO_SCORE or is_last):
                out[unsigned(size)] = 0
                size, is_open = size + 1, False
    totals[0], totals[1] = size, written
    return ALL_REPLAYED


@inlined
def _move_code(board: Record, move: int) -> int:
    origin, target, promotion = move_parts(move)
    if promotion != EMPTY:
        return origin | target << 6 | promotion - KNIGHT << 12 | _PROMOTION << 14
    if is_castling(board, move):
        return origin | (castling_rook(board, origin, target > origin) & 63) << 6 | _CASTLING << 14
    passes = piece_at(board, origin) == PAWN and target == board.skipped_square
    return origin | target << 6 | _EN_PASSANT * passes << 14


@outlined
def _write_board(board: Record, result: int, out: Array, size: int) -> int:
    squares = occupied(board)
    for word in range(_BOARD_WORDS):
        out[size + word] = squares >> 32 * word & 0xFFFFFFFF if word < 2 else 0
    for place in range(_MOST_PIECES):
        if squares:
            square, squares = trailing_zeros(squares), squares & squares - 1
            piece = signed(board.seen_by[WHITE, square])
            kind = _CASTLING_ROOK if board.castling_rooks >> square & 1 else abs(piece) - PAWN
            out[size + 2 + place // 8] |= (kind + _BLACKS * (piece < 0)) << 4 * (place % 8)
    en_passant = legal_en_passant(board)
    turn = (64 if en_passant == NO_SQUARE else en_passant) + 128 * (board.turn == BLACK)
    counters = min(board.halfmove_clock, 0xFF) | min(board.fullmove_number, 0xFFFF) << 8
    out[size + 6], out[size + 7] = turn | counters << 8, result + 1 << 16
    return size + _BOARD_WORDS
