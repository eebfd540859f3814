"""Find the stretches of a sequence that belong to one document each."""

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.util.arrays import Array, as_arrow, numbers_of, offsets_of


def lengths_of(lists: pa.Array) -> Array:
    """Return the length of each list, which for a null is 0."""
    lengths = lists.value_lengths()
    return numbers_of(lengths.fill_null(0) if lengths.null_count else lengths).astype(np.int64)


def places_of_starts(ids: pa.Array, starts: pa.Array) -> Array:
    """Return where documents start among the sequences' tokens, counted through all of them."""
    lengths, counts, own = lengths_of(ids), lengths_of(starts), numbers_of(starts.flatten())
    if ((own < 0) | (own >= np.repeat(lengths, counts))).any():
        raise DataError("`document_starts` names a place that its row's `input_ids` do not have.")
    return np.asarray(np.repeat(np.cumsum(lengths) - lengths, counts) + own)


def check_mask(ids: pa.Array, mask: pa.Array) -> None:
    """Raise a DataError unless each token has a flag, which a user's table need not see to."""
    if mask.flatten().null_count or (lengths_of(mask) != lengths_of(ids)).any():
        raise DataError("`loss_mask` has a null, or differs in length from its row's `input_ids`.")


def segment_lengths(ids: pa.Array, starts: pa.Array) -> pa.Array:
    """List for each sequence how many tokens each of its documents has there."""
    bounds = offsets_of(lengths_of(ids))
    edges = np.union1d(bounds, places_of_starts(ids, starts))
    offsets = np.searchsorted(edges, bounds).astype(np.int32)
    return pa.ListArray.from_arrays(as_arrow(offsets), as_arrow(np.diff(edges).astype(np.int32)))
