"""The state of every partition of a source, and the runs that would make them all fresh."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from corpus_assets.config import Config, Source
from corpus_assets.errors import ConfigError
from corpus_assets.pipeline.orphans import orphans_of
from corpus_assets.pipeline.staleness import Condition, State, conditions, upstream_of
from corpus_assets.spelling import unknown
from corpus_assets.storage.inputs import Inputs
from corpus_assets.storage.lake import Lake
from corpus_assets.storage.listing import WHOLE, Listing, Partition
from corpus_assets.storage.manifest import Address, Fingerprint, Manifest
from corpus_assets.tables import RAW


@dataclass(frozen=True)
class Run:
    """The assets to materialize for one partition, upstream first."""

    listing: Listing
    partition: Partition
    assets: tuple[str, ...]
    forced: frozenset[str]

    @property
    def addresses(self) -> list[Address]:
        return [Address(self.listing.source.name, name, self.partition.id) for name in self.assets]


@dataclass(frozen=True)
class SourceStatus:
    listing: Listing
    conditions: Mapping[Address, Condition]  # upstream first
    borrowed: Mapping[Address, Condition]  # of what it reads from other sources
    manifests: Sequence[Manifest]
    gone_files: Sequence[str]  # built once, and no longer on disk

    @property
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
            if condition.state == State.FRESH
            if (raw := self.conditions[address._replace(table=RAW)].manifest)
            for file in raw.inputs
        ]

    def in_state(self, asset: str, state: State) -> dict[str, Condition]:
        """By partition key."""
        found = self.conditions.items()
        return {a.partition.key: c for a, c in found if a.table == asset and c.state == state}

    def named(self, assets: Sequence[str], keys: Sequence[str]) -> set[Address]:
        wanted_keys = {*keys, WHOLE.id.key} if keys else set()
        return {a for a in self.conditions if a.table in assets and a.partition.key in wanted_keys}


def plan_runs(statuses: Iterable[SourceStatus], named: set[Address], force: bool) -> list[Run]:
    """`force` applies to the named assets, and not to their upstream.

    A partition has one run up to an unpartitioned table, and another for what needs that table.
    """
    listings, found = dict[str, Listing](), dict[Address, Condition]()
    for status in statuses:
        listings = {other.source.name: other for other in status.listing.others} | listings
        listings[status.listing.source.name] = status.listing
        found |= {**status.borrowed, **status.conditions}
    needed, unvisited = set(named), list(named)
    while unvisited:
        address = unvisited.pop()
        unvisited += (new := set(upstream_of(listings[address.source], address)) - needed)
        needed |= new
    stages = {name: _stages(listing.source) for name, listing in listings.items()}
    due, forced = defaultdict(list), named if force else set()
    for address, condition in found.items():
        if address in forced or (address in needed and condition.state != State.FRESH):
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
        )
        for stage, source, key in sorted(due, key=lambda at: (at[0], places[at[1]], at[2]))
    ]


def _stages(source: Source) -> dict[str, int]:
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


def source_status(inputs: Inputs, lake: Lake, listing: Listing) -> SourceStatus:
    source, found = listing.source, conditions(inputs, lake, listing)
    manifests = lake.manifests(source.name)
    known = (file.name for manifest in manifests for file in manifest.inputs)
    gone = [name for name in known if inputs.stat(name) is None]
    borrowed = {a: found.pop(a) for a in list(found) if a.source != source.name}
    return SourceStatus(listing, found, borrowed, manifests, gone)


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
    partitions = [p for listing in listings for p in listing.partitions.values()]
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
