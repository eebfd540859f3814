"""Check a loader's arguments against corpus.toml."""

import operator
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ConfigDict

from corpus_assets.config import Config
from corpus_assets.config.settings import Stop
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.schemas import schema_in_lake
from corpus_assets.lake.served import Served
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.shares import Budget
from corpus_assets.util.messages import unknown

OrderName = Literal["stored", "round_robin", "shuffle"]
Tail = Literal["keep", "pad", "drop"]
Choice = TypeVar("Choice", bound=str)


class Selection(BaseModel):
    """A selection holds all that decides an epoch's rows and their order, but its partitions."""

    model_config = ConfigDict(frozen=True)

    tables: dict[str, float]  # weights
    split: str | None
    where: str | None
    order: OrderName
    seed: int
    stop: Stop
    budget: Budget | None = None

    @property
    def condition(self) -> str | None:
        """Give all that a row has to meet. A budget counts only sequences of full length."""
        if self.budget is None:
            return self.where
        return f"NOT is_short AND ({self.where}\n)" if self.where else "NOT is_short"


def budget_of(config: Config, name: str) -> Budget | None:
    """Return the budget of a mix, if there is such a mix and it has `tokens`."""
    if (mix := config.settings.mixes.get(name)) is None or mix.tokens is None:
        return None
    length = config.tables[next(iter(mix.tables))].seq_length
    assert length
    return Budget(sequences=mix.tokens // length, seq_length=length, max_epochs=mix.max_epochs)


class Asked(NamedTuple):
    """Hold the arguments of a loader that choose its rows and their order."""

    name: str  # of a table or a mix
    split: str | None
    where: str | None = None
    order: OrderName = "stored"
    seed: int = 0
    stop: Stop | None = None

    def select(self, config: Config) -> Selection:
        """Check the arguments against corpus.toml, and return them as a selection."""
        name, mix = self.name.replace("/", "."), config.settings.mixes.get(self.name)
        if mix is None and name not in config.tables:
            valid = [*config.tables, *config.settings.mixes]
            place = f"Version {config.stored.number}" if config.stored else config.path
            raise ConfigError(f"{place}: {unknown('table or mix', name, valid)}")
        budget = budget_of(config, name) if self.split == TRAIN else None
        return self._of(mix.tables if mix else {name: 1}, mix.stop if mix else "all", budget)

    def select_like(self, saved: Selection) -> Selection:
        """Check the arguments for the table or the mix as it was when a state was saved."""
        return self._of(saved.tables, saved.stop, saved.budget)

    def _of(self, tables: dict[str, float], stop: Stop, budget: Budget | None) -> Selection:
        for argument, value in [("split", self.split), ("where", self.where)]:
            if not isinstance(value, str | None):
                raise ConfigError(f"{argument} has to be a string or None, not {value!r}.")
        if budget and self.stop:
            raise ConfigError(f"{self.name} has a budget of `tokens`, so `stop` cannot be given.")
        return Selection(
            budget=budget,
            tables=tables,
            split=self.split,
            where=(self.where or "").strip() or None,
            order=one_of("order", self.order, OrderName),
            seed=whole_number("seed", self.seed),
            stop=one_of("stop", self.stop or stop, Stop),
        )


def tables_named(config: Config, name: str) -> list[str]:
    """List the tables of a mix or the one table that is named, or raise a ConfigError."""
    return list(Asked(name, None).select(config).tables)


def one_of(argument: str, value: Choice, choices: Any) -> Choice:
    """Return an argument's value, or raise a ConfigError if the `Literal` of choices lacks it."""
    if value not in get_args(choices):
        raise ConfigError(unknown(argument, value, get_args(choices)))
    return value


def whole_number(argument: str, value: Any, least: int = 0, below: int | None = None) -> int:
    """Return an argument as an int, or raise a ConfigError if it is none or is out of bounds."""
    if hasattr(value, "__index__") and value >= least and (below is None or value < below):
        return operator.index(value)
    bounds = f"of at least {least}" if below is None else f"from {least} to {below - 1}"
    raise ConfigError(f"{argument} has to be a whole number {bounds}, not {value!r}.")


def readable_table(served: Served, name: str) -> Table:
    """Return a table with the columns that a loader can give, which for a user's are the lake's."""
    table = served.config.tables[name]
    if found := schema_in_lake(served, table):
        return table.with_schema(found.schema)
    if not table.has_columns:
        raise DataError(f"{name} has not been built. Run `corpus build`.")
    return table
