"""Declare the keys that a `pgn` source adds to corpus.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.spec.options import OneOrMore, ReadingOptions, RecordLimit, Section

DateOrder = Literal["dmy", "mdy"]
_Ply = Annotated[int, Field(ge=0, lt=1 << 31)]
_Where = Annotated[str, Field(pattern=r"\S")] | None


class GamesOptions(Section):
    where: _Where = None


class PositionsOptions(Section):
    """Hold the keys that choose which positions are kept, and which optional columns they have."""

    where: _Where = None
    skip_plies: _Ply = 0
    max_ply: _Ply | None = None
    min_clock_s: Annotated[float, Field(ge=0, le=2_000_000)] | None = None
    sample: Annotated[float, Field(gt=0, le=1)] = 1
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    with_eval: bool = False
    key: bool = False
    extra: Annotated[list[str], OneOrMore] = []

    @model_validator(mode="after")
    def _keeps_some_ply(self) -> Self:
        if self.max_ply is not None and self.max_ply < self.skip_plies:
            raise ValueError("`max_ply` is below `skip_plies`, so no position would be kept.")
        return self


class OpeningsOptions(Section):
    """Hold the keys that set how many plies `openings` covers, and how many games a move needs."""

    plies: Annotated[int, Field(ge=1, le=1000)] = 12
    min_games: Annotated[int, Field(ge=1)] = 1


class PgnOptions(ReadingOptions):
    """Hold the keys that set how a `pgn` source is read, and the sections for its tables."""

    max_record_bytes: RecordLimit = 32 << 20
    date_order: DateOrder | None = None
    mate_score: Annotated[int, Field(ge=1, lt=1 << 31)] = 32_000
    games: GamesOptions = GamesOptions()
    positions: PositionsOptions = PositionsOptions()
    openings: OpeningsOptions | None = None
