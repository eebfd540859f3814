"""Turn the number that a model predicts back into a move."""

from collections import defaultdict
from functools import cache
from operator import index

import chess

from corpus_assets.chess.encodings.move_codes import NUMBERINGS, Move, Numbering, possible_moves
from corpus_assets.errors import ConfigError
from corpus_assets.util.messages import unknown


def decode_move(action: int, position: str | chess.Board, move: Numbering = "stored") -> str:
    """Return as UCI the legal move that has this number in a position, or raise ValueError.

    `position` is a FEN or a python-chess board, and `move` names the encoding, as in the loader.
    """
    if move not in NUMBERINGS:
        raise ConfigError(unknown("move encoding", move, NUMBERINGS))
    board = chess.Board(position) if isinstance(position, str) else position
    if not board.chess960 and board.has_chess960_castling_rights():
        board = board.copy(stack=False)
        board.chess960 = True
    for meant in _meanings(move, board.turn).get(index(action), ()):
        found = chess.Move(meant.origin, meant.target, meant.promotion or None)
        is_standard_castling = not board.chess960 and board.is_castling(found)
        if meant.is_standard_castling == is_standard_castling and board.is_legal(found):
            return found.uci()
    raise ValueError(f"{action} is no legal move of the encoding {move!r} in {board.fen()}.")


@cache
def _meanings(numbering: Numbering, color: bool) -> dict[int, list[Move]]:
    meanings, (_, number_of) = defaultdict(list), NUMBERINGS[numbering]
    for move in possible_moves(color):
        meanings[number_of(move, color)].append(move)
    return meanings
