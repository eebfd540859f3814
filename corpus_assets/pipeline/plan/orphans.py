"""Find the published partitions that new ones replace, as their rows would come twice."""

from collections.abc import Collection, Iterable, Sequence

from corpus_assets.config import Source
from corpus_assets.errors import DataError
from corpus_assets.inputs.copies import with_packed_copies
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition, names_of
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed


def refuse_doubling(unlisted: Sequence[Manifest], listing: Listing, partition: Partition) -> None:
    """Raise a DataError if an orphan has some of this partition's files, and unlisted ones too.

    Such an orphan is not superseded, so its rows would come twice.
    """
    listed_names = listing.names
    for old in unlisted:
        names = {listing.renamed.get(file.name, file.name) for file in old.inputs}
        if names.intersection(names_of(partition)) and (others := sorted(names - listed_names)):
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
    listed_names = listing.names.union(listing.renamed)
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
    """List the tables of all its file's shards, if the file or `shards` has changed since.

    The old cuts lie elsewhere, so the rows of an old shard would overlap with the new ones.
    """
    shards = [other.id for other in listing.sharing_files_with(partition)]
    built = filter(None, (lake.manifest(own.address._replace(partition=key)) for key in shards))
    if all((m.cut_into, m.recipe.upstream) == (own.cut_into, own.recipe.upstream) for m in built):
        return []
    return [at for at in published_in(lake, listing.source, shards) if at.table != RAW]


def regrouped(lake: Lake, listing: Listing, own: Manifest, replaces_orphans: bool) -> list[Address]:
    """List the tables of the groups that lose or gain a file, by `shards` or by a new name."""
    places = {name: p.id for p in listing.partitions.values() for name in p.files}
    built = {
        m.address.partition: lake.files_read(m)
        for m in lake.manifests(own.source, own.table)
        if m.address.partition.key in listing.partitions
    }
    moves = [
        (key, places[n]) for key, names in built.items() for n in names if places.get(n, key) != key
    ]
    losing, gaining = _losing_and_gaining(listing, built, own.month)
    changing = {key for move in moves for key in move}
    # A renamed file shows only as one name lost and another gained.
    if replaces_orphans or (losing and gaining and len(losing | gaining) > 1):
        changing |= losing | gaining
    if own.address.partition not in changing:
        changing = set()
    if lake.held(own.address.table_id):  # A file of a held partition may have moved on.
        changing |= gaining
    if not changing:
        return []
    return [at for at in published_in(lake, listing.source, changing) if at.table != RAW]


def _losing_and_gaining(
    listing: Listing, built: dict[PartitionId, list[str]], month: str | None
) -> tuple[set[PartitionId], set[PartitionId]]:
    """Find a month's groups that were built with a name that none has now, and the reverse."""
    groups = {p.id: p.files for p in listing.partitions.values() if p.id.month == month}
    known = {name for names in built.values() for name in names}
    staying = set[str]().union(*groups.values(), *listing.deleted.values())
    losing = {key for key in groups if not staying.issuperset(built.get(key, ()))}
    gaining = {key for key, names in groups.items() if not known.issuperset(names)}
    return losing, gaining
