"""Take an export from its arguments to its finished folder."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.exports.folders import becoming
from corpus_assets.exports.huggingface import write_huggingface
from corpus_assets.exports.job import Export, label_of
from corpus_assets.exports.jsonl import write_jsonl
from corpus_assets.exports.log import note_export
from corpus_assets.exports.npy import write_npy
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.spec.columns import Column
from corpus_assets.spec.domain import Format
from corpus_assets.spec.partitions import NO_SPLIT, TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.partitions import published_of
from corpus_assets.training.plan.selection import readable_table, tables_named
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.training.read.scan import ScanOptions, TableScan
from corpus_assets.util.messages import listed, unknown

_FOR_ANY_TABLE = {
    "huggingface": Format(write_huggingface),
    "jsonl": Format(write_jsonl),
    "npy": Format(write_npy),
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
    formats = {**_FOR_ANY_TABLE, **domains().formats}
    if (chosen := formats.get(format_name)) is None:
        raise ConfigError(unknown("format", format_name, formats))
    names = tables_named(config, choice.table)
    tables = [readable_table(_served(config), name) for name in names]
    chosen = _fitting(format_name, chosen, tables)
    if chosen.table and choice.columns:
        raise ConfigError(f"--format {format_name} has fixed columns. Leave out --column.")
    if chosen.table and choice.encoding != Encoding():
        raise ConfigError(
            f"--format {format_name} has fixed columns. Leave out --board, --move and --legal-mask."
        )
    if choice.where and not chosen.takes_where:
        raise ConfigError(f"--format {format_name} needs all of a partition. Leave out --where.")
    reading = replace(choice, columns=_columns_read(config, chosen, tables) or choice.columns)
    notes = list[str]()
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
        for companions in (origin.companions for t in tables for origin in t.token_tables):
            for name, content in (companions(format_name) if companions else {}).items():
                (folder / name).write_bytes(content)
    note_export(config, target.absolute(), names)
    return job


def _served(config: Config) -> Served:
    return Served(config, Lake.of(config))


def _fitting(name: str, first: Format, tables: list[Table]) -> Format:
    """Choose the form of a format that takes all the tables, or say what one of them lacks."""
    forms, problems = [first, *filter(None, [first.otherwise])], []
    for form in forms:
        unfit = [(t.id, lacks) for t in tables if (lacks := _lacking(form, t)) is not None]
        if not unfit:
            return form
        problems.append(unfit[0])
    shapes = " or ".join(f"SOURCE.{form.table}" for form in forms)
    table, lacks = min(reversed(problems), key=lambda problem: len(problem[1]))
    raise ConfigError(
        f"--format {name} is for {shapes}, not {table}."
        + f" Another table needs its columns, and this one lacks {listed(lacks)}." * bool(lacks)
    )


def _lacking(form: Format, table: Table) -> list[str] | None:
    """List the columns that a table lacks for a format, or return None if the table fits."""
    if form.table is None or (form.table == table.name and not table.origin.is_custom):
        return None
    if form.like is None:
        return []
    needed = (c for c in form.like.columns if c.name in (form.reads or [c.name]))
    types = {column.name: column.type for column in table.stored_columns}
    return [c.name for c in needed if not _can_fill(types.get(c.name), c)] or None


def _can_fill(kind: pa.DataType | None, column: Column) -> bool:
    """Tell whether a type is a column's own, but for the size of ids and the keys of objects."""
    if kind is not None and column.name in (INPUT_IDS, "document_starts"):
        return bool(pa.types.is_list(kind) and pa.types.is_integer(kind.value_type))
    return kind is not None and (kind == column.type or _are_objects(kind, column.type))


def _are_objects(*kinds: pa.DataType) -> bool:
    return all(pa.types.is_list(kind) and pa.types.is_struct(kind.value_type) for kind in kinds)


def _columns_read(config: Config, form: Format, tables: list[Table]) -> list[str]:
    """List the columns that a format needs, and those that it may read and that are there."""
    served, reads = _served(config), list(form.reads or ())
    for name in form.may_read:
        having = [t for t in tables if any(column.name == name for column in t.stored_columns)]
        built = (m for t in having if t.is_stored for m in served.manifests(t.id).values())
        is_shared = len(having) == len(tables) or (having and name in domains().stand_ins)
        if is_shared and all(name in m.columns for m in built if m.counts.rows):
            reads.append(name)
    return reads


def _scans(config: Config, name: str, choice: ScanOptions) -> dict[str, TableScan]:
    whole = TableScan(config, choice if choice.split else replace(choice, where=None))
    if choice.split:
        scans = {choice.split: whole}
    else:
        names = _splits_in(whole.manifests)
        ordered = _train_first(names)
        keys = [manifest.address.partition.key for manifest in whole.manifests]
        chosen = replace(choice, partitions=keys if any(keys) else None, partial=True)
        if NO_SPLIT in names.difference(config.tables[name].partitioning.splits):
            scans = {NO_SPLIT: TableScan(config, chosen)}
        else:
            scans = {split: TableScan(config, replace(chosen, split=split)) for split in ordered}
    return _filled(config, name, [name], scans)


def _scans_by_table(
    config: Config, tables: list[Table], choice: ScanOptions
) -> dict[str, TableScan]:
    if choice.split in (None, TRAIN):
        # Opening a scan of the whole mix refuses a budget that is too large.
        TableScan(config, replace(choice, split=TRAIN))
    return {
        f"{split}_{label_of(table, tables)}": scan
        for table in tables
        for split, scan in _scans(config, table.id, replace(choice, table=table.id)).items()
    }


def _scans_of_mix(
    config: Config, tables: list[Table], choice: ScanOptions, notes: list[str]
) -> dict[str, TableScan]:
    served = _served(config)
    found = [_splits_in(published_of(served, table.id).values()) for table in tables]
    splits = [choice.split] if choice.split else _train_first(set.intersection(*found) | {TRAIN})
    if not choice.split and (others := set.union(*found).difference(splits)):
        notes.append(
            f"only some of the mix's tables have {listed(sorted(others))}, which is left out."
        )
    scans = {split: TableScan(config, replace(choice, split=split)) for split in splits}
    return _filled(config, choice.table, [table.id for table in tables], scans)


def _splits_in(manifests: Iterable[Manifest]) -> set[str]:
    return {part.split for manifest in manifests for part in manifest.parts if part.rows}


def _train_first(splits: Iterable[str]) -> list[str]:
    return sorted(splits, key=lambda split: (split != TRAIN, split))


def _filled(
    config: Config, name: str, tables: list[str], scans: dict[str, TableScan]
) -> dict[str, TableScan]:
    """Return the scans that have rows, if all saw one version of the tables."""
    published = {
        m.address: m.digest for own in tables for m in published_of(_served(config), own).values()
    }
    if any(published.get(m.address) != m.digest for s in scans.values() for m in s.manifests):
        raise DataError(f"{name} is being rebuilt. Export it once that has ended.")
    if not any(scans.values()):
        raise DataError(f"{name} has no such rows, so nothing was written.")
    return {split: scan for split, scan in scans.items() if scan}
