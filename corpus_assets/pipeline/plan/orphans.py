"""Find orphans: the partitions that the lake holds and corpus.toml no longer lists."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from corpus_assets.config import Source
from corpus_assets.errors import DataError
from corpus_assets.inputs.copies import with_packed_copies
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.raw import lost_among
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed


def full_listing(inputs: Inputs, lake: Lake, source: Source) -> Listing:
    """List a source's partitions, with the orphans whose files were deleted.

    What is made from their rows then stays up to date.
    """
    listing = inputs.list(source)
    if not source.has_files:
        return listing
    # A month that was built is not waiting, even if its server has since lost it.
    built = (
        {raw.address.partition.key for raw in unlisted_raw(lake, listing)}
        if listing.waiting
        else ()
    )
    waiting = {key: partition for key, partition in listing.waiting.items() if key not in built}
    partitions = {key: p for key, p in listing.with_waiting.items() if key not in waiting}
    listing = replace(listing, partitions=partitions, waiting=waiting)
    unlisted = unlisted_raw(lake, listing)
    lost = set(lost_among(inputs, listing, [file for raw in unlisted for file in raw.inputs]))
    kept = {}
    for raw in unlisted:
        key, first = raw.address.partition, raw.address._replace(table=source.first_table.name)
        is_lost = all(file.name in lost for file in raw.inputs)
        if (
            is_lost
            and tuple(key.dimensions) == listing.dimensions
            and (table := lake.manifest(first))
        ):
            kept[key.key] = Partition(key, str(table.recipe.settings["split"]), ())
    return replace(listing, partitions=dict(sorted((listing.partitions | kept).items())))


def unlisted_raw(lake: Lake, listing: Listing) -> list[Manifest]:
    """Read the manifests of `raw` whose partitions are not in the listing."""
    declared = {partition.id for partition in listing.partitions.values()}
    manifests = lake.manifests(listing.source.name, RAW)
    return [manifest for manifest in manifests if manifest.address.partition not in declared]


def refuse_doubling(unlisted: Sequence[Manifest], listing: Listing, partition: Partition) -> None:
    """Raise a DataError if an orphan has some of this partition's files, and unlisted ones too.

    Such an orphan is not superseded, so its rows would come twice.
    """
    listed_names = {name for other in listing.partitions.values() for name in other.files}
    for old in unlisted:
        names = {file.name for file in old.inputs}
        if names.intersection(partition.files) and (others := sorted(names - listed_names)):
            raise DataError(
                f"its rows are in the old partition {old.address.partition.key} too, beside those "
                f"of {listed(others)}, which `path` no longer finds. Bring those files back, or "
                "let `corpus build --prune` drop their rows."
            )


def superseded_by(
    inputs: Inputs,
    lake: Lake,
    unlisted: Sequence[Manifest],
    listing: Listing,
    built: Sequence[Fingerprint],
) -> list[Address]:
    """List the orphans whose rows would come twice now that these files are built.

    That happens when a file is renamed or packed, or `shards` changes. An orphan with any file that
    no listed partition has is not among them: it may be the last copy of those rows.
    """
    names = {file.name for file in built}
    gone = [file for old in unlisted for file in old.inputs if inputs.is_gone(file.name)]
    checksums = {file.checksum for file in [*built, *with_packed_copies(inputs, gone, names)]}
    listed_names = {name for partition in listing.partitions.values() for name in partition.files}
    superseded: set[PartitionId] = set()
    for old in unlisted:
        overlaps = any(file.name in names or file.checksum in checksums for file in old.inputs)
        if overlaps and all(f.name in listed_names or f.checksum in checksums for f in old.inputs):
            superseded.add(old.address.partition)
    if not superseded:
        return []
    return published_in(lake, listing.source, superseded)


def published_in(lake: Lake, source: Source, partitions: Collection[PartitionId]) -> list[Address]:
    """List what is published in some of a source's partitions, in its branches too."""
    names = {t.source for t in source.config.assets.values() if t.partitioned_by == source.name}
    return [
        manifest.address
        for name in sorted(names)
        for manifest in lake.manifests(name)
        if manifest.partition_source == source.name and manifest.address.partition in partitions
    ]


def partitioned_otherwise(table: Table, manifests: Iterable[Manifest]) -> list[Address]:
    """List a table's partitions from before it was partitioned as now. Rows would come twice."""
    own = (manifest for manifest in manifests if manifest.table == table.name)
    return [m.address for m in own if m.partition_source != table.partitioned_by]


def cut_otherwise(
    lake: Lake, listing: Listing, partition: Partition, own: Manifest
) -> list[Address]:
    """List the tables of its file's other shards, if the file or `shards` has changed since.

    Their cuts lie elsewhere, so their rows would overlap with its own.
    """
    found = list[PartitionId]()
    for other in listing.sharing_files_with(partition):
        first = other != partition and lake.manifest(own.address._replace(partition=other.id))
        if first and (first.cut_into, first.recipe.upstream) != (own.cut_into, own.recipe.upstream):
            found.append(other.id)
    return (
        [at for at in published_in(lake, listing.source, found) if at.table != RAW] if found else []
    )
