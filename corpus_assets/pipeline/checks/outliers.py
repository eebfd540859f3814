"""Tell whether a partition is far from the ones beside it, as a half-written dump would be."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from statistics import median

from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.manifest import Counts, Manifest
from corpus_assets.spec.partitions import Address

_EACH_SIDE, _FEWEST = 4, 3
_SIZE_FACTOR, _REJECT_FACTOR = 3, 5
_SPREADS = 5  # so that neighbours which differ widely among themselves allow more
_TOO_SMALL_TO_JUDGE, _STRAY_REJECTS = 100, 10


def outlier_problems(
    listing: Listing, own: Manifest, read: Callable[[Address], Manifest | None]
) -> Iterator[str]:
    """Yield how a partition's size or reject rate is far from its neighbours', if it is."""
    others = _neighbours(listing, own, read)
    if len(others) < _FEWEST:
        return
    sizes, counts = [math.log1p(other.records) for other in others], own.counts
    middle = median(sizes)
    allowed = max(math.log(_SIZE_FACTOR), _SPREADS * median(abs(size - middle) for size in sizes))
    usual = round(math.expm1(middle))
    is_far = abs(math.log1p(counts.records) - middle) > allowed
    if is_far and max(usual, counts.records) >= _TOO_SMALL_TO_JUDGE:
        yield f"it has {counts.records:,} records, and its neighbours about {usual:,} each."
    rate = median(other.rejects / (other.records or 1) for other in others)
    if counts.rejects > _REJECT_FACTOR * rate * counts.records + _STRAY_REJECTS:
        yield (
            f"{counts.rejects:,} of its records ({counts.rejects / counts.records:.2%}) were "
            f"rejected, and about {rate:.2%} of its neighbours'."
        )


def _neighbours(
    listing: Listing, own: Manifest, read: Callable[[Address], Manifest | None]
) -> list[Counts]:
    """Return the counts of the partitions of the same split that are nearest by key, if built."""
    key, split = own.address.partition.key, own.recipe.settings.get("split")
    keys = [k for k, other in listing.partitions.items() if other.split == split and k != key]
    place = bisect_left(keys, key)
    near = (listing.partitions[k].id for k in keys[max(place - _EACH_SIDE, 0) : place + _EACH_SIDE])
    manifests = (read(Address(own.source, own.table, partition)) for partition in near)
    return [manifest.counts for manifest in manifests if manifest]
