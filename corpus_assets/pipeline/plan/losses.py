"""Refuse a commit that would take away the rows of a deleted input file.

`raw` keeps a deleted file in its partition. That does not cover a file which is deleted while it
moves to another partition, between a rename or a change of `shards` and the end of the next build.
"""

from collections.abc import Collection, Iterable

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.raw import fingerprints_read, lost_among
from corpus_assets.spec.partitions import Address
from corpus_assets.util.messages import listed


def refuse_losing(
    inputs: Inputs, lake: Lake, listing: Listing, new: Manifest, replaced: Collection[Address]
) -> None:
    """Raise a DataError if only replaced or held partitions have the rows of a deleted file."""
    table_id = new.address.table_id
    addresses = {at for at in (new.address, *replaced) if at.table_id == table_id}
    leaving = [*lake.held(table_id), *filter(None, map(lake.manifest, addresses))]
    names = {name for manifest in leaving for name in lake.files_read(manifest)}
    if listing.is_pruned or not _deleted(inputs, listing, names):
        return
    gone = _gone_files(inputs, lake, leaving)
    others = (m for m in lake.manifests(new.source, new.table) if m not in leaving)
    staying = _gone_files(inputs, lake, [new, *others])
    kept = {mark for file in staying for mark in (file.name, file.checksum)}
    unkept = [file for file in gone if kept.isdisjoint((file.name, file.checksum))]
    if lost := lost_among(inputs, listing, unkept):
        raise DataError(
            f"{listed(sorted(set(lost)))} was deleted, so the new partitions would lose its rows. "
            "Put it back, or let `corpus build --prune` drop them."
        )


def deleted_held_files(inputs: Inputs, lake: Lake, listing: Listing) -> list[str]:
    """Name the files of a source's held partitions that are gone, and were not renamed."""
    held = lake.held(listing.source.first_table.id)
    return _deleted(inputs, listing, {name for own in held for name in lake.files_read(own)})


def _deleted(inputs: Inputs, listing: Listing, names: set[str]) -> list[str]:
    return sorted(name for name in names if inputs.is_gone(listing.renamed.get(name, name)))


def _gone_files(inputs: Inputs, lake: Lake, manifests: Iterable[Manifest]) -> list[Fingerprint]:
    affected = (m for m in manifests if any(map(inputs.is_gone, lake.files_read(m))))
    return [f for m in affected for f in fingerprints_read(lake, m) if inputs.is_gone(f.name)]
