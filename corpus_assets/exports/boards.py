"""Turn `state` into nested lists, for formats that have no use for 64 bytes."""

import numpy as np
import pyarrow as pa

from corpus_assets.spec.columns import is_board
from corpus_assets.training.read.batches import boards
from corpus_assets.util.arrays import as_arrow

GRID = pa.list_(pa.list_(pa.int8()))


def with_grids(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return the batch with each board as 8 lists of 8 squares, by rank and then by file."""
    for place, field in enumerate(batch.schema):
        if is_board(field):
            values = as_arrow(boards(batch.column(place)).ravel())
            for _ in ("ranks", "boards"):
                offsets = as_arrow(np.arange(0, len(values) + 1, 8, dtype=np.int32))
                values = pa.ListArray.from_arrays(offsets, values)
            batch = batch.set_column(place, field.with_type(GRID), values)
    return batch
