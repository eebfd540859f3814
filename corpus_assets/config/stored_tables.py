"""Decide which of a source's tables are built, and which of those are kept on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from corpus_assets.config.sources import SourceSettings
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed, unknown


def chosen_tables(source: str, settings: SourceSettings, known: Sequence[Table]) -> Iterator[Table]:
    """Yield the tables that are asked for, those that they need, and those that cost no disk."""
    wanted, unstored = _wanted(source, settings, known), dict[str, Table]()
    _check_unstored(settings, known)
    for table in known:
        if table.name in wanted and table.name not in settings.unstored:
            yield table
        elif table.name in wanted or (
            table.storage.replay and wanted.issuperset(other.table for other in table.dependencies)
        ):
            unstored[table.name] = _replayed(table, unstored)
            yield unstored[table.name]


def _wanted(source: str, settings: SourceSettings, known: Sequence[Table]) -> set[str]:
    valid = [table.name for table in known if table.name != RAW]
    if others := set(settings.tables or ()).difference(valid):
        raise ConfigError(f"in `tables`, {unknown('table', min(others), valid)}")
    wanted = set(settings.tables or (table.name for table in known if table.built == "by default"))
    wanted.update(table.name for table in known if table.built == "always")
    for table in reversed(known):
        own = (d for d in table.method.dependencies if d.source == source and not d.if_own)
        if keys := [d.key for d in own if d.key]:
            raise ConfigError(f"in `{keys[0]}`, it names itself, and would lose every row.")
        if table.name in wanted:
            wanted.update(other.table for other in table.method.dependencies if not other.source)
    return wanted


def _check_unstored(settings: SourceSettings, known: Sequence[Table]) -> None:
    names, shapes = [table.name for table in known], domains().shapes
    valid = [table.name for table in known if table.storage.replay]
    valid += (own for name in names if name in shapes for own in shapes[name].replayable)
    if wrong := [name for name in settings.unstored if name not in valid]:
        if wrong[0] in names or not valid:
            others = f" Only {listed(dict.fromkeys(valid))} can be made again." * bool(valid)
            raise ConfigError(f"in `unstored`, {wrong[0]} has to be stored.{others}")
        raise ConfigError(f"in `unstored`, {unknown('table', wrong[0], dict.fromkeys(valid))}")


def _replayed(table: Table, unstored: dict[str, Table]) -> Table:
    replay, origin = table.storage.replay, table.dependencies[0].table
    if replay is None:
        raise ConfigError(
            f"in `unstored`, {table.name} has to be stored: {table.storage.why_stored}."
        )
    if (earlier := unstored.get(origin)) and earlier.storage.replay:
        replay, origin = replay.after(earlier.storage.replay), earlier.stored_name
    return replace(table, storage=table.storage._replace(replay=replay, replayed_from=origin))
