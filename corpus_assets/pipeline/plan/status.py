"""Gather the state of every partition of some sources."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from corpus_assets.config import Config, Source
from corpus_assets.config.sources import SourceSettings
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, other_counts
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.readability import Readability
from corpus_assets.pipeline.plan.staleness import Freshness, PartitionStatus, partition_statuses
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed


@dataclass(frozen=True)
class SourceStatus:
    """Hold what the lake has of one source, beside what corpus.toml asks for."""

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
        }
        return [manifest.address for manifest in self.manifests if manifest.address not in declared]

    @cached_property
    def listed_manifests(self) -> list[Manifest]:
        """List what is published, without the orphans."""
        return [manifest for manifest in self.manifests if manifest.address in self.partitions]

    @property
    def can_be_pruned(self) -> bool:
        """Tell whether every path gave files. If not, a disk may be unmounted."""
        is_short = self.listing.awaited and not self.source.settings.is_open_ended
        return not (self.listing.unmatched or self.listing.unlisted or is_short)

    @property
    def problems(self) -> list[str]:
        """Say which paths gave no files, unless that is because built files were deleted."""
        return self.unlisted + ([] if self.gone_files else self.unmatched)

    @property
    def unlisted(self) -> list[str]:
        """Say which globs their server has not been asked about, if any."""
        if not (globs := listed(self.listing.unlisted)):
            return []
        return [f"{self.source.name}: the files of {globs} are not known yet. A build asks."]

    @property
    def unmatched(self) -> list[str]:
        """Say which paths match no file, if any."""
        if not self.listing.unmatched:
            return []
        return [
            f"{self.source.name}: no file matches {listed(self.listing.unmatched)}. Paths start at "
            "corpus.toml's folder, and a folder gives its "
            f"{', '.join(self.source.kind.suffixes) or 'visible'} files."
        ]

    @property
    def built_inputs(self) -> list[Fingerprint]:
        """List the files of the partitions whose first table is fresh."""
        first = self.source.first_table.name if self.source.has_files else RAW
        built = self.in_state(first, Freshness.FRESH)
        raws = (m for m in self.manifests if m.address.partition.key in built)
        return [file for manifest in raws for file in manifest.inputs + manifest.copies]

    def in_state(self, asset: str, state: Freshness) -> dict[str, PartitionStatus]:
        """Give an asset's partitions in one state, by key."""
        found = self.partitions.items()
        return {a.partition.key: c for a, c in found if a.table == asset and c.state == state}


class LakeStatus(NamedTuple):
    """Hold the status of some sources, and of every partition that they read."""

    graph: Graph
    partitions: Mapping[Address, PartitionStatus]  # upstream first
    sources: list[SourceStatus]


def status_of(
    config: Config, inputs: Inputs, lake: Lake, names: Collection[str], within: Graph | None = None
) -> LakeStatus:
    """Compare the lake with corpus.toml for some sources, perhaps `within` an earlier listing."""
    graph, sources = Graph.of(config, inputs, lake, names), []
    graph = graph.within(within) if within else graph
    tables = (table for name in names for table in config.source(name).assets.values())
    found = partition_statuses(inputs, lake, graph, tables)
    for name in names:
        manifests = lake.manifests(name)
        own = {address: status for address, status in found.items() if address.source == name}
        known = dict.fromkeys(file.name for m in manifests if m.address in own for file in m.inputs)
        gone = list(filter(inputs.is_gone, known))
        sources.append(SourceStatus(graph, graph.listings[name], own, manifests, gone))
    return LakeStatus(graph, found, sources)


def status_in_version(served: Served, name: str) -> SourceStatus:
    """Describe a source as a version of the lake has it, without a look at its input files."""
    readability, found = Readability(served), {}
    graph = readability.graph(name)
    for table in served.config.source(name).assets.values():
        for address in (table.address(partition.id) for partition in graph.partitions(table)):
            manifest = served.manifests(table.id).get(address.partition)
            is_stale = table.name != RAW and readability.problem(address)
            state = Freshness.STALE if is_stale else Freshness.FRESH
            found[address] = PartitionStatus(state if manifest else Freshness.MISSING, manifest)
    return SourceStatus(graph, graph.listings[name], found, served.lake.manifests(name), [])


def undeclared_sources(lake: Lake, graph: Graph) -> list[SourceStatus]:
    """Find the sources that the lake holds and corpus.toml lacks. All they have is orphaned."""
    names = (name for name in lake.source_names() if name not in graph.config.sources)
    sources = (Source(graph.config, name, SourceSettings()) for name in names)
    return [
        SourceStatus(graph, Listing(s, (), {}, ()), {}, lake.manifests(s.name), []) for s in sources
    ]


def status_as_json(statuses: Iterable[SourceStatus]) -> dict[str, Any]:
    """Describe each asset of these sources, as `corpus status --json` prints it."""
    return {"tables": {t.id: _described(s, t) for s in statuses for t in s.source.assets.values()}}


def _described(status: SourceStatus, table: Table) -> dict[str, Any]:
    manifests = [m for m in status.listed_manifests if m.table == table.name]
    listing = status.graph.listing(table) if table.partitioned_by else None
    by_state = {state: status.in_state(table.name, state) for state in Freshness}
    return {
        **{state.value: list(found) for state, found in by_state.items()},
        "outdated": [key for key, own in by_state[Freshness.FRESH].items() if own.is_outdated],
        "waiting": [*listing.waiting, *listing.awaited] if listing else [],
        "orphaned": [at.partition.key for at in status.orphans if at.table == table.name],
        "deleted_inputs": list(status.gone_files) if table.name == RAW else [],
        "rows": sum(manifest.counts.rows for manifest in manifests),
        "bytes": sum(manifest.bytes for manifest in manifests),
        "rejects": sum(manifest.counts.rejects for manifest in manifests),
        "counters": dict(other_counts(manifests)),
        "errors": {key: own.failure for key, own in by_state[Freshness.FAILED].items()},
        "reasons": {key: list(own.reasons) for key, own in by_state[Freshness.STALE].items()},
        "warnings": {
            key: list(own.warnings)
            for found in by_state.values()
            for key, own in found.items()
            if own.warnings
        },
    }
