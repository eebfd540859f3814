"""Resolve the sections of corpus.toml to one graph of tables over all sources."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from corpus_assets.config.kinds import KINDS
from corpus_assets.config.paths import dimensions_of
from corpus_assets.config.sources import SourceSettings
from corpus_assets.errors import ConfigError
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import RAW_FILES, Table
from corpus_assets.util.messages import unknown


def resolve_tables(sources: Mapping[str, SourceSettings], folder: Path) -> dict[str, Table]:
    """Return every table by its id, each after those that it reads."""
    tables = {t.id: t for name, own in sources.items() for t in _of_source(name, own, folder)}
    ordered: dict[str, Table] = {}

    def visit(table: Table) -> None:
        for other in table.dependencies:
            place = f"sources.{table.source}: in `against`,"
            if other.source not in sources:
                raise ConfigError(f"{place} {unknown('source', other.source, sources)}")
            if other.id not in tables:
                raise ConfigError(f"{place} {other.source} has no {other.table}.")
            if other.id not in ordered:
                visit(tables[other.id])
        ordered[table.id] = table

    for table in tables.values():
        visit(table)
    return ordered


def _of_source(name: str, settings: SourceSettings, folder: Path) -> Iterator[Table]:
    """Yield the tables that are asked for, those that they need, and those that can be replayed."""
    known = (RAW_FILES, *KINDS[settings.kind].tables(settings))
    wanted = set(settings.tables or (table.name for table in known if table.is_default))
    wanted.update(table.name for table in known if table.is_switched_on)
    for table in reversed(known):
        if any(other.source == name for other in table.dependencies):
            raise ConfigError(
                f"sources.{name}: in `against`, it names itself, and would lose every document."
            )
        if table.name in wanted:
            wanted.update(other.table for other in table.dependencies if not other.source)
    splits = (*(split or TRAIN for split in settings.path), *settings.holdout)
    dimensions = dimensions_of(settings, folder)
    for table in known:
        if not table.method.combines_partitions:
            table = replace(table, partitioned_by=name, dimensions=dimensions, splits=splits)
        if table.name in wanted or (table.replay and table.dependencies[0].table in wanted):
            yield replace(table, source=name, is_stored=table.name in wanted)
