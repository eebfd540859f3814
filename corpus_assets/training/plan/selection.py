"""Check a loader's arguments against corpus.toml."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar, get_args

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from corpus_assets.config import Config
from corpus_assets.config.settings import Stop
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.schemas import schema_in_lake
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.shares import Budget
from corpus_assets.util.messages import listed, unknown

OrderName = Literal["stored", "round_robin", "shuffle"]
Tail = Literal["keep", "pad", "drop"]
SOURCE_COLUMN = "source"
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
    length = config.tables[next(iter(mix.tables))].settings["seq_length"]
    return Budget(sequences=mix.tokens // length, seq_length=length, max_epochs=mix.max_epochs)


def select(
    config: Config,
    name: str,
    split: str | None,
    where: str | None,
    order: OrderName,
    seed: int,
    stop: Stop | None,
) -> Selection:
    """Check a loader's arguments for a table or a mix, and return them as a selection."""
    name, mix = name.replace("/", "."), config.settings.mixes.get(name)
    valid = config.tables
    if mix is None and name not in valid:
        raise ConfigError(
            f"{config.path}: {unknown('table or mix', name, [*valid, *config.settings.mixes])}"
        )
    for argument, value in [("split", split), ("where", where)]:
        if not isinstance(value, str | None):
            raise ConfigError(f"{argument} has to be a string or None, not {value!r}.")
    budget = budget_of(config, name) if split == TRAIN else None
    if budget and stop:
        raise ConfigError(f"{name} has a budget of `tokens`, so `stop` cannot be given.")
    return Selection(
        budget=budget,
        tables=mix.tables if mix else {name: 1},
        split=split,
        where=(where or "").strip() or None,
        order=one_of("order", order, OrderName),
        seed=whole_number("seed", seed),
        stop=one_of("stop", stop or (mix.stop if mix else "all"), Stop),
    )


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


def readable_table(config: Config, name: str) -> Table:
    """Return a table with the columns that a loader can give, which for a user's are the lake's."""
    table = config.tables[name]
    if found := schema_in_lake(Lake.of(config), table):
        return table.with_schema(found.schema)
    if not table.has_columns:
        raise DataError(f"{name} has not been built. Run `corpus build`.")
    return table


def chosen_schema(
    tables: Iterable[Table], columns: Sequence[str] | None, is_mix: bool
) -> pa.Schema:
    """Choose the columns to read: by default, those that all the tables have with one type."""
    schemas = [schema_of(table.stored_columns) for table in tables]
    shared = {
        field.name: field.with_nullable(any(s.field(field.name).nullable for s in schemas))
        for field in schemas[0]
        if all(field.name in s.names and s.field(field.name).type == field.type for s in schemas)
        if not (is_mix and field.name == SOURCE_COLUMN)
    }
    asked = [columns] if isinstance(columns, str) else shared if columns is None else columns
    if len(asked) == 0:
        raise ConfigError(f"`columns` is empty. Choose from {listed(shared)}.")
    wanted = [
        name for name in dict.fromkeys(map(str, asked)) if not (is_mix and name == SOURCE_COLUMN)
    ]
    for name in wanted:
        if name not in shared and any(name in schema.names for schema in schemas):
            raise ConfigError(
                f"The mix's tables do not all have the column {name!r}, with one type."
            )
        if name not in shared:
            raise ConfigError(unknown("column", name, shared))
    return pa.schema([shared[name] for name in wanted])
