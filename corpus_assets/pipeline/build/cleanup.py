"""Delete what the user gives up, and what interrupted builds have left."""

from collections.abc import Sequence

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import publish, remove, settle
from corpus_assets.lake.staging import discard_idle, staged_sources, staging
from corpus_assets.pipeline.build.downloads import release_if_read
from corpus_assets.pipeline.plan.orphans import (
    partitioned_otherwise,
    published_in,
    superseded_by,
    unlisted_raw,
)
from corpus_assets.pipeline.plan.raw import lost_files, raw_manifest
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import SourceStatus
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import listed


def prune_before_building(inputs: Inputs, catalog: Catalog, listing: Listing) -> list[str]:
    """Drop the rows of files that `path` no longer finds, and return their names.

    An orphan whose files are all found under other keys stays until those are built.
    """
    lake = catalog.lake
    if listing.unlisted:
        raise DataError(f"{listed(listing.unlisted)} is not listed, so nothing is pruned.")
    found = {name for partition in listing.with_waiting.values() for name in partition.files}
    forgotten, given_up = [], set()
    for raw in unlisted_raw(lake, listing):
        if names := [file.name for file in raw.inputs if file.name not in found]:
            forgotten += names
            given_up.add(raw.address.partition)
    if given_up:
        remove(catalog, published_in(lake, listing.source, given_up))
    # A shard of many files goes stale without those, and is rebuilt.
    for partition in listing.partitions.values():
        address = Address(listing.source.name, RAW, partition.id)
        published = lake.manifest(address)
        if published and (lost := set(lost_files(inputs, listing, partition, published))):
            kept = [file for file in published.inputs if file.name not in lost]
            with lake.building(address), staging(lake, address) as staged:
                publish(catalog, raw_manifest(address.source, partition, kept), staged)
            forgotten += sorted(lost)
    return forgotten


def clean_up(inputs: Inputs, catalog: Catalog, statuses: Sequence[SourceStatus]) -> list[Address]:
    """Tidy the downloads, the staging folders and the catalog after a build.

    Return the orphans that were removed because their rows are there under other keys.
    """
    lake, superseded = catalog.lake, []
    for status in statuses:
        for partition in status.listing.partitions.values():
            release_if_read(inputs, lake, status.listing, partition)
        for table in status.source.tables.values() if status.orphans else ():
            if status.in_state(table.name, Freshness.FRESH):
                superseded += partitioned_otherwise(table, status.manifests)
        if status.orphans and status.source.has_files:
            superseded += superseded_by(
                inputs,
                lake,
                unlisted_raw(lake, status.listing),
                status.listing,
                status.built_inputs,
            )
    if superseded:
        remove(catalog, superseded)
    settle(catalog)
    sources = {status.source.name for status in statuses}
    undeclared = staged_sources(lake).difference(catalog.config.sources)
    unfinished = (
        address
        for status in statuses
        for address, condition in status.partitions.items()
        if condition.state != Freshness.FRESH
    )
    discard_idle(lake, sources | undeclared, unfinished)
    return superseded
