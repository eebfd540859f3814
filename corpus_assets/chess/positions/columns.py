"""Tell from a table's columns whether it holds positions, and where it has moves and scores."""

from collections.abc import Collection
from dataclasses import replace

from corpus_assets.chess.tables.positions_table import COLUMNS
from corpus_assets.util.messages import listed

BOARD_NAMES = ("state", "white_to_move", "castling", "en_passant", "chess960")
COUNTERS = ("halfmove_clock", "fullmove_number")
# A position that stands alone may have no move.
LONE_COLUMNS = tuple(replace(c, required=False) if c.name == "action" else c for c in COLUMNS)
# Beside `next_move`, `move` led to the position.
_MOVES = ("action", "next_move", "best_move", "move")
OF_EVALUATIONS = ("next_move", "terminal")  # They tell `evaluations` from other tables of FENs.
_MOVES_BESIDE_BOARDS = ("action", "best_move")
_SCORES = (("cp", "mate"), ("eval_cp", "eval_mate"), ("score", ""))
SCORE_NAMES = tuple(name for pair in _SCORES for name in pair if name)


def has_boards(names: Collection[str]) -> bool:
    """Tell whether these columns hold positions as `positions` does, and not only as a `fen`."""
    return all(name in names for name in BOARD_NAMES)


def is_evaluations(names: Collection[str]) -> bool:
    """Tell whether these are the columns of `evaluations`, or of a query that keeps them."""
    return not has_boards(names) and all(name in names for name in OF_EVALUATIONS)


def lack_of_positions(names: Collection[str]) -> str | None:
    """Say what keeps these columns from holding positions, or return None if they do."""
    if has_boards(names) or "fen" in names:
        return None
    return f"lacks {listed(name for name in BOARD_NAMES if name not in names)}, and has no `fen`"


def move_column(names: Collection[str]) -> str | None:
    """Name the column that holds the move from each position, if there is one."""
    usual = _MOVES_BESIDE_BOARDS if has_boards(names) else _MOVES
    return next((name for name in usual if name in names), None)


def score_columns(names: Collection[str]) -> tuple[str, str] | None:
    """Name the columns of the mover's centipawns and moves to mate. Either may be absent."""
    return next((pair for pair in _SCORES if any(name in names for name in pair)), None)
