"""Find and delete what no version needs any more, and measure what old versions hold."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from corpus_assets.lake import paths
from corpus_assets.lake.kept import KEPT, Kept
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest


class Expired(NamedTuple):
    """Hold the versions that have expired, and the kept manifests that are left without any."""

    versions: list[int]
    manifests: list[Kept]


def find_expired(lake: Lake, keep_days: float) -> Expired:
    """A version expires `keep_days` after the next one was made, unless it is pinned."""
    numbers, pinned, old = lake.versions.numbers(), {*lake.versions.pins().values()}, []
    for number, later in pairwise(numbers):
        successor = lake.versions.get(later)
        if successor and datetime.now(UTC) - successor.made_at < timedelta(days=keep_days):
            break
        old.append(number)
    # A manifest that is in no version may serve a running loader, and so is kept just as long.
    first_young = numbers[len(old)] if numbers else 0
    unneeded = (
        kept for kept in lake.kept() if kept.last < first_young and not any(map(kept.is_in, pinned))
    )
    return Expired([number for number in old if number not in pinned], list(unneeded))


def delete_expired(lake: Lake, expired: Expired) -> int:
    """Delete under the `committing` lock, and return the bytes of Parquet that were freed.

    The manifests go last, so that they show the next build what a kill has left undone.
    """
    for number in expired.versions:
        lake.versions.delete(number)
    freed = delete_unlisted(lake, set(lake.kept()).difference(expired.manifests))
    paths.delete([kept.name for kept in expired.manifests], lake.root / KEPT)
    return freed


def delete_unlisted(lake: Lake, staying: Iterable[Kept]) -> int:
    """Delete the files in `_kept` that none of these manifests needs, and return their bytes."""
    folder, published = lake.root / KEPT, _sizes(lake, lake.manifests())
    needed = {
        f"{folder}/{name}"
        for name in _sizes(lake, lake.read_kept(staying).values())
        if not (name in published and (lake.root / name).exists())
    }
    unneeded = {
        name: size
        for name, size in paths.sizes_below(folder).items()
        if name.endswith(".parquet") and name not in needed
    }
    paths.delete(unneeded, folder)
    return sum(unneeded.values())


def kept_bytes(lake: Lake, without: Iterable[Kept] = ()) -> int:
    """Add up the files that only replaced manifests list."""
    sizes = _sizes(lake, lake.read_kept(set(lake.kept()).difference(without)).values())
    published = _sizes(lake, lake.manifests() if sizes else ())
    return sum(size for name, size in sizes.items() if name not in published)


def own_bytes(lake: Lake) -> Counter[int]:
    """Give for each version the size of the files that no other version holds."""
    numbers, holders = lake.versions.numbers(), defaultdict[tuple[str, int], set[int]](set)
    spans = [(range(m.first_version, 2**62), m) for m in lake.manifests()]
    spans += ((range(k.first, k.last + 1), m) for k, m in lake.read_kept(lake.kept()).items())
    within = {span: [n for n in numbers if n in span][:2] for span in {span for span, _ in spans}}
    for span, manifest in spans:
        for file in lake.sizes(manifest).items():
            holders[file].update(within[span])
    total = Counter[int]()
    for (_, size), own in holders.items():
        if len(own) == 1:
            total[min(own)] += size
    return total


def _sizes(lake: Lake, manifests: Iterable[Manifest]) -> dict[str, int]:
    return {name: size for manifest in manifests for name, size in lake.sizes(manifest).items()}
