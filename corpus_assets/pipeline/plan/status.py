"""Gather the state of every partition of some sources."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from corpus_assets.config import Config, Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import WHOLE, Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.staleness import Freshness, PartitionStatus, partition_statuses
from corpus_assets.spec.partitions import Address


@dataclass(frozen=True)
class SourceStatus:
    """This holds what the lake has of one source, beside what corpus.toml asks for."""

    graph: Graph
    listing: Listing
    partitions: Mapping[Address, PartitionStatus]  # upstream first
    manifests: Sequence[Manifest]
    gone_files: Sequence[str]  # built once, and no longer on disk

    @property
    def source(self) -> Source:
        return self.listing.source

    @cached_property
    def orphans(self) -> list[Address]:
        """List what is published, and whose partition or table is no longer declared."""
        declared = {
            table.address(partition.id)
            for table in self.source.assets.values()
            for partition in self.graph.partitions(table)
            if partition.files or partition == WHOLE
        }
        return [manifest.address for manifest in self.manifests if manifest.address not in declared]

    @property
    def built_inputs(self) -> list[Fingerprint]:
        """List the files of the partitions whose first table is fresh."""
        built = self.in_state(self.source.first_table.name, Freshness.FRESH)
        raws = (m for m in self.manifests if m.address.partition.key in built)
        return [file for manifest in raws for file in manifest.inputs]

    def in_state(self, asset: str, state: Freshness) -> dict[str, PartitionStatus]:
        """Give an asset's partitions in one state, by key."""
        found = self.partitions.items()
        return {a.partition.key: c for a, c in found if a.table == asset and c.state == state}


class LakeStatus(NamedTuple):
    """This holds the status of some sources, and of every partition that they read."""

    graph: Graph
    partitions: Mapping[Address, PartitionStatus]  # upstream first
    sources: list[SourceStatus]


def status_of(config: Config, inputs: Inputs, lake: Lake, names: Collection[str]) -> LakeStatus:
    """Compare the lake with corpus.toml for the sources of these names."""
    graph, sources = Graph.of(config, inputs, lake, names), []
    tables = (table for name in names for table in config.source(name).assets.values())
    found = partition_statuses(inputs, lake, graph, tables)
    for name in names:
        manifests = lake.manifests(name)
        known = dict.fromkeys(file.name for manifest in manifests for file in manifest.inputs)
        own = {address: status for address, status in found.items() if address.source == name}
        gone = list(filter(inputs.is_gone, known))
        sources.append(SourceStatus(graph, graph.listings[name], own, manifests, gone))
    return LakeStatus(graph, found, sources)
