"""corpus.toml as a whole, and the rules that hold between its sources and mixes."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from corpus_assets.config.operations import (
    Compute,
    Fetch,
    is_url,
)
from corpus_assets.config.sources import (
    Source,
    SourceSettings,
    check_name,
    check_path,
    settings_of_its_kind,
)
from corpus_assets.errors import ConfigError
from corpus_assets.spec.methods import Packed
from corpus_assets.spec.options import Section
from corpus_assets.spec.tables import Table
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
        tables: dict[str, Table] = {}
        for name, source in self.resolved_sources.items():
            check_name("source", name)
            tables |= {f"{name}.{key}": table for key, table in source.loader_tables.items()}
        for name, mix in self.mixes.items():
            check_name("mix", name)
            for table in set(mix.tables).difference(tables):
                raise ValueError(f"mixes.{name}: {unknown('table', table, tables)}")
            origins = (tables[table].origin for table in mix.tables)
            if len({origin.seq_length for origin in origins if isinstance(origin, Packed)}) > 1:
                raise ValueError(f"mixes.{name}: its tables differ in `seq_length`.")
        return self

    @cached_property
    def resolved_sources(self) -> dict[str, Source]:
        return {name: self._with_others(Source(name, s)) for name, s in self.sources.items()}

    def _with_others(self, source: Source) -> Source:
        others = []
        for table in source.tables.values():
            for name in table.other_sources:
                place = f"sources.{source.name}: in `against`,"
                if name == source.name:
                    raise ValueError(f"{place} it names itself, and would lose every document.")
                if name not in self.sources:
                    raise ValueError(f"{place} {unknown('source', name, self.sources)}")
                if table.upstream not in Source(name, self.sources[name]).tables:
                    raise ValueError(f"{place} {name} has no {table.upstream}.")
                only = {"tables": [table.upstream]}
                others.append(Source(name, self.sources[name].model_copy(update=only)))
        return Source(source.name, source.settings, tuple(others)) if others else source


@dataclass(frozen=True)
class Config:
    path: Path
    lake: Path | str  # a URL as text
    cache: Path
    fetch: Fetch
    compute: Compute
    sources: dict[str, Source]
    mixes: dict[str, Mix]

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

    def table(self, name: str) -> Table:
        """Of a valid SOURCE.TABLE."""
        source, _, table = name.partition(".")
        return self.sources[source].loader_tables[table]

    def source(self, name: str) -> Source:
        if name not in self.sources:
            raise ConfigError(f"{self.path}: {unknown('source', name, self.sources)}")
        return self.sources[name]
