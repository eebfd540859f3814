"""The state of every partition of a source."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from corpus_assets.config import Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import WHOLE, Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.orphans import full_listing, orphans_of
from corpus_assets.pipeline.plan.staleness import Freshness, PartitionStatus, partition_statuses
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW


@dataclass(frozen=True)
class SourceStatus:
    listing: Listing
    conditions: Mapping[Address, PartitionStatus]  # upstream first
    borrowed: Mapping[Address, PartitionStatus]  # of what it reads from other sources
    manifests: Sequence[Manifest]
    gone_files: Sequence[str]  # built once, and no longer on disk

    @cached_property
    def orphans(self) -> list[Address]:
        return orphans_of(self.listing, self.manifests)

    @property
    def built_inputs(self) -> list[Fingerprint]:
        """The files of the partitions whose first table is fresh."""
        tables = self.listing.source.tables
        return [
            file
            for address, condition in self.conditions.items()
            if address.table in tables and tables[address.table].upstream == RAW
            if condition.state == Freshness.FRESH
            if (raw := self.conditions[address._replace(table=RAW)].manifest)
            for file in raw.inputs
        ]

    def in_state(self, asset: str, state: Freshness) -> dict[str, PartitionStatus]:
        """By partition key."""
        found = self.conditions.items()
        return {a.partition.key: c for a, c in found if a.table == asset and c.state == state}

    def named(self, assets: Sequence[str], keys: Sequence[str]) -> set[Address]:
        wanted_keys = {*keys, WHOLE.id.key} if keys else set()
        return {a for a in self.conditions if a.table in assets and a.partition.key in wanted_keys}


def source_status(inputs: Inputs, lake: Lake, listing: Listing) -> SourceStatus:
    source, found = listing.source, partition_statuses(inputs, lake, listing)
    manifests = lake.manifests(source.name)
    known = (file.name for manifest in manifests for file in manifest.inputs)
    gone = [name for name in dict.fromkeys(known) if inputs.is_gone(name)]
    borrowed = {a: found.pop(a) for a in list(found) if a.source != source.name}
    return SourceStatus(listing, found, borrowed, manifests, gone)


def statuses_of(inputs: Inputs, lake: Lake, sources: Iterable[Source]) -> list[SourceStatus]:
    return [source_status(inputs, lake, full_listing(inputs, lake, source)) for source in sources]
