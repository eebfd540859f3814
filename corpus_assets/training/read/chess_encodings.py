"""Apply the loader's chess encodings. The kernels load only when one is used."""

import warnings
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import HISTORY
from corpus_assets.training.plan.selection import one_of, whole_number
from corpus_assets.training.read.batches import Batch, as_batch, padded
from corpus_assets.training.read.reader import Columns
from corpus_assets.util.arrays import numbers_of

Board = Literal["stored", "mover", "planes", "mover_planes", "fen"]
Move = Literal["stored", "alphazero", "leela", "searchless", "uci", "san", "pgn"]
_OF_A_POSITION = ("state", "white_to_move", "castling", "en_passant", "chess960")
_COUNTERS = ("halfmove_clock", "fullmove_number")
_OF_A_GAME = ("moves", "start_fen", "chess960")
MASK_KEY = "legal_mask"
_MOST_HISTORY, _MOST_PADDING = 256, 1 << 15


@dataclass(frozen=True)
class Encodings:
    """Hold the chess encodings that a loader was asked for, and apply them to batches."""

    board: Board | None = None
    move: Move | None = None
    legal_mask: bool = False
    history: int = 0
    pad_to: int | None = None

    @classmethod
    def checked(
        cls, board: Board | None, move: Move | None, mask: bool, history: int, pad_to: int | None
    ) -> "Encodings":
        """Make them from a loader's arguments, or raise a ConfigError."""
        history = whole_number("history", history or 0, below=_MOST_HISTORY + 1)
        if pad_to is not None:
            pad_to = whole_number("pad_to", pad_to, least=1, below=_MOST_PADDING + 1)
            if move in ("uci", "san", "pgn"):
                raise ConfigError(f"`pad_to` is for numbered moves, and move={move!r} gives text.")
        return cls(board, move, mask, history, pad_to)

    def columns_needed(self, wanted: list[str], available: list[str]) -> list[str]:
        """Return the columns that these encodings read, after checking that they fit the table."""
        if self == Encodings():
            return []
        one_of("board", self.board or "stored", Board)
        one_of("move", self.move or "stored", Move)
        encoded: dict[str, str | None]
        is_for_positions = self.board or self.legal_mask or self.history
        is_for_games = self.move in ("san", "pgn") or self.pad_to
        if {*_OF_A_GAME} <= set(available) and not is_for_positions:
            encoded, needed = {"moves": self.move or "pad_to"}, [*_OF_A_GAME]
        elif {*_OF_A_POSITION, "action"} <= set(available) and not is_for_games:
            encoded = {"state": self.board, "action": self.move}
            needed = [*_OF_A_POSITION, *(_COUNTERS if self.board == "fen" else ())]
        else:
            raise ConfigError(
                '`board`, `legal_mask` and `history` are for `positions`, `pad_to`, move="san" and '
                '"pgn" for `games`, and the other move encodings for both.'
            )
        for name, encoding in encoded.items():
            # The move encoding also numbers the mask.
            if encoding and name not in wanted and not (name == "action" and self.legal_mask):
                raise ConfigError(
                    f"{encoding!r} is an encoding of {name!r}. Add that to `columns`."
                )
        return needed

    def gives_text(self, name: str) -> bool:
        """Tell whether one of the columns that it encodes comes out as strings."""
        if name == "state":
            return self.board == "fen"
        return name != MASK_KEY and self.move in ("uci", "san", "pgn")

    def batch(self, columns: Columns, schema: pa.Schema) -> Batch:
        """Convert the columns in `schema` to a batch of NumPy arrays, in these encodings."""
        if self == Encodings():
            return as_batch(columns, schema)
        encoded = self._of_games(columns) if "moves" in columns else self._of_positions(columns)
        plain = as_batch(columns, pa.schema([f for f in schema if f.name not in encoded]))
        return {name: encoded[name] for name in schema.names if name in encoded} | plain | encoded

    def _of_games(self, columns: Columns) -> Batch:
        from corpus_assets.chess.encodings import games as transcripts
        from corpus_assets.chess.rules.replay import Games

        games, move = Games.of(pa.record_batch({n: columns[n] for n in _OF_A_GAME})), self.move
        if move in ("uci", "san", "pgn"):
            return _converted("moves", transcripts.written(games, move))
        moves = transcripts.numbered(games, move) if move else columns["moves"]
        if self.pad_to is None:
            return _converted("moves", moves)
        if numbers_of(moves.value_lengths()).max(initial=0) > self.pad_to:
            warnings.warn(
                f"pad_to={self.pad_to} cuts longer games short. To leave them out, pass "
                f'where="plies <= {self.pad_to}".',
                stacklevel=1,
            )
            moves = pc.list_slice(moves, 0, self.pad_to)
        return dict(zip(("moves", "moves_valid"), padded(moves, self.pad_to), strict=True))

    def _of_positions(self, columns: Columns) -> Batch:
        from corpus_assets.chess.encodings import positions as encodings

        positions, batch, move = encodings.Positions.of(columns), {}, self.move or "stored"
        assert move not in ("san", "pgn")
        if self.board == "mover":
            batch["state"] = encodings.from_the_movers_side(positions)
        elif self.board in ("planes", "mover_planes"):
            batch["state"] = encodings.planes(positions, self.board == "mover_planes")
        elif self.board == "fen":
            counters = (numbers_of(columns[name]) for name in _COUNTERS)
            batch |= _converted("state", encodings.fens(positions, *counters))
        if "action" in columns and move == "uci":
            batch |= _converted(
                "action", encodings.uci_moves(positions, numbers_of(columns["action"]))
            )
        elif "action" in columns and move not in ("stored", "uci"):
            batch["action"] = encodings.move_numbers(positions, numbers_of(columns["action"]), move)
        if self.legal_mask:
            batch[MASK_KEY] = encodings.legal_masks(
                positions, "searchless" if move == "uci" else move
            )
        return batch | (self._history(columns) if self.history else {})

    def _history(self, columns: Columns) -> Batch:
        from corpus_assets.chess.encodings import history

        earlier = history.Earlier.of(columns, columns[HISTORY.name], self.history)
        if self.board == "fen":
            fens = history.fens(earlier, numbers_of(columns["fullmove_number"]))
            boards = _converted("history", fens)["history"].reshape(earlier.is_real.shape)
        elif self.board in ("planes", "mover_planes"):
            boards = history.planes(earlier, self.board == "mover_planes")
        else:
            boards = history.squares(earlier, self.board == "mover")
        return {"history": boards, "history_valid": earlier.is_real}


def _converted(name: str, values: pa.Array) -> Batch:
    return {name: as_batch({name: values}, pa.schema([(name, values.type)]))[name]}
