"""Declare the keys that sources of games and of positions add to corpus.toml."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from corpus_assets.spec.options import OneOrMore, ReadingOptions, RecordLimit, Section, Text

DateOrder = Literal["dmy", "mdy"]
_Ply = Annotated[int, Field(ge=0, lt=1 << 31)]
_Where = Annotated[str, Field(pattern=r"\S")] | None
_SET_BY_US = {"multipv", "ponder", "uci_chess960", "uci_variant"}


class GamesOptions(Section):
    """Hold the keys that choose which games are kept."""

    where: _Where = None
    unique: bool = False


class PositionChoice(Section):
    """Hold the keys that choose among the positions of `games`."""

    where: _Where = None
    skip_plies: _Ply = 0
    max_ply: _Ply | None = None
    min_clock_s: Annotated[float, Field(ge=0, le=2_000_000)] | None = None
    sample: Annotated[float, Field(gt=0, le=1)] = 1
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    with_eval: bool = False

    @model_validator(mode="after")
    def _keeps_some_ply(self) -> Self:
        if self.max_ply is not None and self.max_ply < self.skip_plies:
            raise ValueError("`max_ply` is below `skip_plies`, so no position would be kept.")
        return self


class AnyPositionsOptions(Section):
    """Hold the keys that every table `positions` takes: optional columns, and what train loses."""

    key: bool = False
    extra: Annotated[list[str], OneOrMore] = []
    against: Annotated[list[Text], OneOrMore] = []


class PositionsOptions(AnyPositionsOptions, PositionChoice):
    """Hold the keys of a table `positions` that is made from games or in a branch."""


class AnalysisOptions(PositionChoice):
    """Hold the keys that choose which positions an engine labels, and how it searches them."""

    engine: Annotated[Text, Field(pattern=r"^[^\x00]+$")] = "stockfish"
    nodes: Annotated[int, Field(ge=1, lt=1 << 63)] = 100_000
    options: dict[str, Any] = {}
    # No recipe holds the timeout, so raising it neither makes rows stale nor drops unfinished work.
    timeout_s: Annotated[float | None, Field(gt=0, allow_inf_nan=False, exclude=True)] = None

    @field_validator("options")
    @classmethod
    def _keep_searches_repeatable(cls, options: dict[str, Any]) -> dict[str, Any]:
        for name, value in options.items():
            if not isinstance(value, int | float | str):
                raise ValueError(f"`{name}` has to be a number, a string, true or false.")
            if name.lower() in _SET_BY_US:
                raise ValueError(f"`{name}` is set for each search. Leave it out.")
            if name.lower() == "threads" and value != 1:
                raise ValueError(
                    f"`{name}` has to be 1, since a search with more gives another result each "
                    "time. `corpus build --jobs N` runs N engines."
                )
        return options


class OpeningsOptions(Section):
    """Hold the keys that set how many plies `openings` covers, and how many games a move needs."""

    plies: Annotated[int, Field(ge=1, le=1000)] = 12
    min_games: Annotated[int, Field(ge=1)] = 1


class MoveTokensOptions(Section):
    """Hold the keys that say how games become sequences of tokens."""

    vocabulary: Literal["uci", "pgn_chars"]
    seq_length: Annotated[int, Field(ge=1, le=1 << 24)] = 1024
    pack: Literal["join", "best_fit", "none"] = "join"
    too_long: Literal["cut", "drop"] = "cut"

    @model_validator(mode="after")
    def _keys_are_used(self) -> Self:
        if self.pack == "join" and "too_long" in self.model_fields_set:
            raise ValueError('`too_long` would do nothing with pack = "join". Set `pack`.')
        return self


class GameTablesOptions(Section):
    """Hold the keys for the tables that are made from `games`, in a `pgn` source or a branch."""

    mate_score: Annotated[int, Field(ge=1, lt=1 << 31)] = 32_000
    positions: PositionsOptions = PositionsOptions()
    openings: OpeningsOptions | None = None
    analysis: AnalysisOptions | None = None
    tokens: MoveTokensOptions | None = None


class PositionTablesOptions(Section):
    """Hold the keys for the tables of a source whose positions are of no games."""

    positions: AnyPositionsOptions = AnyPositionsOptions()
    analysis: AnalysisOptions | None = None


class PositionBranchOptions(PositionTablesOptions):
    """Hold the keys of a branch of positions, which can filter them too."""

    positions: PositionsOptions = PositionsOptions()


class PgnOptions(ReadingOptions, GameTablesOptions):
    """Hold the keys that set how a `pgn` source is read."""

    max_record_bytes: RecordLimit = 32 << 20
    date_order: DateOrder | None = None
    games: GamesOptions = GamesOptions()
