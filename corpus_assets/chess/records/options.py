"""Declare the keys of the kinds `games` and `positions`."""

from typing import Any, Literal, Self

from pydantic import model_validator

from corpus_assets.chess.options import PgnOptions, PositionTablesOptions
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.spec.options import FunctionName, ReadingOptions, Section, Text


class RecordsOptions(DelimitedOptions):
    """Hold the keys that say how a file is cut into records."""

    field: Text | None = None
    reader: FunctionName | None = None

    def shaping(self, fields: type[Section]) -> dict[str, Any]:
        """Return those of its keys, and of those of a section of fields, that are set."""
        keys = {*RecordsOptions.model_fields, *fields.model_fields}
        return self.model_dump(include=keys - {*ReadingOptions.model_fields}, exclude_defaults=True)


class GameFields(Section):
    """Hold the keys that name the field with a record's game."""

    pgn_field: Text | None = None
    moves_field: Text | None = None

    @model_validator(mode="after")
    def _names_one_field(self) -> Self:
        if self.pgn_field and self.moves_field:
            raise ValueError("`pgn_field` and `moves_field` are both set. Keep one.")
        return self


class PositionFields(Section):
    """Hold the keys that name the fields of a position, and say how its numbers are meant."""

    fen_field: Text | None = None
    move_field: Text | None = None
    score_field: Text | None = None
    result_field: Text | None = None
    score_for: Literal["white", "mover"] = "white"
    score_unit: Literal["centipawns", "pawns"] = "centipawns"
    loss_result: Literal[0, -1] | None = None

    @model_validator(mode="after")
    def _keys_are_used(self) -> Self:
        for key, is_used in [
            ("score_for", self.score_field or self.result_field),
            ("score_unit", self.score_field),
            ("loss_result", self.result_field),
        ]:
            if key in self.model_fields_set and not is_used:
                field = "result_field" if key == "loss_result" else "score_field"
                raise ValueError(f"`{key}` is set, and would do nothing without `{field}`.")
        return self


class GameRecordsOptions(PgnOptions, RecordsOptions, GameFields):
    """Hold the keys of a `games` source."""


class PositionRecordsOptions(RecordsOptions, PositionFields, PositionTablesOptions):
    """Hold the keys of a `positions` source."""
