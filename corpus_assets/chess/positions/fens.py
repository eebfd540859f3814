"""Check FENs and their moves as those of games are checked, and make columns of `positions`.

Each position becomes a game of one ply, so that the code which replays games gives its columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.rules.bitboards import EMPTY
from corpus_assets.chess.rules.board import (
    NO_MOVE,
    castling_move,
    castling_rook,
    king_square,
    make_move,
    new_board,
)
from corpus_assets.chess.rules.fen import (
    has_mirrored_castling,
    is_surely_possible,
    needs_chess960,
    set_start,
)
from corpus_assets.chess.rules.notation import ANY_PIECE, describe_move, description_parts, new_memo
from corpus_assets.chess.rules.san import resolve_san
from corpus_assets.chess.tables.positions import positions_of
from corpus_assets.kernels.jit import inlined, kernel, signed
from corpus_assets.kernels.records import padded
from corpus_assets.util.arrays import Array, Record, as_arrow, booleans, string_buffers

_OF_THE_MOVE = ("action", "san", "is_capture")
_LONGEST_DETAIL = 300  # python-chess quotes the whole text that it took for a FEN.


class Setups(NamedTuple):
    """Hold the sound positions as games of one ply, and why the others are refused."""

    games: pa.RecordBatch  # Where there is no move, the king steps onto its own square.
    has_move: Array  # by game
    is_sound: Array  # by FEN
    refusals: dict[int, Refusal]  # by the FEN's place

    def columns(self, names: Sequence[str]) -> dict[str, pa.Array]:
        """Make columns of `positions` that need only a board and its move."""
        made = positions_of(self.games, names)
        if "material" in made:
            made["material"] = made["material"].cast(pa.string())
        for name in () if self.has_move.all() else made.keys() & _OF_THE_MOVE:
            made[name] = pc.if_else(booleans(self.has_move), made[name], None)
        return made


def set_up(fens: pa.Array, moves: pa.Array | None = None, chess960: Array | None = None) -> Setups:
    """Read FENs, each with a move in SAN or UCI, or with none. `chess960` flags known variants."""
    count, fens = len(fens), _trimmed(fens)
    moves = _trimmed(pa.nulls(count) if moves is None else moves)
    is_960 = np.zeros(count, np.bool_) if chess960 is None else np.array(chess960)
    offsets, text = string_buffers(moves)
    packed, has_move = np.empty(count, np.int32), np.diff(offsets) > 0
    spelt = offsets, padded(text.tobytes())
    _resolve(string_buffers(fens), spelt, new_memo(), new_board(), is_960, packed)
    refusals, respelt = {}, dict[int, str]()
    for row in np.flatnonzero(packed == NO_MOVE).tolist():
        outcome = _by_python_chess(fens[row].as_py(), moves[row].as_py(), bool(is_960[row]))
        if isinstance(outcome, Refusal):
            refusals[row] = outcome
        else:
            respelt[row], is_960[row], packed[row] = outcome
    if respelt:
        is_respelt = booleans(np.isin(np.arange(count), list(respelt)))
        fens = pc.replace_with_mask(fens, is_respelt, pa.array(respelt.values(), pa.string()))
    is_sound = packed != NO_MOVE
    ends = np.arange(count - len(refusals) + 1, dtype=np.int32)
    played = as_arrow(packed[is_sound].astype(np.uint16))
    games = {
        "start_fen": fens.filter(booleans(is_sound)) if refusals else fens,
        "chess960": as_arrow(is_960[is_sound]),
        "plies": as_arrow(np.diff(ends)),
        "moves": pa.ListArray.from_arrays(as_arrow(ends), played),
    }
    return Setups(pa.record_batch(games), has_move[is_sound], is_sound, refusals)


def castle_as_in_chess960(fens: pa.Array) -> Array:
    """Flag the FENs whose castling rights are possible only in Chess960."""
    flags = np.zeros(len(fens), np.bool_)
    _flag_chess960(string_buffers(_trimmed(fens)), new_board(), flags)
    return flags


def _trimmed(texts: pa.Array) -> pa.Array:
    texts = texts.cast(pa.string())
    return pc.ascii_trim_whitespace(texts.fill_null("") if texts.null_count else texts)


def _by_python_chess(fen: str, move: str, chess960: bool) -> tuple[str, bool, int] | Refusal:
    import chess

    from corpus_assets.chess.pgn.fallback import replay

    if len(fen.split()) < 2:  # python-chess would take it that White is to move.
        return Refusal("invalid_fen", f"a FEN needs the pieces and the side to move: {fen!r:.100}")
    outcome = replay(fen, chess960, [move.encode()] if move else [])
    if isinstance(outcome, Refusal):
        return outcome._replace(detail=outcome.detail.removeprefix("ply 0: ")[:_LONGEST_DETAIL])
    if outcome.moves:
        return outcome.start_fen, outcome.chess960, outcome.moves[0]
    board = chess.Board(outcome.start_fen)
    packed = 65 * (board.king(board.turn) or 0)
    return outcome.start_fen, outcome.chess960, packed


@kernel
def _flag_chess960(fens: tuple[Array, Array], boards: Array, flags: Array) -> None:
    board, (offsets, text) = boards[0], fens
    for row in range(len(flags)):
        start, end = signed(offsets[row]), signed(offsets[row + 1])
        flags[row] = start < end and set_start(board, text, start, end) and needs_chess960(board)


@kernel
def _resolve(
    fens: tuple[Array, Array],
    moves: tuple[Array, Array],
    memo: Array,
    boards: Array,
    chess960: Array,
    packed: Array,
) -> None:
    """Pack each position's move. NO_MOVE leaves a position or a move to python-chess."""
    board, (fen_offsets, fen_text), (move_offsets, move_text) = boards[0], fens, moves
    for row in range(len(packed)):
        packed[row] = NO_MOVE
        start, end = signed(fen_offsets[row]), signed(fen_offsets[row + 1])
        if start == end or not (
            set_start(board, fen_text, start, end) and is_surely_possible(board)
        ):
            continue
        if not chess960[row] and needs_chess960(board):
            if not has_mirrored_castling(board):  # so the castling rights may just be stale
                continue
            chess960[row] = True
        board.chess960, king = chess960[row], king_square(board, board.turn)
        start, end = signed(move_offsets[row]), signed(move_offsets[row + 1])
        if start == end:
            packed[row] = make_move(king, king, EMPTY)
        else:
            packed[row] = _move(board, king, describe_move(move_text, start, end, memo))


@inlined
def _move(board: Record, king: int, description: int) -> int:
    """Resolve a move. In UCI, Lichess writes all castling as the king taking its rook."""
    target, piece, promotion, file, rank = description_parts(description)
    is_kings = description >= 0 and piece == ANY_PIECE and 8 * rank + file == king
    if is_kings and promotion == EMPTY and target == castling_rook(board, king, target > king):
        return castling_move(board, target > king)
    return resolve_san(board, description)
