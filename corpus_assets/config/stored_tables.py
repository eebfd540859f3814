"""Decide which of a source's tables are built, and which of those are kept on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from corpus_assets.config.sources import SourceSettings
from corpus_assets.errors import ConfigError
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.text.stages import REPLAYABLE
from corpus_assets.util.messages import listed, unknown


def chosen_tables(source: str, settings: SourceSettings, known: Sequence[Table]) -> Iterator[Table]:
    """Yield the tables that are asked for, those that they need, and those that need no build."""
    wanted, unstored = _wanted(source, settings, known), dict[str, Table]()
    _check_unstored(settings, known)
    for table in known:
        if table.name in wanted and table.name not in settings.unstored:
            yield table
        elif table.name in wanted or (table.needs_no_build and table.where_table in wanted):
            # Only a build can learn the types of columns that a user's function gave.
            is_asset = table.name in {*wanted, *settings.unstored} or not table.has_columns
            unstored[table.name] = replace(_replayed(table, unstored), is_asset=is_asset)
            yield unstored[table.name]


def _wanted(source: str, settings: SourceSettings, known: Sequence[Table]) -> set[str]:
    valid = [table.name for table in known if table.name != RAW]
    for name in set(settings.tables or ()).difference(valid):
        raise ConfigError(f"in `tables`, {unknown('table', name, valid)}")
    wanted = set(settings.tables or (table.name for table in known if table.is_default))
    wanted.update(table.name for table in known if table.is_switched_on)
    for table in reversed(known):
        for own in (d for d in table.method.dependencies if d.source == source):
            if table is not known[0]:
                key = "after" if own.alias else "against"
                raise ConfigError(f"in `{key}`, it names itself, and would lose every document.")
        if table.name in wanted:
            wanted.update(other.table for other in table.method.dependencies if not other.source)
    return wanted


def _check_unstored(settings: SourceSettings, known: Sequence[Table]) -> None:
    names = [table.name for table in known]
    valid = [table.name for table in known if table.replay]
    valid += REPLAYABLE if "documents" in names else ()
    for name in (name for name in settings.unstored if name not in valid):
        if name in names or not valid:
            others = f" Only {listed(dict.fromkeys(valid))} can be made again." * bool(valid)
            raise ConfigError(f"in `unstored`, {name} has to be stored.{others}")
        raise ConfigError(f"in `unstored`, {unknown('table', name, dict.fromkeys(valid))}")


def _replayed(table: Table, unstored: dict[str, Table]) -> Table:
    if table.replay is None:
        raise ConfigError(f"in `unstored`, {table.name} has to be stored: {table.must_be_stored}.")
    upstream = table.dependencies[0].table
    if (earlier := unstored.get(upstream)) and earlier.replay:
        replay = table.replay.after(earlier.replay)
        return replace(table, replay=replay, replayed_from=earlier.replayed_from)
    return replace(table, replayed_from=upstream)
