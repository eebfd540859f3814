"""Choose the keys that `corpus add` writes for many small files, or for a large input."""

import math
from collections.abc import Iterator

from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.spec.kinds import Suggestion

_MOST_SMALL_FILES, _SMALL_BYTES = 100, 4_000_000
_LEAST_GROUPS, _GROUP_BYTES = 8, 250_000_000
_LARGE_BYTES = 100_000_000


def keys_for_size(inputs: Inputs, listing: Listing) -> Iterator[Suggestion]:
    """Yield each key with its reason."""
    source, sizes = listing.source, [*map(inputs.size, listing.names)]
    given, total = source.settings.model_fields_set, sum(sizes)
    is_many = len(listing.partitions) > _MOST_SMALL_FILES and given.isdisjoint(["shards", "months"])
    if is_many and 0 < total < _SMALL_BYTES * len(sizes):
        groups = max(_LEAST_GROUPS, math.ceil(total / _GROUP_BYTES))
        why = f"`shards` groups the {len(sizes):,} small files, which build much faster that way."
        yield Suggestion("shards", groups, why)
    tables = source.kind.unstored_if_large
    if tables and total >= _LARGE_BYTES and given.isdisjoint(["unstored", "tables"]):
        why = (
            f"The input is large, so {', '.join(tables)} is not stored, but made when it is read. "
            "That halves the build. To store it for other tools, take `unstored` out."
        )
        yield Suggestion("unstored", [*tables], why)
