"""Define the columns that hold boards."""

import pyarrow as pa

BOARD = pa.binary(64)  # A list of int8 is seven times slower to write and to read.
# No table has this column, but a loader can replay it. It has an undo record per earlier move.
HISTORY = pa.field("_history", pa.list_view(pa.int64()), nullable=False)
