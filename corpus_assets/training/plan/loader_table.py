"""A table as a loader serves it: from its own files, or replayed from its upstream's."""

from dataclasses import dataclass

from corpus_assets.config import Config, Source
from corpus_assets.inputs.listing import dimensions_of
from corpus_assets.spec.columns import Column
from corpus_assets.spec.methods import FromTable, Replay
from corpus_assets.spec.tables import Table


@dataclass(frozen=True)
class LoaderTable:
    name: str
    source: Source
    table: Table
    columns: tuple[Column, ...]

    @classmethod
    def named(cls, config: Config, name: str) -> "LoaderTable":
        source = config.sources[name.partition(".")[0]]
        table = source.loader_tables[name.partition(".")[2]]
        return cls(name, source, table, table.stored_columns(dimensions_of(source, config.folder)))

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (self.name, self.source, self.columns)  # a table holds lambdas

    @property
    def replay(self) -> Replay | None:
        return None if self.table.name in self.source.tables else self.table.replay

    @property
    def origin(self) -> FromTable:
        """Of a replayed table."""
        assert isinstance(self.table.origin, FromTable)
        return self.table.origin

    @property
    def stored_name(self) -> str:
        """Of the table whose files are read."""
        return self.table.upstream if self.replay else self.table.name

    @property
    def own_names(self) -> list[str]:
        return [column.name for column in self.table.columns]


def _unpickled(name: str, source: Source, columns: tuple[Column, ...]) -> LoaderTable:
    return LoaderTable(name, source, source.loader_tables[name.partition(".")[2]], columns)
