"""Apply the loader's `board`, `move` and `legal_mask`. The kernels load only when one is used."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from corpus_assets.errors import ConfigError
from corpus_assets.training.plan.selection import one_of
from corpus_assets.training.read.batches import Batch, as_batch
from corpus_assets.training.read.reader import Columns
from corpus_assets.util.arrays import numbers_of

Board = Literal["stored", "mover", "planes", "mover_planes", "fen"]
Move = Literal["stored", "alphazero", "leela", "searchless", "uci", "san", "pgn"]
_OF_A_POSITION = ("state", "white_to_move", "castling", "en_passant", "chess960")
_COUNTERS = ("halfmove_clock", "fullmove_number")
_OF_A_GAME = ("moves", "start_fen", "chess960")
_MASK_KEY = "legal_mask"


@dataclass(frozen=True)
class Encodings:
    """Hold the chess encodings that a loader was asked for, and apply them to batches."""

    board: Board | None = None
    move: Move | None = None
    legal_mask: bool = False

    def columns_needed(self, wanted: list[str], available: list[str]) -> list[str]:
        """Return the columns that these encodings read, after checking that they fit the table."""
        if self == Encodings():
            return []
        one_of("board", self.board or "stored", Board)
        one_of("move", self.move or "stored", Move)
        encoded: dict[str, str | None]
        if {*_OF_A_GAME} <= set(available) and not (self.board or self.legal_mask):
            encoded, needed = {"moves": self.move}, [*_OF_A_GAME]
        elif {*_OF_A_POSITION, "action"} <= set(available) and self.move not in ("san", "pgn"):
            encoded = {"state": self.board, "action": self.move}
            needed = [*_OF_A_POSITION, *(_COUNTERS if self.board == "fen" else ())]
        else:
            raise ConfigError(
                '`board` and `legal_mask` are for `positions`, move="san" and "pgn" for `games`, '
                "and the other move encodings for both."
            )
        for name, encoding in encoded.items():
            # The move encoding also numbers the mask.
            if encoding and name not in wanted and not (name == "action" and self.legal_mask):
                raise ConfigError(
                    f"{encoding!r} is an encoding of {name!r}. Add that to `columns`."
                )
        return needed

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
        return _converted("moves", transcripts.numbered(games, move or "stored"))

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
            batch[_MASK_KEY] = encodings.legal_masks(
                positions, "searchless" if move == "uci" else move
            )
        return batch


def _converted(name: str, values: pa.Array) -> Batch:
    return {name: as_batch({name: values}, pa.schema([(name, values.type)]))[name]}
