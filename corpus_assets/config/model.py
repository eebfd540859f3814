"""Hold corpus.toml as a whole: its settings, its sources and the graph of their tables."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from corpus_assets.config.graph import resolve_tables
from corpus_assets.config.kinds import KINDS
from corpus_assets.config.operations import (
    Compute,
    Fetch,
    is_url,
)
from corpus_assets.config.sources import (
    SourceSettings,
    check_name,
    check_path,
    settings_of_its_kind,
)
from corpus_assets.errors import ConfigError
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.options import Section
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import unknown

Stop = Literal["all", "first", "cycle"]
_Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Mix(Section):
    tables: Annotated[dict[str, _Weight], Field(min_length=1)]
    stop: Stop = "all"


class FileSettings(Section):
    lake: str = "lake"
    cache: str | None = None
    fetch: Fetch = Fetch()
    compute: Compute = Compute()
    sources: dict[str, Annotated[SourceSettings, BeforeValidator(settings_of_its_kind)]] = {}
    mixes: dict[str, Mix] = {}

    @field_validator("lake", "cache")
    @classmethod
    def _usable_place(cls, place: str, field: ValidationInfo) -> str:
        check_path(place)
        if is_url(place) and not (field.field_name == "lake" and place.startswith("s3://")):
            raise ValueError(f"{place} is no folder. Of URLs, only a lake on s3:// is supported.")
        return place

    @model_validator(mode="after")
    def _names_are_valid(self) -> Self:
        for what, names in [("source", [*self.sources]), ("mix", [*self.mixes])]:
            for name in names:
                check_name(what, name)
        return self


@dataclass(frozen=True, eq=False)
class Source:
    """A source is a schema in SQL and a group of assets in Dagster."""

    config: "Config"
    name: str
    settings: SourceSettings

    def __reduce__(self) -> tuple[object, ...]:
        return Source, (self.config, self.name, self.settings)  # tables hold lambdas

    @property
    def kind(self) -> Kind:
        return KINDS[self.settings.kind]

    @cached_property
    def assets(self) -> dict[str, Table]:
        """Give `raw` and the stored tables by name, each after those that it reads."""
        return {t.name: t for t in self.config.assets.values() if t.source == self.name}

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {name: table for name, table in self.assets.items() if name != RAW}

    @property
    def first_table(self) -> Table:
        """Give the table that reads the files."""
        return next(iter(self.tables.values()))


@dataclass(frozen=True, eq=False)
class Config:
    """A config is a checked corpus.toml, with its paths made absolute."""

    path: Path
    lake: Path | str  # a URL as text
    cache: Path
    settings: FileSettings

    def __reduce__(self) -> tuple[object, ...]:
        return Config, (self.path, self.lake, self.cache, self.settings)  # tables hold lambdas

    @cached_property
    def sources(self) -> dict[str, Source]:
        return {name: Source(self, name, own) for name, own in self.settings.sources.items()}

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Give all that a loader can read, stored or not, by SOURCE.TABLE."""
        return {key: table for key, table in self._graph.items() if table.name != RAW}

    @cached_property
    def assets(self) -> dict[str, Table]:
        """Give all that a build makes by SOURCE.TABLE, each after those that it reads."""
        return {key: table for key, table in self._graph.items() if table.is_stored}

    @cached_property
    def _graph(self) -> dict[str, Table]:
        return resolve_tables(self.settings.sources, self.folder)

    def sources_read_by(self, names: Iterable[str]) -> list[Source]:
        """Return the named sources, and all whose tables they read."""
        own = [self.source(name) for name in names]
        read = self.with_upstream(table for source in own for table in source.assets.values())
        return list(dict.fromkeys([*own, *(self.sources[table.source] for table in read)]))

    def with_upstream(self, tables: Iterable[Table]) -> list[Table]:
        """Return these assets and all that they are made from, upstream first."""
        needed = {table.id for table in tables}
        for table in reversed(self.assets.values()):
            if table.id in needed:
                needed.update(dependency.id for dependency in table.dependencies)
        return [table for table in self.assets.values() if table.id in needed]

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def tokens(self) -> dict[str, str | None]:
        """By how URLs start, the environment variable with their token.

        A file in the same folder, such as a list of checksums, gets it too.
        """
        starts = {
            re.split(r"[{*?[]", template)[0]: source.settings.token_env
            for source in self.sources.values()
            for template in filter(is_url, source.settings.templates)
        }
        folders = {start[: start.rfind("/") + 1]: name for start, name in starts.items() if name}
        return {**folders, **starts}

    def source(self, name: str) -> Source:
        if name not in self.sources:
            raise ConfigError(f"{self.path}: {unknown('source', name, self.sources)}")
        return self.sources[name]
