"""Make what a table needs from its side files, once for all partitions and before any work."""

from collections.abc import Callable, Iterable
from typing import Any

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.programs import program_version
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.schemas import completed
from corpus_assets.spec.checks import UserCheck
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table
from corpus_assets.util.hashing import digest_of

_made: dict[str, tuple[str, Any]] = {}  # by table or check: a digest of the inputs, and the result


def _once(key: str, made_from: object, make: Callable[[], Any]) -> Any:
    stamp = digest_of(made_from)
    if key not in _made or _made[key][0] != stamp:
        _made[key] = stamp, make()
    return _made[key][1]


def checksums(inputs: Inputs, table: Table) -> list[str | None]:
    """Give the checksum of each side file, or None for a file that is not at hand."""
    return [side_files.checksum(inputs, file) for file in table.side_files]


def prepared(inputs: Inputs, table: Table) -> Any:
    """Return what the table's `prepare` makes, downloading its side files if need be."""
    try:
        for file in table.side_files:
            if table.method.prepare or file.kind == "data":
                side_files.fetch(inputs, file)
        if (prepare := table.method.prepare) is None:
            return None
        version = table.method.program and program_version(inputs, table.method.program)
        files = table.side_files, checksums(inputs, table)
        return _once(
            table.id,
            [str(inputs.folder), table.settings, *files, version],
            lambda: prepare({f.name: side_files.load(inputs, f) for f in table.side_files}),
        )
    except ConfigError as error:
        raise ConfigError(f"{_section_of(table)}: {error}") from None


def _section_of(table: Table) -> str:
    if table.origin.is_custom and not table.origin.has_labels:
        return f"tables.{table.id}"
    return f"sources.{table.source}" if table.reads_files else table.id


def check_function(inputs: Inputs, table: Table, check: UserCheck) -> Any:
    """Load the function of a user's check."""
    section, function = f"checks.{table.id}.{check.name}", check.function
    assert function
    try:
        made_from = [str(inputs.folder), function.name, side_files.checksum(inputs, function)]
        return _once(section, made_from, lambda: side_files.load(inputs, function))
    except ConfigError as error:
        raise ConfigError(f"{section}: {error}") from None


def prepare_tables(inputs: Inputs, lake: Lake, config: Config, due: Iterable[Address]) -> None:
    """Prepare the tables that are about to be built, so that mistakes show before any work."""
    _made.clear()  # In a notebook, the files that a user's code opens may have changed.
    partitions = {address.table_id: address.partition for address in due}
    tables = {key: config.assets[key] for key in partitions}
    for table in tables.values():
        prepared(inputs, table)
        # A table's columns can be checked now only if its upstream is not about to change.
        if not any(other.id in tables for other in table.dependencies):
            completed(config, lake, table, partitions[table.id])
        for check in (check for check in table.checks.users if check.function):
            check_function(inputs, table, check)
    for name, mix in config.settings.mixes.items():
        if not tables.keys().isdisjoint(mix.tables):
            _refuse_other_tokenizers(inputs, name, [config.tables[key] for key in mix.tables])


def _refuse_other_tokenizers(inputs: Inputs, mix: str, tables: list[Table]) -> None:
    users: dict[str, str] = {}
    for table in (origin for mixed in tables for origin in mixed.token_tables):
        if table.tokenizer and (found := side_files.checksum(inputs, table.tokenizer)):
            users[found] = f"{table.id} has {table.tokenizer.name}"
    if len(users) > 1:
        raise ConfigError(
            f"mixes.{mix} mixes different tokenizers, whose ids mean other things: "
            f"{', and '.join(users.values())}."
        )
