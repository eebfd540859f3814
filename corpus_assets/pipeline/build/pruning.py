"""Give up the rows of deleted input files, in a way that deletes nothing before a build succeeds.

`raw` forgets the files first. The build then replaces the partitions that have other files too, and
a partition that is left without any is an orphan.
"""

from collections.abc import Sequence
from typing import NamedTuple

from corpus_assets.inputs.listing import Partition
from corpus_assets.inputs.selection import Selector
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import publish
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.lake.staging import staging
from corpus_assets.pipeline.plan.raw import raw_manifest
from corpus_assets.pipeline.plan.status import SourceStatus
from corpus_assets.spec.partitions import PartitionId
from corpus_assets.spec.tables import RAW


class Forgotten(NamedTuple):
    """Hold a manifest of `raw` as it was, and as it is without some of its files."""

    before: Manifest
    after: Manifest

    @property
    def names(self) -> list[str]:
        kept = set(self.after.inputs)
        return [file.name for file in self.before.inputs if file not in kept]


def files_to_forget(catalog: Catalog, status: SourceStatus) -> list[Forgotten]:
    """Find in `raw` the files that `path` no longer finds, or no longer selects.

    A deleted file counts only if its folder or glob still gives other files.
    """
    if not (status.source.has_files and status.can_be_pruned):
        return []
    selector, partitions = Selector(status.source), status.listing.with_waiting.values()
    listed = {
        name: selector.find(p.split, p.id.month, name) for p in partitions for name in p.files
    }
    giving = {found.pattern for found in listed.values() if found and not found.is_named}
    source, lake, forgotten = status.source.name, catalog.lake, []
    splits = {
        key: read.split for key, read in Served(catalog.config, lake).selected(source).items()
    }
    splits |= {partition.id: partition.split for partition in partitions}

    def stays(key: PartitionId, name: str) -> bool:
        found = selector.find(splits[key], key.month, name)
        return name in listed or (found is not None and found.pattern not in giving)

    for raw in (raw for raw in lake.manifests(source, RAW) if raw.address.partition in splits):
        key = raw.address.partition
        if (kept := [file for file in raw.inputs if stays(key, file.name)]) != raw.inputs:
            after = raw_manifest(source, Partition(key, splits[key], ()), kept)
            forgotten.append(Forgotten(raw, after))
    return forgotten


def forget_files(catalog: Catalog, forgotten: Sequence[Forgotten]) -> None:
    """Publish `raw` without the files."""
    for _, after in forgotten:
        _publish(catalog, after)


def remember_files(catalog: Catalog, forgotten: Sequence[Forgotten]) -> None:
    """Undo the forgetting after a build has failed, wherever the files' rows are still there."""
    for before, after in forgotten:
        table = catalog.config.source(before.source).first_table
        first = catalog.lake.manifest(table.address(before.address.partition))
        is_rebuilt = first is None or first.recipe.upstream[RAW] == after.digest
        raw = catalog.lake.manifest(before.address)
        if not is_rebuilt and raw and raw.digest == after.digest:
            _publish(catalog, before)


def _publish(catalog: Catalog, raw: Manifest) -> None:
    with catalog.lake.building(raw.address), staging(catalog.lake, raw.address) as staged:
        publish(catalog, raw, staged)
