"""Making what a table's transform needs, once for all partitions and before any work starts."""

from collections.abc import Iterable
from typing import Any

from corpus_assets.config import Config, Source
from corpus_assets.errors import ConfigError
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.methods import Packed
from corpus_assets.spec.tables import Table
from corpus_assets.util.hashing import digest_of

_made: dict[tuple[str, str], tuple[str, Any]] = {}  # by table: from what, and the thing itself


def checksums(inputs: Inputs, table: Table) -> list[str | None]:
    return (
        [side_files.checksum(inputs, item) for item in table.setup.supplied] if table.setup else []
    )


def prepared(inputs: Inputs, source: Source, table: Table) -> Any:
    if table.setup is None:
        return None
    items, place = table.setup.supplied, (source.name, table.name)
    try:
        for item in items:
            side_files.fetch(inputs, item)
        stamp = digest_of([items, table.settings, checksums(inputs, table)])
        if place not in _made or _made[place][0] != stamp:
            loaded = {item.name: side_files.load(inputs, item) for item in items}
            _made[place] = stamp, table.setup.prepare(loaded)
    except ConfigError as error:
        raise ConfigError(f"{source.name}.{table.name}: {error}") from None
    return _made[place][1]


def prepare_tables(inputs: Inputs, config: Config, due: Iterable[tuple[str, str]]) -> None:
    """Of the tables that are about to be built, each as its source and its name."""
    tables = {
        f"{source}.{name}": table
        for source, name in due
        if (table := config.sources[source].tables.get(name))
    }
    for name, table in tables.items():
        prepared(inputs, config.sources[name.partition(".")[0]], table)
    for name, mix in config.mixes.items():
        if not tables.keys().isdisjoint(mix.tables):
            _refuse_other_tokenizers(inputs, config, name)


def _refuse_other_tokenizers(inputs: Inputs, config: Config, mix: str) -> None:
    users: dict[str, str] = {}
    for name in config.mixes[mix].tables:
        table = config.table(name)
        if isinstance(table.origin, Packed) and (found := checksums(inputs, table)[0]):
            users[found] = f"{name} has {table.origin.setup.supplied[0].name}"
    if len(users) > 1:
        raise ConfigError(
            f"mixes.{mix} mixes different tokenizers, whose ids mean other things: "
            f"{', and '.join(users.values())}."
        )
