"""Gather all that shapes a partition's rows: its code, settings, side files and upstream."""

from collections.abc import Sequence
from itertools import groupby

from corpus_assets.config import Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.inputs.programs import program_version
from corpus_assets.lake.manifest import SIDE_FILES, UNSTORED, Manifest, Recipe
from corpus_assets.pipeline.plan.preparation import checksums
from corpus_assets.pipeline.plan.raw import cut_settings
from corpus_assets.spec.methods import Dependency
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.util.hashing import digest_of


def holdout_of(source: Source, partition: Partition) -> dict[str, float | str]:
    """Give the holdout splits that take rows from a partition of files."""
    return source.settings.holdout if partition.split == TRAIN else {}


def recipe_for(
    inputs: Inputs, source: Source, table: Table, partition: Partition, upstream: Sequence[Manifest]
) -> Recipe:
    """Return the recipe that a partition would have if it were built from these manifests."""
    settings = dict(table.settings)
    if table.side_files:
        settings[SIDE_FILES] = checksums(inputs, table)
    if not table.is_stored:
        settings[UNSTORED] = True
    if program := table.method.program:
        settings[program.setting] = program_version(inputs, program)
    if table.reads_files:
        # A list, because the order of the splits decides which ids they get.
        holdout = [[name, claim] for name, claim in holdout_of(source, partition).items()]
        settings |= {"kind": source.kind.name, "split": partition.split, "holdout": holdout}
        settings |= cut_settings(partition)
        if holdout and source.settings.holdout_by:
            settings["holdout_by"] = source.settings.holdout_by
    digests = {}
    for name, alike in groupby(table.dependencies, lambda other: other.alias or other.table):
        by_id = {dependency.id: dependency for dependency in alike}
        read = [manifest for manifest in upstream if manifest.address.table_id in by_id]
        digests[name] = _digest(by_id.popitem()[1], partition, read)
    return Recipe(code_version=table.version, settings=settings, upstream=digests)


def differs_only_in_reader(table: Table, old: Recipe, new: Recipe) -> bool:
    """Tell whether an earlier release of the table's reader made a partition, all else equal."""
    is_older = table.reads_files and old.code_version < new.code_version
    return is_older and (old.settings, old.upstream) == (new.settings, new.upstream)


def is_outdated(
    inputs: Inputs, table: Table, old: Recipe, new: Recipe, upstream: Sequence[Manifest]
) -> bool:
    """Tell whether a partition stays as it was made, since a file or its program is not at hand.

    So an upgrade of a reader neither fails a build nor starts a download, and a machine without
    the program takes the lake's word for its version.
    """
    if (program := table.method.program) and new.settings[program.setting] is None:
        # Side files can be fetched, so only a table without them has to stay at an earlier version.
        is_kept = old.code_version == new.code_version or not table.side_files
        absent = old.model_copy(update={"settings": old.settings | {program.setting: None}})
        return is_kept and new.is_met_by(absent)
    names = (file.name for raw in upstream for file in raw.inputs)
    return differs_only_in_reader(table, old, new) and not all(map(inputs.is_at_hand, names))


def _digest(dependency: Dependency, partition: Partition, read: Sequence[Manifest]) -> str:
    if dependency.reads_rejects:
        return digest_of([part.checksum for manifest in read for part in manifest.reject_parts])
    if dependency.ignores_order:
        return digest_of(sorted(manifest.digest for manifest in read))
    if dependency.partitions != "same" or not read:
        return digest_of([(manifest.address, manifest.digest) for manifest in read])
    (manifest,) = read
    if dependency.columns:
        return "".join(manifest.column_digests.get(name, "") for name in dependency.columns)
    own = manifest.slices.get(partition.id.key) if dependency.lists_removals else None
    return (own or manifest).digest
