"""Gather all that shapes a partition's rows: its code, settings, side files and upstream."""

from collections.abc import Sequence
from itertools import groupby

from corpus_assets.config import Source
from corpus_assets.inputs.engines.names import ENGINE_NAME, engine_name
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.manifest import UNSTORED, Manifest, Recipe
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
    settings = {**table.settings, **table.method.side_file_settings(checksums(inputs, table))}
    if not table.is_stored:
        settings[UNSTORED] = True
    if table.program:
        settings[ENGINE_NAME] = engine_name(inputs, table.program)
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
    """Tell whether a partition stays as it was made, since a file or its engine is not at hand.

    So an upgrade of a reader neither fails a build nor starts a download, and a machine without
    the engine takes the lake's word for which one it was.
    """
    if table.program and new.settings[ENGINE_NAME] is None:
        return old.model_copy(update={"settings": old.settings | {ENGINE_NAME: None}}) == new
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
