"""Complete a source's listing with what the lake has of files that are no longer found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from corpus_assets.config import Source
from corpus_assets.inputs.copies import with_copies
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.plan.raw import fingerprints_read
from corpus_assets.spec.tables import RAW


def full_listing(inputs: Inputs, lake: Lake, source: Source) -> Listing:
    """List a source's partitions, with those that are still selected but whose files were deleted.

    What is made from their rows then stays up to date.
    """
    if not source.has_files:
        return inputs.list(source)
    listing = inputs.list(source, built_names(lake, source))
    # A month that was built is not waiting, even if its server has since lost it.
    built = (
        {raw.address.partition.key for raw in unlisted_raw(lake, listing)}
        if listing.waiting
        else ()
    )
    waiting = {key: partition for key, partition in listing.waiting.items() if key not in built}
    partitions = {key: p for key, p in listing.with_waiting.items() if key not in waiting}
    listing = replace(listing, partitions=partitions, waiting=waiting)
    return _with_gone_files(inputs, lake, listing)


def _with_gone_files(inputs: Inputs, lake: Lake, listing: Listing) -> Listing:
    """Add what became of the built files that are gone: each was renamed, or else deleted."""
    source, named = listing.source, listing.names
    raws = _as_read(lake, source, published := lake.manifests(source.name, RAW))
    files = [file for raw in raws for file in raw.inputs]
    files += (f for held in lake.held(source.first_table.id) for f in fingerprints_read(lake, held))
    if not (gone := [file for file in files if inputs.is_gone(file.name)]):
        return listing
    copies = with_copies(inputs, [file for file in gone if file.name not in named], named)
    renamed = {file.name: name for file, name in copies.items()}
    lost = {file.name for file in gone}.difference(renamed)
    selected, kept = Served(source.config, lake).selected(source.name) if lost else {}, {}
    for key in (raw.address.partition for raw in _unlisted(raws, listing)):
        is_lost = key in selected and lost.union(selected[key].unselected) >= {*selected[key].files}
        if is_lost and tuple(key.dimensions) == listing.dimensions:
            kept[key.key] = Partition(key, selected[key].split, ())
    # A file that is being pruned is in no `raw`, and does not count.
    lost &= {file.name for raw in published for file in raw.inputs}
    deleted = {key: [name for name in own.files if name in lost] for key, own in selected.items()}
    return replace(
        listing,
        partitions=dict(sorted((listing.partitions | kept).items())),
        deleted={key: names for key, names in deleted.items() if names},
        renamed=renamed,
    )


def built_names(lake: Lake, source: Source) -> list[str]:
    """Name the input files that the lake has seen of a source."""
    return [file.name for raw in lake.manifests(source.name, RAW) for file in raw.inputs]


def unlisted_raw(lake: Lake, listing: Listing) -> list[Manifest]:
    """Read the manifests of `raw` whose partitions are not in the listing."""
    raws = _unlisted(lake.manifests(listing.source.name, RAW), listing)
    # Pruning takes files out of `raw`, and their rows then stand in nobody's way.
    return raws if listing.is_pruned else _as_read(lake, listing.source, raws)


def _unlisted(raws: Iterable[Manifest], listing: Listing) -> list[Manifest]:
    declared = {partition.id for partition in listing.partitions.values()}
    return [raw for raw in raws if raw.address.partition not in declared]


def _as_read(lake: Lake, source: Source, raws: Sequence[Manifest]) -> list[Manifest]:
    """Give each `raw` the files whose rows its partition has, which differ after a failed build."""
    built = lake.manifests(source.name, source.first_table.name) if raws else []
    firsts = {first.address.partition: first for first in built}

    def as_read(raw: Manifest) -> Manifest:
        first = firsts.get(raw.address.partition)
        if first is None or first.recipe.upstream.get(RAW) == raw.digest:
            return raw
        return raw.model_copy(update={"inputs": fingerprints_read(lake, first)})

    return [*map(as_read, raws)]
