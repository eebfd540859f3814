"""The state of every partition of a source, and the runs that would make them all fresh."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from corpus_assets.config import Config
from corpus_assets.config.spelling import unknown
from corpus_assets.errors import ConfigError
from corpus_assets.pipeline.orphans import orphans_of
from corpus_assets.pipeline.staleness import Condition, State, conditions
from corpus_assets.storage.inputs import Inputs
from corpus_assets.storage.lake import Lake
from corpus_assets.storage.listing import Listing, Partition
from corpus_assets.storage.manifest import Address, Manifest


@dataclass(frozen=True)
class Run:
    """The assets to materialize for one partition, upstream first."""

    listing: Listing
    partition: Partition
    assets: tuple[str, ...]
    forced: frozenset[str]


@dataclass(frozen=True)
class SourceStatus:
    listing: Listing
    conditions: Mapping[str, Mapping[str, Condition]]  # by partition key, then by asset
    manifests: Sequence[Manifest]
    gone_files: Sequence[str]  # built once, and no longer on disk

    @property
    def orphans(self) -> list[Address]:
        return orphans_of(self.listing, self.manifests)

    def keys(self, asset: str, state: State) -> list[str]:
        return [key for key, found in self.conditions.items() if found[asset].state == state]

    def runs(self, assets: Sequence[str], keys: Sequence[str], force: bool) -> Iterator[Run]:
        """`force` applies to the named assets, and not to their upstream."""
        source = self.listing.source
        needed = {name for asset in assets for name in source.with_upstream(asset)}
        forced = frozenset(assets if force else ())
        for key in keys:
            due = tuple(
                name
                for name, condition in self.conditions[key].items()
                if name in forced or (name in needed and condition.state != State.FRESH)
            )
            if due:
                yield Run(self.listing, self.listing.partitions[key], due, forced)


def source_status(inputs: Inputs, lake: Lake, listing: Listing) -> SourceStatus:
    source = listing.source
    found = {key: conditions(inputs, lake, source, p) for key, p in listing.partitions.items()}
    manifests = lake.manifests(source.name)
    known = (file.name for manifest in manifests for file in manifest.inputs)
    gone = [name for name in known if inputs.stat(name) is None]
    return SourceStatus(listing, found, manifests, gone)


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
