"""Decide from the manifests alone which partitions are fresh."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from itertools import groupby

from corpus_assets.config import Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Recipe
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.preparation import checksums
from corpus_assets.pipeline.plan.raw import cut_settings, raw_is_current
from corpus_assets.spec.methods import Dependency
from corpus_assets.spec.partitions import TRAIN, Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.hashing import digest_of


class Freshness(StrEnum):
    FRESH = "fresh"
    STALE = "stale"
    MISSING = "missing"
    FAILED = "failed"


@dataclass(frozen=True)
class PartitionStatus:
    state: Freshness
    manifest: Manifest | None  # what is published, whatever the state
    failure: str | None


def holdout_of(source: Source, partition: Partition) -> dict[str, float]:
    return source.settings.holdout if partition.split == TRAIN else {}


def recipe_for(
    inputs: Inputs, source: Source, table: Table, partition: Partition, upstream: Sequence[Manifest]
) -> Recipe:
    """Gather all that would shape a partition's rows if it were built now."""
    settings = {**table.settings, **table.method.side_file_settings(checksums(inputs, table))}
    if table.reads_files:
        # A list, because the order of the splits decides which ids they get.
        holdout = [[name, share] for name, share in holdout_of(source, partition).items()]
        settings |= {"kind": source.kind.name, "split": partition.split, "holdout": holdout}
        settings |= cut_settings(partition)
    digests = {}
    for name, alike in groupby(table.dependencies, lambda dependency: dependency.table):
        by_id = {dependency.id: dependency for dependency in alike}
        read = [manifest for manifest in upstream if manifest.address.table_id in by_id]
        digests[name] = _digest(by_id.popitem()[1], partition, read)
    return Recipe(code_version=table.version, settings=settings, upstream=digests)


def _digest(dependency: Dependency, partition: Partition, read: Sequence[Manifest]) -> str:
    if dependency.ignores_order:
        return digest_of(sorted(manifest.digest for manifest in read))
    if dependency.partitions != "same":
        return digest_of([(manifest.address, manifest.digest) for manifest in read])
    (manifest,) = read
    if dependency.columns:
        return "".join(manifest.column_digests.get(name, "") for name in dependency.columns)
    own = manifest.slices.get(partition.id.key) if dependency.lists_removals else None
    return (own or manifest).digest


def partition_statuses(
    inputs: Inputs, lake: Lake, graph: Graph, tables: Iterable[Table]
) -> dict[Address, PartitionStatus]:
    """Judge the partitions of these tables and of their upstream, upstream first.

    What follows an unfresh partition is stale, until a build shows otherwise.
    """
    found = dict[Address, PartitionStatus]()
    inputs = replace(inputs, remembered={})  # or every partition would hash the same tokenizer

    def is_current(table: Table, partition: Partition, manifest: Manifest) -> bool:
        if table.name == RAW:
            return raw_is_current(inputs, graph.listing(table), partition, manifest)
        upstream = [found[other] for other in graph.upstream_of(manifest.address)]
        fresh = [c.manifest for c in upstream if c.manifest and c.state == Freshness.FRESH]
        return len(fresh) == len(upstream) and manifest.recipe == recipe_for(
            inputs, graph.config.source(table.source), table, partition, fresh
        )

    manifests = {m.address: m for source in graph.listings for m in lake.manifests(source)}
    failures, stored = cache(lake.failures), cache(lake.stored_names)
    for table in graph.config.with_upstream(tables):
        for partition in graph.partitions(table):
            address = table.address(partition.id)
            manifest, failure = manifests.get(address), failures(table.source)(address)
            if failure is not None:
                state = Freshness.FAILED
            elif not manifest or not all(
                map(stored(table.source).issuperset, lake.file_names(manifest))
            ):
                state = Freshness.MISSING
            else:
                is_fresh = is_current(table, partition, manifest)
                state = Freshness.FRESH if is_fresh else Freshness.STALE
            found[address] = PartitionStatus(state, manifest, failure)
    return found
