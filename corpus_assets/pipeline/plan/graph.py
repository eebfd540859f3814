"""Extend the graph of tables to their partitions, as the sources' files make them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE, Listing, Partition
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.plan.full_listing import full_listing
from corpus_assets.spec.partitions import TRAIN, Address
from corpus_assets.spec.tables import Table


@dataclass(frozen=True)
class Graph:
    """A graph knows the partitions of some sources' assets, and of all that those read."""

    config: Config
    listings: dict[str, Listing]  # by source

    @classmethod
    def of(cls, config: Config, inputs: Inputs, lake: Lake | None, names: Iterable[str]) -> "Graph":
        """List these sources. Without a lake, partitions whose files were deleted are left out."""
        every = config.sources_read_by(names)
        listings = (full_listing(inputs, lake, s) if lake else inputs.list(s) for s in every)
        return cls(config, {listing.source.name: listing for listing in listings})

    def within(self, earlier: "Graph") -> "Graph":
        """Leave out the partitions and files that have come since an earlier graph was listed."""
        listings = {}
        for name, now in self.listings.items():
            before = earlier.listings[name].partitions
            listings[name] = replace(
                now, partitions={k: before[k] for k in now.partitions if k in before}
            )
        return Graph(self.config, listings)

    def listing(self, table: Table) -> Listing:
        """Return the listing of the source whose partitions a table has, or else of its own."""
        return self.listings[table.partitioned_by or table.source]

    def partitions(self, table: Table) -> Iterable[Partition]:
        """Return a table's partitions, which for an unpartitioned one is just `WHOLE`."""
        return self.listing(table).partitions.values() if table.partitioned_by else [WHOLE]

    def upstream_of(self, address: Address) -> list[Address]:
        """List what a partition is made from, in the order of its table's dependencies."""
        found = []
        for dependency in self.config.assets[address.table_id].dependencies:
            other = self.config.assets[dependency.id]
            if dependency.partitions == "same" and other.partitioned_by:
                found.append(other.address(address.partition))
            else:
                # Only a source's own files keep each partition to one split.
                is_train_only = (
                    dependency.partitions == "train" and other.partitioned_by == other.source
                )
                found += (
                    other.address(partition.id)
                    for partition in self.partitions(other)
                    if partition.split == TRAIN or not is_train_only
                )
        return list(dict.fromkeys(found))

    def with_upstream(self, addresses: Iterable[Address]) -> set[Address]:
        """Return these partitions, and all that they are made from in any number of steps."""
        unvisited = list(found := set(addresses))
        while unvisited:
            unvisited += (new := set(self.upstream_of(unvisited.pop())) - found)
            found |= new
        return found
