"""Replay with python-chess the games that the kernel hands back, and say what is wrong."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import chess

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.rules.fen import LARGEST_COUNTER
from corpus_assets.util.streams import decode_loosely

_RESPELLINGS = str.maketrans(
    dict(zip("♔♕♖♗♘♚♛♜♝♞", "KQRBN" * 2, strict=True))
    | dict.fromkeys("♙♟\ufe0e\ufe0f", "")
    | dict.fromkeys("\u00d7:X", "x")
    | dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-")
)
_CASTLING = re.compile(r"([Oo0])-?\1(-?\1)?(?![\w-])")
_MOVE = re.compile(
    r"P?(?P<move>[NBRQK]?[a-h]?[1-8]?[-x]?[a-h][1-8])"
    r"(?:[=/]?(?P<promotion>[NBRQnbrq])|=?\((?P<bracketed>[NBRQ])\))?"
    r"x?(?:e\.?p\.?)?[^A-Za-z0-9♔-♟]*"
)
_LONGEST_SHOWN = 40


class Replayed(NamedTuple):
    start_fen: str
    chess960: bool
    moves: list[int]


def replay(fen: str | None, chess960: bool, tokens: Sequence[bytes]) -> Replayed | Refusal:
    """Play a game's move tokens from its FEN, and return the moves or why the game is refused."""
    try:
        board = _starting_board(fen or chess.STARTING_FEN, chess960)
    except ValueError as error:
        return Refusal("invalid_fen", str(error))
    start_fen, moves = board.fen(), []
    for ply, token in enumerate(map(decode_loosely, tokens)):
        try:
            move = board.parse_san(_respell(token))
        except ValueError as error:
            return Refusal("illegal_move", f"{_place(board, ply, token)} is {_fault(error)}")
        if not move:
            return Refusal("null_move", f"{_place(board, ply, token)} is a null move")
        board.push(move)
        played = board.peek()  # with castling in the board's own notation
        moves.append(played.from_square + 64 * played.to_square + 4096 * (played.promotion or 0))
    return Replayed(start_fen, board.chess960, moves)


def _starting_board(fen: str, chess960: bool) -> chess.Board:
    board = chess.Board(fen, chess960=chess960)
    board.chess960 = chess960 or board.has_chess960_castling_rights()
    if status := board.status():
        faults = ", ".join(str(flag.name).lower().replace("_", " ") for flag in status)
        raise ValueError(f"impossible position ({faults}): {fen}")
    if max(board.halfmove_clock, board.fullmove_number) > LARGEST_COUNTER:
        raise ValueError(f"a move counter is over {LARGEST_COUNTER:,}: {fen}")
    return board


def _respell(token: str) -> str:
    """Rewrite figurines, o-o, e8(Q), N:f3, exd6e.p. and trailing glyphs as plain SAN."""
    token = token.translate(_RESPELLINGS)
    castling = _CASTLING.match(token)
    if castling and token != "0000" and not any(map(str.isalnum, token[castling.end() :])):
        return "O-O-O" if castling[2] else "O-O"
    if move := _MOVE.fullmatch(token):
        return move["move"] + (move["promotion"] or move["bracketed"] or "")
    return token


def _place(board: chess.Board, ply: int, token: str) -> str:
    number = f"{board.fullmove_number}{'.' if board.turn == chess.WHITE else '...'}"
    return f"ply {ply}: {number} {token[:_LONGEST_SHOWN]}"


def _fault(error: ValueError) -> str:
    if isinstance(error, chess.AmbiguousMoveError):
        return "ambiguous"
    return "illegal" if isinstance(error, chess.IllegalMoveError) else "not a move"
