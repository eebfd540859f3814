"""Splitting rows by their ids, so that copies of one record always land together."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa


def split_rows(
    rows: pa.Table, id_column: str, holdout: Mapping[str, float], rest: str
) -> Iterator[tuple[str, pa.Table]]:
    """Read as unsigned, ids go to the holdout splits from 0 up, in order, and above to `rest`."""
    if not holdout:
        yield rest, rows
        return
    limits, share = [], 0.0
    for fraction in holdout.values():
        share += fraction
        limits.append(int(share * 2**64))
    ids = rows[id_column].to_numpy().view(np.uint64)
    places = np.searchsorted(np.array(limits, np.uint64), ids, side="right")
    for place, split in enumerate([*holdout, rest]):
        if (chosen := places == place).any():
            yield split, rows.filter(chosen)
