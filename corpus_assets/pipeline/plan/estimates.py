"""What some runs will fetch and write, roughly."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition, urls_of
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, COMPRESSION_SUFFIXES
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.runs import Run
from corpus_assets.pipeline.plan.status import SourceStatus
from corpus_assets.spec.methods import Grouped
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW

_PLAIN_PACKS_TO = 0.35
_SCRATCH_PER_SIGNATURE_BYTE = 2


@dataclass
class Estimate:
    downloads: dict[str, int] = field(default_factory=dict)  # bytes to come, by URL; 0 if unknown
    written: dict[Address, int] = field(default_factory=dict)
    room: Counter[Path] = field(default_factory=Counter)  # needed at most, by folder

    def shortages(self) -> list[tuple[Path, int, int]]:
        """For each disk that is too small: a folder on it, the bytes needed, and those free."""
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

    def __init__(self, inputs: Inputs, listing: Listing, built: dict[Address, Manifest]) -> None:
        self._listing, self._built, self._ratios = listing, built, dict[str, float | None]()
        names = {name for partition in listing.partitions.values() for name in partition.files}
        sizes = {name: inputs.size(name) for name in names}
        usual = int(mean([size for size in sizes.values() if size] or [0]))
        self.files = {name: size or usual for name, size in sizes.items()}

    def of(self, asset: str, partition: Partition) -> float:
        source = self._listing.source
        if asset == RAW:
            size = sum(self.files[name] for name in partition.files)
            return size / (partition.cut.shards if partition.cut else 1)
        table = source.tables[asset]
        if table.other_sources:
            return 0
        read = [partition] if table.is_partitioned else self._listing.partitions.values()
        ratio = self._measured(asset)
        if ratio is None:
            packed = COMPRESSION_SUFFIXES + ARCHIVE_SUFFIXES
            is_plain = table.upstream == RAW and not any(
                n.endswith(packed) for n in partition.files
            )
            ratio = table.size_ratio * (_PLAIN_PACKS_TO if is_plain else 1)
        return ratio * sum(self.of(table.upstream, other) for other in read)

    def _measured(self, asset: str) -> float | None:
        if asset not in self._ratios:
            source = self._listing.source
            pairs = [
                (own.bytes, before.bytes)
                for address, own in self._built.items()
                if address[:2] == (source.name, asset)
                if (
                    before := self._built.get(address._replace(table=source.tables[asset].upstream))
                )
            ]
            read = sum(before for _, before in pairs)
            self._ratios[asset] = sum(own for own, _ in pairs) / read if read else None
        return self._ratios[asset]


def estimate(
    inputs: Inputs, lake: Lake, statuses: Iterable[SourceStatus], runs: Sequence[Run]
) -> Estimate:
    built = {manifest.address: manifest for status in statuses for manifest in status.manifests}
    listings = {run.listing.source.name: run.listing for run in runs}
    sizes = {name: _Sizes(inputs, listing, built) for name, listing in listings.items()}
    found, passing, staged = Estimate(), dict[str, int](), 0
    for run in runs:
        source = run.listing.source
        for url in urls_of(run.partition) if run.reads_files else ():
            if not inputs.cache.whole(url):
                found.downloads[url] = sizes[source.name].files[url]
                if not source.settings.keep_raw:
                    passing[url] = found.downloads[url]
        for address in (address for address in run.addresses if address.table != RAW):
            found.written[address] = size = int(sizes[source.name].of(address.table, run.partition))
            if isinstance((table := source.tables[address.table]).origin, Grouped):
                every = run.listing.partitions.values()
                signatures = sum(sizes[source.name].of(table.upstream, p) for p in every)
                size = int(_SCRATCH_PER_SIGNATURE_BYTE * signatures)
            # Its old version, or on S3 its staged copy, is there for a while too.
            if address in built or size > found.written[address] or lake.local != lake.root:
                staged = max(staged, size)
    kept = sum(found.downloads.values()) - sum(passing.values())
    found.room[inputs.cache.folder] += kept + sum(sorted(passing.values())[-2:])
    growth = sum(size - (built[a].bytes if a in built else 0) for a, size in found.written.items())
    found.room[lake.local] += staged + (max(growth, 0) if lake.local == lake.root else 0)
    return found
