"""Hold corpus.toml as a whole: its settings, its sources and the graph of their tables."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

from corpus_assets.config.graph import Published, redeclare, resolve_tables
from corpus_assets.config.operations import Access, is_url
from corpus_assets.config.settings import FileSettings
from corpus_assets.config.sources import SourceSettings
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import FromFiles
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import unknown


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
        """Give the kind of its files, if it has any."""
        return domains().kinds[self.settings.kind]

    @property
    def has_files(self) -> bool:
        return bool(self.settings.path)

    @cached_property
    def assets(self) -> dict[str, Table]:
        """Give `raw` and the tables that a build makes by name, each after those that it reads."""
        return {t.name: t for t in self.config.assets.values() if t.source == self.name}

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Give the tables that a build makes by name, without `raw`."""
        return {name: table for name, table in self.assets.items() if name != RAW}

    @property
    def first_table(self) -> Table:
        """Give the table that reads the files, in a source that has any."""
        return next(table for table in self.tables.values() if table.reads_files)

    @property
    def reader(self) -> FromFiles:
        """Give the build method of the table that reads the files."""
        return cast(FromFiles, self.first_table.method)


class StoredAs(NamedTuple):
    """Say which version of the lake a config is from, and which dimensions its sources had."""

    number: int
    dimensions: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Config:
    """A config is a checked corpus.toml, with its paths made absolute."""

    path: Path
    lake: Path | str  # a URL as text
    cache: Path
    settings: FileSettings
    # The settings name a URL without its query. This holds the whole URL of each such name.
    urls: Mapping[str, str] = field(default_factory=dict, repr=False)
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)  # as TOML gave them
    stored: StoredAs | None = None  # If this is set, the lake is read as it was in that version.

    def __reduce__(self) -> tuple[object, ...]:
        # The cached tables hold lambdas, which cannot be pickled.
        return Config, tuple(getattr(self, own.name) for own in fields(self))

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Give the sources by name, with those that only hold users' tables."""
        declared, names = self.settings.sources, self.settings.source_names
        return {name: Source(self, name, declared.get(name, SourceSettings())) for name in names}

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Give all that a loader can read, stored or not, by SOURCE.TABLE."""
        return {key: table for key, table in self.assets.items() if table.name != RAW}

    @cached_property
    def assets(self) -> dict[str, Table]:
        """Give all that a build makes by SOURCE.TABLE, each after those that it reads."""
        if self.stored:  # The files that its queries read may have changed, so none is opened.
            return resolve_tables(self.settings, Path(os.devnull), self.stored.dimensions)
        return resolve_tables(self.settings, self.folder, {})

    def redeclared(self, table: Table, published: Published) -> Table:
        """Complete a table whose columns depend on those that the lake has for its upstream."""
        if table.has_columns:
            return table
        return redeclare(self.settings, self.folder, self.assets, table, published)

    def sources_read_by(self, names: Iterable[str]) -> list[Source]:
        """Return the named sources, and all whose tables they read."""
        own = [self.source(name) for name in names]
        read = self.with_upstream(table for source in own for table in source.assets.values())
        return list(dict.fromkeys([*own, *(self.sources[table.source] for table in read)]))

    def with_upstream(self, tables: Iterable[Table], only_rows: bool = False) -> list[Table]:
        """Return these assets and all that they, or only their rows, come from, upstream first."""
        needed = {table.id for table in tables}
        for table in reversed(self.assets.values()):
            if table.id in needed:
                read = table.row_dependencies if only_rows else table.dependencies
                needed.update(dependency.id for dependency in read)
        return [table for table in self.assets.values() if table.id in needed]

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def own_folders(self) -> tuple[Path, ...]:
        """Give the folders that builds write to, and that are therefore no input."""
        return (self.cache, self.lake) if isinstance(self.lake, Path) else (self.cache,)

    @property
    def access(self) -> dict[str, Access]:
        """Map how URLs start to their source's token or S3 settings.

        A file in the same folder, such as a list of checksums, gets those too.
        """
        starts = {
            re.split(r"[{*?[]", template)[0]: source.settings.access
            for source in self.sources.values()
            for template in filter(is_url, source.settings.templates)
        }
        given = {start: access for start, access in starts.items() if access != Access()}
        return {start[: start.rfind("/") + 1]: own for start, own in given.items()} | starts

    def source(self, name: str) -> Source:
        """Return the source of this name, or raise a ConfigError that suggests one."""
        if name not in self.sources:
            raise ConfigError(f"{self.path}: {unknown('source', name, self.sources)}")
        return self.sources[name]
