"""List every format, and take an export from its arguments to its finished folder."""

from collections.abc import Callable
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
from corpus_assets.training.plan.selection import readable_table
from corpus_assets.training.read.scan import ScanOptions, TableScan, table_named
from corpus_assets.util.messages import unknown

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
    """Write a table to a folder in one format. Call `check_target` first.

    `tell` hears of some more rows done, and of how many there are.
    """
    if (chosen := FORMATS.get(format_name)) is None:
        raise ConfigError(unknown("format", format_name, FORMATS))
    table = readable_table(config, table_named(config, choice.table).id)
    if not _fits(chosen, table):
        raise ConfigError(
            f"--format {format_name} is for SOURCE.{chosen.table}, not {table.id}."
            + " Another table needs all of its columns." * bool(chosen.like)
        )
    if chosen.table and choice.columns:
        raise ConfigError(f"--format {format_name} has fixed columns. Leave out --column.")
    if choice.where and not chosen.takes_where:
        raise ConfigError(f"--format {format_name} needs all of a partition. Leave out --where.")
    splits = _scans(config, table.id, replace(choice, columns=chosen.reads or choice.columns))
    total = sum(map(len, splits.values()))
    with becoming(target, overwrite) as folder:
        job = Export(config, table, choice, splits, folder, lambda rows: tell(rows, total))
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
        ordered = sorted(names, key=lambda split: (split != TRAIN, split))
        keys = [manifest.address.partition.key for manifest in whole.manifests]
        chosen = replace(choice, partitions=keys if any(keys) else None, partial=True)
        if NO_SPLIT in names.difference(config.tables[name].splits):
            scans = {NO_SPLIT: TableScan(config, chosen)}
        else:
            scans = {split: TableScan(config, replace(chosen, split=split)) for split in ordered}
    published = {m.address: m.digest for m in published_of(config, name).values()}
    if any(published.get(m.address) != m.digest for s in scans.values() for m in s.manifests):
        raise DataError(f"{name} is being rebuilt. Export it once that has ended.")
    if not any(scans.values()):
        raise DataError(f"{name} has no such rows, so nothing was written.")
    return {split: scan for split, scan in scans.items() if scan}
