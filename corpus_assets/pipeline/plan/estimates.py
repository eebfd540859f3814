"""Estimate what some tasks will fetch and write."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import mean

from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE, urls_of
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, COMPRESSION_SUFFIXES
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.status import LakeStatus
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW

_PLAIN_PACKS_TO = 0.35


@dataclass
class Estimate:
    """An estimate holds the bytes that some tasks will download, write and need on disk."""

    downloads: dict[str, int] = field(default_factory=dict)  # bytes to come, by URL; 0 if unknown
    written: dict[Address, int] = field(default_factory=dict)
    room: Counter[Path] = field(default_factory=Counter)  # needed at most, by folder
    uses: dict[str, int] = field(default_factory=dict)  # the same bytes, by what they are for

    def shortages(self) -> list[tuple[Path, int, int]]:
        """List each disk that is too small: a folder on it, the bytes needed, and those free."""
        by_disk: dict[int, list[Path]] = defaultdict(list)
        for folder in self.room:
            by_disk[_existing(folder).stat().st_dev].append(folder)
        found = (
            (on[0], sum(self.room[f] for f in on), shutil.disk_usage(_existing(on[0])).free)
            for on in by_disk.values()
        )
        return [(folder, needed, free) for folder, needed, free in found if needed > free]


def _existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())


class _Sizes:
    """A table's ratio to its upstream is that of its built partitions, or else the declared one."""

    def __init__(self, inputs: Inputs, graph: Graph, built: dict[Address, Manifest]) -> None:
        self._graph, self._built, self.files = graph, built, dict[str, int]()
        self.of, self._measured = cache(self._estimated), cache(self._ratio_so_far)
        for listing in graph.listings.values():
            sizes = {n: inputs.size(n) for p in listing.partitions.values() for n in p.files}
            usual = int(mean([size for size in sizes.values() if size] or [0]))
            self.files |= {name: size or usual for name, size in sizes.items()}

    def read_by(self, address: Address) -> float:
        """Add up the partitions of a table's first dependency that `address` reads."""
        read = self._graph.upstream_of(address)
        return sum(self.of(other) for other in read if other.table_id == read[0].table_id)

    def _estimated(self, address: Address) -> float:
        table = self._graph.config.assets[address.table_id]
        partition = self._graph.listing(table).partitions.get(address.partition.key, WHOLE)
        if table.name == RAW:
            size = sum(self.files[name] for name in partition.files)
            return size / (partition.cut.shards if partition.cut else 1)
        if (ratio := self._measured(table.id)) is None:
            packed = COMPRESSION_SUFFIXES + ARCHIVE_SUFFIXES
            names = map(str.lower, partition.files)
            is_plain = table.reads_files and not any(name.endswith(packed) for name in names)
            ratio = table.storage.size_ratio * (_PLAIN_PACKS_TO if is_plain else 1)
        return ratio * self.read_by(address)

    def _ratio_so_far(self, table_id: str) -> float | None:
        pairs = [
            (own.read_bytes, before.read_bytes)
            for other in self._graph.config.assets[table_id].dependencies[:1]
            for address, own in self._built.items()
            if address.table_id == table_id
            if (before := self._built.get(Address(other.source, other.table, address.partition)))
        ]
        read = sum(before for _, before in pairs)
        return sum(own for own, _ in pairs) / read if read else None


def estimate(inputs: Inputs, lake: Lake, status: LakeStatus, tasks: Sequence[Task]) -> Estimate:
    """Estimate the downloads, the new tables and the disk that these tasks need."""
    built = {at: found.manifest for at, found in status.partitions.items() if found.manifest}
    sizes = _Sizes(inputs, status.graph, built)
    found, passing, staged = Estimate(), dict[str, int](), 0
    for task in tasks:
        for url in urls_of(task.partition) if task.reads_files else ():
            if not inputs.cache.whole(url):
                found.downloads[url] = sizes.files[url]
                if not task.source.settings.keep_raw:
                    passing[url] = found.downloads[url]
        for table in (table for table in task.built if table.name != RAW):
            address = table.address(task.partition.id)
            found.written[address] = int(sizes.of(address)) if table.is_stored else 0
            size = (
                int(table.storage.scratch_ratio * sizes.read_by(address)) or found.written[address]
            )
            # Scratch files, or for S3 the staged copy, take room for a while too.
            if size > found.written[address] or lake.local != lake.root:
                staged = max(staged, size)
    kept = sum(found.downloads.values()) - sum(passing.values())
    growth = sum(found.written.values())  # What they replace stays, in the version before.
    for folder, use, size in (
        (lake.local, "the tables", growth if lake.local == lake.root else 0),
        (inputs.cache.folder, "downloads", kept),
        (inputs.cache.folder, "downloads until they are read", sum(sorted(passing.values())[-2:])),
        (lake.local, "temporary files", staged),
    ):
        found.room[folder] += size
        found.uses |= {use: size} if size else {}
    return found
