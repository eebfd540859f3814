"""Work out what `raw` records: the fingerprints of a partition's input files."""

from collections.abc import Sequence

from pydantic import JsonValue

from corpus_assets.inputs.copies import with_copies
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.inputs.selection import Selector
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Counts, Manifest, Recipe
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, RAW_FILES
from corpus_assets.util.hashing import digest_of


def cut_settings(partition: Partition) -> dict[str, JsonValue]:
    """Return the recipe's setting for how many shards a partition's file is cut into, if any."""
    return {"cut_into": partition.cut.shards} if partition.cut else {}


def raw_manifest(
    source: str,
    partition: Partition,
    files: Sequence[Fingerprint],
    copies: Sequence[Fingerprint] = (),
) -> Manifest:
    """Make the manifest of `raw` for a partition with these files."""
    return Manifest(
        source=source,
        table=RAW,
        month=partition.id.month,
        shard=partition.id.shard,
        recipe=Recipe(code_version=RAW_FILES.version, settings=cut_settings(partition)),
        digest=digest_of([(file.name, file.checksum) for file in files]),
        inputs=list(files),
        copies=list(copies),
        counts=Counts(records=len(files), rows=len(files)),
    )


def known_files(
    inputs: Inputs, lake: Lake, listing: Listing, partition: Partition, force: bool
) -> dict[str, Fingerprint]:
    """Find the fingerprints that need not be taken again. The shards of a cut file share one."""
    others = [partition] if force else [*listing.sharing_files_with(partition), partition]
    manifests = (lake.manifest(Address(listing.source.name, RAW, other.id)) for other in others)
    return {
        file.name: file
        for manifest in manifests
        for file in (manifest.inputs if manifest else [])
        if (manifest and manifest.cut_into == cut_settings(partition).get("cut_into"))
        or inputs.is_gone(file.name)
        if not inputs.has_changed(file) and (not force or inputs.is_gone(file.name))
    }


def file_names(
    inputs: Inputs, listing: Listing, partition: Partition, published: Manifest | None
) -> list[str]:
    """Name the listed files, and those deleted since they were built, whose rows have to stay."""
    lost = lost_files(inputs, listing, partition, published) if published else []
    names = [*partition.files, *lost]
    if lost and published and set(names) == {known.name for known in published.inputs}:
        return [known.name for known in published.inputs]
    return names


def lost_files(
    inputs: Inputs, listing: Listing, partition: Partition, published: Manifest
) -> list[str]:
    """Name the files that a glob's shard no longer finds, and that were not renamed or packed."""
    if not partition.files and len(published.inputs) < 2:
        return [file.name for file in published.inputs]
    listed, place = set(partition.files), (partition.split, partition.id.month)
    others = [file for file in published.inputs if file.name not in listed]
    selector = Selector(listing.source) if others else None
    return lost_among(
        inputs, listing, [f for f in others if selector and selector.find(*place, f.name)]
    )


def fingerprints_read(lake: Lake, first: Manifest) -> list[Fingerprint]:
    """Give the last known fingerprints of a partition's files, which `raw` may have let go."""
    address = first.address._replace(table=RAW)
    raws = filter(None, [lake.manifest(address), *lake.replaced(address).values()])
    known = {f.name: f for raw in sorted(raws, key=lambda raw: raw.built_at) for f in raw.inputs}
    return [known[name] for name in lake.files_read(first) if name in known]


def lost_among(inputs: Inputs, listing: Listing, files: Sequence[Fingerprint]) -> list[str]:
    """Name those of the files that are gone, and whose content no listed file has."""
    gone = [file for file in files if inputs.is_gone(file.name)]
    if not gone:
        return []
    copied = with_copies(inputs, gone, listing.names)
    return [file.name for file in gone if file not in copied]
