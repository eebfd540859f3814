"""Delete what other partitions have replaced, and what interrupted builds have left."""

from collections.abc import Sequence

from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import remove, settle, settle_holds
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.staging import discard_idle, staged_sources
from corpus_assets.pipeline.build.downloads import release_if_read
from corpus_assets.pipeline.plan.full_listing import unlisted_raw
from corpus_assets.pipeline.plan.losses import deleted_held_files
from corpus_assets.pipeline.plan.orphans import partitioned_otherwise, superseded_by
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import SourceStatus
from corpus_assets.spec.partitions import Address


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
        if lake.holds() and _has_all_held_rows(inputs, lake, status):
            settle_holds(catalog, status.listing)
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


def _has_all_held_rows(inputs: Inputs, lake: Lake, status: SourceStatus) -> bool:
    """Tell whether a source has read all its files, and none of the held ones was deleted."""
    if not (status.source.has_files and status.can_be_pruned):
        return False
    first, listing = status.source.first_table, status.listing
    is_built = len(status.in_state(first.name, Freshness.FRESH)) == len(listing.partitions)
    return is_built and not deleted_held_files(inputs, lake, listing)
