"""Apply the loader's chess encodings. The kernels load only when one is used."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings.stored_histories import StoredHistories
from corpus_assets.chess.positions.columns import (
    BOARD_NAMES,
    COUNTERS,
    OF_EVALUATIONS,
    has_boards,
    is_evaluations,
    lack_of_positions,
    move_column,
)
from corpus_assets.chess.tables.board_columns import HISTORY
from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import list_of
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.selection import one_of, whole_number
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.read.batches import Batch, as_batch, padded
from corpus_assets.training.read.encoding import AddedColumn, Encoding
from corpus_assets.util.arrays import Array, as_arrow, booleans, is_present, numbers_of
from corpus_assets.util.messages import listed

if TYPE_CHECKING:
    from corpus_assets.chess.encodings.positions import Positions

Board = Literal["stored", "mover", "planes", "mover_planes", "fen"]
Move = Literal["stored", "alphazero", "leela", "searchless", "uci", "san", "pgn"]
_OF_A_GAME = ("moves", "start_fen", "chess960")
MASK_KEY, _HAS_MOVE = "legal_mask", "action_valid"
_TEXT_MOVES = ("uci", "san", "pgn")
_MOST_HISTORY, _MOST_PADDING = 256, 1 << 15


@dataclass(frozen=True)
class ChessEncoding(Encoding):
    """Hold the chess encodings that a loader was asked for, and apply them to batches."""

    board: Board | None = None
    move: Move | None = None
    legal_mask: bool = False
    history: int = 0
    pad_to: int | None = None
    may_be_null = frozenset({"action"})

    def helping_fields(
        self, tables: Sequence[Table], wanted: list[str], every: pa.Schema
    ) -> list[pa.Field]:
        names, whose = every.names, listed(table.id for table in tables)
        encoded: dict[str, str | None]
        if self._is_of_games(names):
            encoded, needed = {"moves": self.move or "pad_to"}, [*_OF_A_GAME]
        elif self.move in ("san", "pgn") or self.pad_to or lack_of_positions(names):
            lack = lack_of_positions(names) or "holds positions"
            raise ConfigError(
                '`board`, `legal_mask` and `history` are for `positions`, `pad_to`, move="san" and '
                f'"pgn" for `games`, and the other move encodings for both. {whose} {lack}.'
            )
        else:
            if has_boards(names):
                encoded = {"state": self.board}
                counters = (name for name in COUNTERS if self.board == "fen" and name in names)
                needed = [*BOARD_NAMES, *counters]
            else:  # The batch gains `state`.
                helping = ("fen", "chess960", *OF_EVALUATIONS * is_evaluations(names))
                encoded, needed = {}, [name for name in helping if name in names]
            if (move := move_column(names) or "action") == "action":
                encoded["action"] = self.move
            elif self.move and move not in needed:  # The batch gains `action`.
                needed.append(move)
        for name, encoding in encoded.items():
            # The move encoding also numbers the mask.
            if encoding and name not in wanted and not (name == "action" and self.legal_mask):
                cure = "Add that to `columns`" if name in names else f"{whose} has no such column"
                raise ConfigError(f"{encoding!r} is an encoding of {name!r}. {cure}.")
        lacking = [name for name in (*BOARD_NAMES, "game_id", "ply") if name not in names]
        if self.history and lacking:
            raise ConfigError(f"`history` needs {listed(lacking)}, which {whose} lacks.")
        return [*map(every.field, needed), *[HISTORY] * bool(self.history)]

    def _is_of_games(self, names: Collection[str]) -> bool:
        is_for_positions = self.board or self.legal_mask or self.history
        return all(name in names for name in _OF_A_GAME) and not is_for_positions

    def added_column(self, table: TableSnapshot) -> AddedColumn | None:
        if not (self.history and table.declared.is_stored):
            return None
        if table.declared.storage.replay:
            return StoredHistories(table)
        from corpus_assets.chess.encodings.found_histories import FoundHistories

        return FoundHistories.of_table(table)

    def arrays(self, columns: Mapping[str, pa.Array]) -> Batch:
        return (
            self._of_games(columns) if self._is_of_games(columns) else self._of_positions(columns)
        )

    def exported(self, columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        is_text = {"state": self.board == "fen", MASK_KEY: False}
        arrays = self.arrays(columns)
        has_move = arrays.pop(_HAS_MOVE, None)
        if "action" in arrays and "action" in columns:
            has_move = is_present(columns["action"])
        made = {
            n: _as_column(v, is_text.get(n, self.move in _TEXT_MOVES)) for n, v in arrays.items()
        }
        if has_move is not None and not has_move.all():
            made["action"] = pc.if_else(booleans(has_move), made["action"], None)
        return made

    def descriptions(self) -> dict[str, str]:
        found, move = {}, self.move or "stored"
        if self.board not in (None, "stored"):
            found["state"] = f"The board, in the encoding `{self.board}`."
        if move != "stored":
            found["action"] = f"The move played, in the encoding `{move}`."
        if self.move:
            found["moves"] = f"The moves, in the encoding `{move}`."
        if self.legal_mask:
            numbering = "searchless" if move == "uci" else move
            found[MASK_KEY] = f"True at each legal move's number in the encoding `{numbering}`."
        return found

    def _of_games(self, columns: Mapping[str, pa.Array]) -> Batch:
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

    def _of_positions(self, columns: Mapping[str, pa.Array]) -> Batch:
        from corpus_assets.chess.encodings import positions as encodings
        from corpus_assets.chess.positions import rows

        is_fen, move = not has_boards(columns), self.move or "stored"
        has_moves = bool(self.move and move_column(columns))
        boards = rows.boards_of(columns, has_moves)
        positions, batch = encodings.Positions.of(boards), {}
        assert move not in ("san", "pgn")
        if self.board == "mover":
            batch["state"] = encodings.from_the_movers_side(positions)
        elif self.board in ("planes", "mover_planes"):
            batch["state"] = encodings.planes(positions, self.board == "mover_planes")
        elif self.board == "fen":
            batch |= _converted("state", rows.fens_of(boards))
        elif self.board and is_fen:
            batch["state"] = positions.state.reshape(-1, 8, 8).copy()
        is_gained = "action" not in columns or not pa.types.is_integer(columns["action"].type)
        if has_moves and (is_gained or move != "stored"):
            batch |= self._moves(positions, boards["action"])
            batch |= {_HAS_MOVE: is_present(boards["action"])} if is_gained else {}
        if self.legal_mask:
            batch[MASK_KEY] = encodings.legal_masks(
                positions, "searchless" if move == "uci" else move
            )
        return batch | (self._history({**columns, **boards}) if self.history else {})

    def _moves(self, positions: "Positions", actions: pa.Array) -> Batch:
        """Encode the moves. Where there is none, that gives 0 or None, as for any other null."""
        from corpus_assets.chess.encodings import positions as encodings

        move, has_move = self.move or "stored", is_present(actions)
        assert move not in ("san", "pgn")
        numbers = np.where(has_move, numbers_of(actions), np.int16(0))
        if move == "uci":
            moves = _converted("action", encodings.uci_moves(positions, numbers))["action"]
        else:
            moves = (
                numbers if move == "stored" else encodings.move_numbers(positions, numbers, move)
            )
        moves[~has_move] = None if move == "uci" else 0
        return {"action": moves}

    def _history(self, columns: Mapping[str, pa.Array]) -> Batch:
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


def chess_encoding(
    board: Board | None = None,
    move: Move | None = None,
    legal_mask: bool = False,
    history: int = 0,
    pad_to: int | None = None,
) -> Encoding:
    """Make the encoding for a loader's arguments, or raise a ConfigError."""
    one_of("board", board or "stored", Board)
    one_of("move", move or "stored", Move)
    history = whole_number("history", history, below=_MOST_HISTORY + 1)
    if pad_to is not None:
        pad_to = whole_number("pad_to", pad_to, least=1, below=_MOST_PADDING + 1)
        if move in _TEXT_MOVES:
            raise ConfigError(f"`pad_to` is for numbered moves, and move={move!r} gives text.")
    encoding = ChessEncoding(board, move, legal_mask, history, pad_to)
    return Encoding() if encoding == ChessEncoding() else encoding


def _as_column(values: Array, is_text: bool) -> pa.Array:
    """Convert one of a batch's encoded arrays back to Arrow, with a list for each further axis."""
    if values.dtype == object:
        return pa.array(values, pa.string() if is_text else list_of(pa.int16()))
    column = as_arrow(values.ravel())
    for size in reversed(values.shape[1:]):
        kind = pa.list_(pa.field("element", column.type, nullable=False), size)
        column = pa.FixedSizeListArray.from_arrays(column, type=kind)
    return column
