"""Replay with python-chess the games that the kernel hands back, and say what is wrong."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import chess

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.pgn.spaces import INVISIBLE
from corpus_assets.chess.rules.fen import LARGEST_COUNTER

_RESPELLINGS = str.maketrans(
    dict(zip("♔♕♖♗♘♚♛♜♝♞", "KQRBN" * 2, strict=True))
    | dict.fromkeys("♙♟\ufe0e\ufe0f" + INVISIBLE, "")
    | dict.fromkeys("\u00d7:X", "x")
    | dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-")
)
_CASTLING = re.compile(r"([Oo0])-?\1(-?\1)?(?![\w-])")
_MOVE = re.compile(
    r"P?(?P<move>[NBRQK]?[a-h]?[1-8]?[-x]?[a-h][1-8])"
    r"(?:[=/]?(?P<promotion>[NBRQnbrq])|=?\((?P<bracketed>[NBRQ])\))?"
    r"x?(?:e\.?p\.?)?[^A-Za-z0-9♔-♟]*"
)
_GLYPHS_BEFORE_MOVES = "⌓∆Δ∇≤≥□"  # the Informant's "better is", "with the idea" and so on
_NOVELTY_BEFORE = re.compile(r"N[!?]*\s+(.+)")
_NOVELTY_AFTER = re.compile(r"(.*(?:[a-h][2-7]|[+#!?O])|[NBRQK].*[a-h][18])T?N[!?]*")
_LONGEST_SHOWN = 40


class Replayed(NamedTuple):
    """Hold a game as python-chess has played it."""

    start_fen: str
    chess960: bool
    moves: list[int]


def replay(fen: str | None, chess960: bool, tokens: Sequence[bytes]) -> Replayed | Refusal:
    """Play a game's move tokens from its FEN, and return the moves or why the game is refused."""
    try:
        boards = _starting_boards(fen or chess.STARTING_FEN, chess960)
    except ValueError as error:
        return Refusal("invalid_fen", str(error))
    outcomes = [_play(board, tokens) for board in boards]
    return next((outcome for outcome in outcomes if isinstance(outcome, Replayed)), outcomes[0])


def _play(board: chess.Board, tokens: Sequence[bytes]) -> Replayed | Refusal:
    start_fen, moves = board.fen(), []
    for ply, token in enumerate(map(bytes.decode, tokens)):
        try:
            move = _parse(board, token)
        except ValueError as error:
            return Refusal("illegal_move", f"{_place(board, ply, token)} is {_fault(error)}")
        if not move:
            return Refusal("null_move", f"{_place(board, ply, token)} is a null move")
        board.push(move)
        played = board.peek()  # with castling in the board's own notation
        moves.append(played.from_square + 64 * played.to_square + 4096 * (played.promotion or 0))
    return Replayed(start_fen, board.chess960, moves)


def _starting_boards(fen: str, chess960: bool) -> list[chess.Board]:
    """List the readings of a FEN, the likelier first.

    Without a Variant tag, castling rights that standard chess rules out are either Chess960's, or
    were left in by a board editor.
    """
    board, standard = chess.Board(fen, chess960=True), chess.Board(fen)
    names_files = bool(re.match(r"\s*\S+\s+\S+\s+\S*[A-Ha-h]", fen))
    is_odd = standard.has_chess960_castling_rights()
    if chess960 or (is_odd and names_files):
        return [_checked(board, fen)]
    standard.castling_rights = standard.clean_castling_rights()
    if not (is_odd and board.is_valid()):
        return [_checked(standard, fen)]
    readings = [_checked(standard, fen), board]
    return readings[::-1] if _has_mirrored_castling(board) else readings


def _has_mirrored_castling(board: chess.Board) -> bool:
    squares = board.castling_rights | board.kings
    return chess.flip_vertical(squares) == squares


def _checked(board: chess.Board, fen: str) -> chess.Board:
    if status := board.status():
        faults = ", ".join(str(flag.name).lower().replace("_", " ") for flag in status)
        raise ValueError(f"impossible position ({faults}): {fen}")
    if max(board.halfmove_clock, board.fullmove_number) > LARGEST_COUNTER:
        raise ValueError(f"a move counter is over {LARGEST_COUNTER:,}: {fen}")
    return board


def _parse(board: chess.Board, token: str) -> chess.Move:
    """Read a move. A lone N before the move marks a novelty, unless it could be a knight."""
    if not (marked := _NOVELTY_BEFORE.fullmatch(token)):
        return board.parse_san(_respell(token))
    try:
        board.parse_san(_respell("N" + marked[1]))
    except (chess.IllegalMoveError, chess.InvalidMoveError):
        return board.parse_san(_respell(marked[1]))
    raise chess.AmbiguousMoveError(token)


def _respell(token: str) -> str:
    """Rewrite figurines, o-o, e8(Q), N:f3, exd6e.p. and trailing glyphs as plain SAN."""
    token = token.translate(_RESPELLINGS).lstrip(_GLYPHS_BEFORE_MOVES)
    if marked := _NOVELTY_AFTER.fullmatch(token):
        token = marked[1]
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
