"""Which partitions are fresh, decided from the manifests alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from pydantic import JsonValue

from corpus_assets.config import Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE, Listing, Partition
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Recipe
from corpus_assets.pipeline.plan.preparation import checksums
from corpus_assets.pipeline.plan.raw import cut_settings, raw_is_current
from corpus_assets.spec.methods import FromAll, FromFiles, Grouped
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


def upstream_of(listing: Listing, address: Address) -> list[Address]:
    """The partitions that one is made from: its upstream's first, then its lookup and marks."""
    if address.table == RAW:
        return []
    source = listing.source
    table = source.tables[address.table]
    if isinstance(table.origin, FromAll | Grouped):
        return [
            Address(read.source.name, table.upstream, partition.id)
            for read in (listing.others if table.other_sources else [listing])
            for partition in read.partitions.values()
            if partition.split == TRAIN or not table.origin.is_train_only
        ]
    return [
        Address(source.name, name, address.partition if source.is_partitioned(name) else WHOLE.id)
        for name in table.needs
    ]


def recipe_for(
    inputs: Inputs, source: Source, table: Table, partition: Partition, upstream: Sequence[Manifest]
) -> Recipe:
    settings: dict[str, JsonValue] = dict(table.settings)
    if isinstance(table.origin, FromFiles):
        # A list, because the order of the splits decides which ids they get.
        holdout: JsonValue = [
            [name, share] for name, share in holdout_of(source, partition).items()
        ]
        settings |= {"kind": source.kind.name, "split": partition.split, "holdout": holdout}
        settings |= cut_settings(partition)
    if isinstance(table.origin, FromAll):
        settings["files"] = {name: inputs.checksum(name) for name in table.origin.files}
    if table.setup:
        settings["supplied"] = [*checksums(inputs, table)]
    digests = _upstream_digests(table, partition, upstream)
    return Recipe(code_version=table.version, settings=settings, upstream=digests)


def _upstream_digests(
    table: Table, partition: Partition, upstream: Sequence[Manifest]
) -> dict[str, str]:
    if isinstance(table.origin, Grouped) or table.other_sources:  # whose rows name partitions
        return {table.upstream: digest_of([(m.address, m.digest) for m in upstream])}
    if not table.is_partitioned:
        return {table.upstream: digest_of(sorted(manifest.digest for manifest in upstream))}
    digests = {manifest.table: manifest.digest for manifest in upstream}
    for manifest in upstream:
        if own := manifest.slices.get(partition.id.key):
            digests[manifest.table] = own.digest
        elif table.lookup and manifest.table == table.lookup.table:
            columns = (manifest.column_digests.get(name, "") for name in table.lookup.columns)
            digests[manifest.table] = "".join(columns)
    return digests


def partition_statuses(
    inputs: Inputs, lake: Lake, listing: Listing
) -> dict[Address, PartitionStatus]:
    """Upstream first, also of other sources.

    What follows an unfresh one is stale, until a build shows otherwise.
    """
    source, found = listing.source, dict[Address, PartitionStatus]()
    inputs = replace(inputs, remembered={})  # or every partition would hash the same tokenizer
    for other in listing.others:
        found |= partition_statuses(inputs, lake, other)

    def is_current(address: Address, partition: Partition, manifest: Manifest) -> bool:
        if address.table == RAW:
            return raw_is_current(inputs, listing, partition, manifest)
        upstream = [found[other] for other in upstream_of(listing, address)]
        fresh = [c.manifest for c in upstream if c.manifest and c.state == Freshness.FRESH]
        return len(fresh) == len(upstream) and manifest.recipe == recipe_for(
            inputs, source, source.tables[address.table], partition, fresh
        )

    manifests = {manifest.address: manifest for manifest in lake.manifests(source.name)}
    failure_of, stored = lake.failures(source.name), lake.stored_names(source.name)
    for name in source.asset_names:
        for partition in listing.partitions_of(name):
            address = Address(source.name, name, partition.id)
            manifest, failure = manifests.get(address), failure_of(address)
            if failure is not None:
                state = Freshness.FAILED
            elif manifest is None or not all(map(stored.issuperset, lake.file_names(manifest))):
                state = Freshness.MISSING
            else:
                state = (
                    Freshness.FRESH if is_current(address, partition, manifest) else Freshness.STALE
                )
            found[address] = PartitionStatus(state, manifest, failure)
    return found
