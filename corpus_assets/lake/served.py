"""Find the published partitions that readers see: all but the orphans.

An orphan is a partition that corpus.toml no longer selects. Only names decide that, so a machine
without the input files comes to the same result.
"""

from functools import cache, cached_property
from typing import NamedTuple

from corpus_assets.config.model import Config
from corpus_assets.inputs.selection import Selector
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Hold, Manifest
from corpus_assets.spec.partitions import PartitionId
from corpus_assets.spec.tables import RAW


class ReadFiles(NamedTuple):
    """Hold the split and the names of a partition's input files."""

    split: str
    files: list[str]
    unselected: list[str]  # the files that corpus.toml no longer selects


class Served:
    """Give the manifests of the partitions that corpus.toml selects. Each is read only once."""

    def __init__(self, config: Config, lake: Lake) -> None:
        self.config, self.lake = config, lake.for_readers
        self.selected, self.manifests = cache(self._selected), cache(self._manifests)
        self._published = cache(self.lake.manifests)

    def _manifests(self, table_id: str) -> dict[PartitionId, Manifest]:
        """Read a table's manifests, in the order of their keys."""
        found = filter(self._is_selected, self._published(*table_id.split(".")))
        return {
            m.address.partition: m for m in sorted(found, key=lambda m: m.address.partition.key)
        }

    def _is_selected(self, manifest: Manifest) -> bool:
        if (root := manifest.partition_source) is None:
            return True
        selected = self.selected(root)
        # The first table may already have dropped a held partition's key, so its successors decide.
        return (key := manifest.address.partition) in selected or any(
            hold.keeps(manifest)
            and not selected.keys().isdisjoint(hold.successors)
            and all(first.address.partition != key for first in self._first_table(root))
            for hold in self._holds
        )

    def _first_table(self, root: str) -> list[Manifest]:
        return self._published(root, self.config.sources[root].first_table.name)

    @cached_property
    def _holds(self) -> list[Hold]:
        return self.lake.holds()

    def _selected(self, root: str) -> dict[PartitionId, ReadFiles]:
        """Find the built partitions of a source that have some file that its `path` selects."""
        source = self.config.sources.get(root)
        if source is None or not source.has_files:
            return {}
        selector, found = Selector(source), {}
        raws = {raw.address.partition: raw for raw in self._published(root, RAW)}
        for first in self._first_table(root):
            key, split = first.address.partition, str(first.recipe.settings.get("split"))
            if (raw := raws.get(key)) and raw.digest == first.recipe.upstream.get(RAW):
                names = [file.name for file in raw.inputs]
            else:
                names = self.lake.files_read(first)
            unselected = [name for name in names if not selector.find(split, key.month, name)]
            has_any = len(unselected) < len(names) if names else selector.has(split, key.month)
            if has_any and (raw is None or raw.inputs):  # A build with --prune empties `raw` first.
                found[key] = ReadFiles(split, names, unselected)
        return found
