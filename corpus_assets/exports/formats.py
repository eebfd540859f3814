"""List every format, and take an export from its arguments to its finished folder."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.exports.fen import FEN
from corpus_assets.exports.folders import becoming
from corpus_assets.exports.huggingface import HUGGINGFACE
from corpus_assets.exports.job import Export, Format
from corpus_assets.exports.jsonl import JSONL
from corpus_assets.exports.lightrnn import LIGHTRNN
from corpus_assets.exports.megatron import MEGATRON
from corpus_assets.exports.npy import NPY
from corpus_assets.exports.pgn import PGN
from corpus_assets.spec.partitions import NO_SPLIT, TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.partitions import published_of
from corpus_assets.training.plan.selection import readable_table, select
from corpus_assets.training.read.chess_encodings import Encodings
from corpus_assets.training.read.scan import ScanOptions, TableScan
from corpus_assets.util.messages import listed, unknown

FORMATS = {
    "huggingface": HUGGINGFACE,
    "jsonl": JSONL,
    "npy": NPY,
    "megatron": MEGATRON,
    "pgn": PGN,
    "fen": FEN,
    "lightrnn": LIGHTRNN,
}


def export(
    config: Config,
    choice: ScanOptions,
    format_name: str,
    target: Path,
    overwrite: bool,
    tell: Callable[[int, int], None],
) -> Export:
    """Write a table or a mix to a folder in one format. Call `check_target` first.

    `tell` hears of some more rows done, and of how many there are.
    """
    if (chosen := FORMATS.get(format_name)) is None:
        raise ConfigError(unknown("format", format_name, FORMATS))
    names = select(config, choice.table, None, None, "stored", 0, None).tables
    tables = [readable_table(config, name) for name in names]
    for table in (table for table in tables if not _fits(chosen, table)):
        raise ConfigError(
            f"--format {format_name} is for SOURCE.{chosen.table}, not {table.id}."
            + " Another table needs all of its columns." * bool(chosen.like)
        )
    if chosen.table and choice.columns:
        raise ConfigError(f"--format {format_name} has fixed columns. Leave out --column.")
    if chosen.table and choice.encodings != Encodings():
        raise ConfigError(
            f"--format {format_name} has fixed columns. Leave out --board, --move and --legal-mask."
        )
    if choice.where and not chosen.takes_where:
        raise ConfigError(f"--format {format_name} needs all of a partition. Leave out --where.")
    reading, notes = replace(choice, columns=chosen.reads or choice.columns), list[str]()
    if choice.table not in config.settings.mixes:
        splits = _scans(config, tables[0].id, reading)
    elif chosen.mixes_by_itself:
        splits = _scans_by_table(config, tables, reading)
    elif chosen.takes_where:
        splits = _scans_of_mix(config, tables, reading, notes)
    else:
        raise ConfigError(f"--format {format_name} is for one table, and {choice.table} is a mix.")
    total = sum(map(len, splits.values()))
    with becoming(target, overwrite) as folder:
        places = folder, target.absolute()
        job = Export(config, tables, choice, splits, *places, lambda rows: tell(rows, total), notes)
        chosen.write(job)
    return job


def _fits(chosen: Format, table: Table) -> bool:
    if chosen.like and table.is_custom:
        needed = (c for c in chosen.like.columns if c.name in (chosen.reads or [c.name]))
        types = {column.name: column.type for column in table.stored_columns}
        return all(types.get(column.name) == column.type for column in needed)
    return chosen.table is None or (chosen.table == table.name and not table.is_custom)


def _scans(config: Config, name: str, choice: ScanOptions) -> dict[str, TableScan]:
    whole = TableScan(config, choice if choice.split else replace(choice, where=None))
    if choice.split:
        scans = {choice.split: whole}
    else:
        names = {part.split for manifest in whole.manifests for part in manifest.parts if part.rows}
        ordered = _train_first(names)
        keys = [manifest.address.partition.key for manifest in whole.manifests]
        chosen = replace(choice, partitions=keys if any(keys) else None, partial=True)
        if NO_SPLIT in names.difference(config.tables[name].splits):
            scans = {NO_SPLIT: TableScan(config, chosen)}
        else:
            scans = {split: TableScan(config, replace(chosen, split=split)) for split in ordered}
    return _filled(config, name, [name], scans)


def _scans_by_table(
    config: Config, tables: list[Table], choice: ScanOptions
) -> dict[str, TableScan]:
    if choice.split in (None, TRAIN):
        TableScan(config, replace(choice, split=TRAIN))  # which refuses a budget that is too large
    return {
        f"{split}_{table.source}": scan
        for table in tables
        for split, scan in _scans(config, table.id, replace(choice, table=table.id)).items()
    }


def _scans_of_mix(
    config: Config, tables: list[Table], choice: ScanOptions, notes: list[str]
) -> dict[str, TableScan]:
    found = [
        {p.split for m in published_of(config, table.id).values() for p in m.parts if p.rows}
        for table in tables
    ]
    splits = [choice.split] if choice.split else _train_first(set.intersection(*found) | {TRAIN})
    if not choice.split and (others := set.union(*found).difference(splits)):
        notes.append(
            f"only some of the mix's tables have {listed(sorted(others))}, which is left out."
        )
    scans = {split: TableScan(config, replace(choice, split=split)) for split in splits}
    return _filled(config, choice.table, [table.id for table in tables], scans)


def _train_first(splits: Iterable[str]) -> list[str]:
    return sorted(splits, key=lambda split: (split != TRAIN, split))


def _filled(
    config: Config, name: str, tables: list[str], scans: dict[str, TableScan]
) -> dict[str, TableScan]:
    """Return the scans that have rows, if all saw one version of the tables."""
    published = {m.address: m.digest for own in tables for m in published_of(config, own).values()}
    if any(published.get(m.address) != m.digest for s in scans.values() for m in s.manifests):
        raise DataError(f"{name} is being rebuilt. Export it once that has ended.")
    if not any(scans.values()):
        raise DataError(f"{name} has no such rows, so nothing was written.")
    return {split: scan for split, scan in scans.items() if scan}
