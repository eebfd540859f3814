"""Define the key by which one document names another."""

import pyarrow as pa

ROW_KEY = pa.struct(
    [
        *((name, pa.string()) for name in ("source", "split", "month", "shard", "file")),
        ("record", pa.int64()),
    ]
)
