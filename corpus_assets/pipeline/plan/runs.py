"""The runs that would make some partitions fresh."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from corpus_assets.config import Config, Source
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.listing import WHOLE, Listing, Partition
from corpus_assets.pipeline.plan.staleness import Freshness, PartitionStatus, upstream_of
from corpus_assets.pipeline.plan.status import SourceStatus
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import unknown


@dataclass(frozen=True)
class Run:
    """The assets to materialize for one partition, upstream first."""

    listing: Listing
    partition: Partition
    assets: tuple[str, ...]
    forced: frozenset[str]
    stage: int

    @property
    def reads_files(self) -> bool:
        return not {RAW, self.listing.source.first_table.name}.isdisjoint(self.assets)

    @property
    def addresses(self) -> list[Address]:
        return [Address(self.listing.source.name, name, self.partition.id) for name in self.assets]


def plan_runs(statuses: Iterable[SourceStatus], named: set[Address], force: bool) -> list[Run]:
    """`force` applies to the named assets, and not to their upstream.

    A partition has one run up to an unpartitioned table, and another for what needs that table.
    """
    listings, found = dict[str, Listing](), dict[Address, PartitionStatus]()
    for status in statuses:
        listings = {other.source.name: other for other in status.listing.others} | listings
        listings[status.listing.source.name] = status.listing
        found |= {**status.borrowed, **status.conditions}
    needed, unvisited = set(named), list(named)
    while unvisited:
        address = unvisited.pop()
        unvisited += (new := set(upstream_of(listings[address.source], address)) - needed)
        needed |= new
    stages = {name: stages_of(listing.source) for name, listing in listings.items()}
    due, forced = defaultdict(list), named if force else set()
    for address, condition in found.items():
        if address in forced or (address in needed and condition.state != Freshness.FRESH):
            due[
                stages[address.source][address.table], address.source, address.partition.key
            ].append(address)
    places = {name: place for place, name in enumerate(dict.fromkeys(a.source for a in found))}
    return [
        Run(
            listings[source],
            listings[source].partitions.get(key, WHOLE),
            tuple(address.table for address in due[stage, source, key]),
            frozenset(address.table for address in due[stage, source, key] if address in forced),
            stage,
        )
        for stage, source, key in sorted(due, key=lambda at: (at[0], places[at[1]], at[2]))
    ]


def stages_of(source: Source) -> dict[str, int]:
    """Assets of one stage can share a run."""
    stages = {RAW: 0}
    for name, table in source.tables.items():
        stages[name] = max(
            (
                stages[need] + (not table.is_partitioned or not source.is_partitioned(need))
                for need in table.needs
            ),
            default=1,  # after the first tables of other sources
        )
    return stages


def select_assets(config: Config, targets: Sequence[str]) -> dict[str, list[str]]:
    """SOURCE and SOURCE.TABLE to assets by source. No target means all."""
    selected: dict[str, list[str]] = {}
    for target in targets or config.sources:
        name, _, asset = target.replace("/", ".").partition(".")
        valid = config.source(name).asset_names
        if asset and asset not in valid:
            raise ConfigError(f"{name}: {unknown('table', asset, valid)}")
        selected.setdefault(name, []).extend([asset] if asset else valid)
    return selected


def select_keys(listings: Sequence[Listing], wanted: Sequence[str]) -> dict[str, list[str]]:
    """By source, the keys that are wanted whole or by their month or shard. None means all."""
    partitions = [p for listing in listings for p in listing.with_waiting.values()]
    valid = dict.fromkeys(name for p in partitions for name in (p.id.key, *p.id.parts))
    for key in wanted:
        if key not in valid:
            raise ConfigError(unknown("partition", key, valid))
    return {
        listing.source.name: [
            key
            for key, partition in listing.partitions.items()
            if not wanted or not {key, *partition.id.parts}.isdisjoint(wanted)
        ]
        for listing in listings
    }
