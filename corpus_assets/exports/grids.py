"""Turn grids into nested lists, for formats that have no use for their bytes."""

import numpy as np
import pyarrow as pa

from corpus_assets.domains import domains
from corpus_assets.training.read.batches import grids
from corpus_assets.util.arrays import as_arrow

NESTED = pa.list_(pa.list_(pa.int8()))


def with_nested_grids(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return the batch with each grid as a list of its rows."""
    for place, field in enumerate(batch.schema):
        if grid := domains().grid_of(field):
            values = as_arrow(grids(batch.column(place), grid).ravel())
            for size in reversed(grid.shape):
                offsets = as_arrow(np.arange(0, len(values) + 1, size, dtype=np.int32))
                values = pa.ListArray.from_arrays(offsets, values)
            batch = batch.set_column(place, field.with_type(NESTED), values)
    return batch
