"""Draw a board as SVG or for a terminal. python-chess loads only when a board is drawn."""

from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from rich.text import Text

_PIXELS = 300
_FIGURES = dict(zip("kqrbnp", "♚♛♜♝♞♟", strict=True))
_SQUARES = {False: ("#b58863", "#d9bd94"), True: ("#aaa23a", "#c4c95e")}  # True marks a move.


class BoardDiagram(NamedTuple):
    """A board diagram shows a position, whose FEN may be invalid if it is from a `fen` source."""

    fen: str
    move: str | None  # in UCI, to be marked
    caption: str

    def svg(self) -> str | None:
        import chess
        import chess.svg

        with suppress(ValueError):
            move = chess.Move.from_uci(self.move) if self.move else None
            board = chess.BaseBoard(self.fen.partition(" ")[0])
            return str(chess.svg.board(board, lastmove=move, size=_PIXELS, coordinates=False))
        return None

    def text(self, in_colour: bool) -> "Text | None":
        import chess
        from rich.text import Text

        with suppress(ValueError):
            board, text = chess.BaseBoard(self.fen.partition(" ")[0]), Text()
            for rank, file in product(range(7, -1, -1), range(8)):
                piece = board.piece_at(square := chess.square(file, rank))
                text.append("" if file else f"{rank + 1} ")
                if in_colour:
                    shades = _SQUARES[chess.square_name(square) in (self.move or "")]
                    ink = "#ffffff" if piece and piece.color else "#000000"
                    figure = _FIGURES[piece.symbol().lower()] if piece else " "
                    text.append(f" {figure} ", f"{ink} on {shades[(rank + file) % 2]}")
                else:
                    text.append(f" {piece or '.'} ")
                text.append("\n" * (file == 7))
            return text.append(f"   {'  '.join('abcdefgh')}\n")
        return None
