"""Make the arrays that a batch of sequences has beside its columns."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.sequences.segments import check_mask, lengths_of, places_of_starts
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.spec.columns import list_of
from corpus_assets.util.arrays import Array, as_arrow, booleans, numbers_of, offsets_of

NO_LOSS = -100  # the label that PyTorch's cross entropy ignores
_VALID = f"{INPUT_IDS}_valid"
_Columns = Mapping[str, pa.Array]
_Batch = Mapping[str, Array]


def segments(columns: _Columns, batch: _Batch) -> _Batch:
    """Number the documents of each sequence from 1, and their tokens from 0. Padding has 0."""
    if not {"document_starts", _VALID} <= batch.keys() or batch[_VALID].ndim != 2:
        return {}
    given, valid = columns["document_starts"], batch[_VALID]
    places_of_starts(columns[INPUT_IDS], given)  # A user's table may have wrong ones.
    rows, width = valid.shape
    bounds = np.arange(rows + 1) * width
    places = np.repeat(bounds[:-1], lengths_of(given)) + numbers_of(given.flatten())
    edges = np.sort(np.concatenate([bounds, places]))
    edges = edges[np.diff(edges, prepend=-1) > 0]
    starts = (edges[:-1] % width).astype(np.int32)
    numbers = np.arange(len(starts), dtype=np.int32)
    numbers -= np.maximum.accumulate(numbers * (starts == 0)) - 1
    ids, positions = (_runs(own, edges[1:]).reshape(rows, width) for own in (numbers, -starts))
    positions += np.arange(width, dtype=np.int32)
    if not valid.all():
        ids *= valid
        positions *= valid
    return {"segment_ids": ids, "position_ids": positions}


def _runs(values: Array, ends: Array) -> Array:
    """Repeat each value up to its end. Arrow does so faster than NumPy, and reuses its pages."""
    runs = pa.RunEndEncodedArray.from_arrays(as_arrow(ends), as_arrow(values))
    return numbers_of(pc.run_end_decode(runs)) if len(values) else values


def labels(columns: _Columns, batch: _Batch) -> _Batch:
    """Give the tokens that have loss, and NO_LOSS for the others, in the type that losses take."""
    if not {"loss_mask", _VALID} <= batch.keys() or batch["loss_mask"].ndim != 2:
        return {}
    check_mask(columns[INPUT_IDS], columns["loss_mask"])
    has_loss = batch["loss_mask"].astype(np.bool_) & batch[_VALID]
    return {"labels": np.where(has_loss, batch[INPUT_IDS].astype(np.int64), NO_LOSS)}


def loss_everywhere(ids: pa.Array) -> pa.Array:
    """Make the `loss_mask` of sequences that have none."""
    offsets = offsets_of(lengths_of(ids))
    flags = booleans(np.ones(offsets[-1], np.bool_))
    return pa.ListArray.from_arrays(as_arrow(offsets), flags, list_of(pa.bool_()))
