"""Splitting rows by their ids, so that copies of one record always land together."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import Array


def split_numbers(rows: pa.Table, id_column: str, holdout: Mapping[str, float]) -> Array:
    """Read as unsigned, ids go to the holdout splits from 0 up, in order, and above to the rest."""
    limits = [int(share * 2**64) for share in accumulate(holdout.values())]
    ids = rows[id_column].to_numpy().view(np.uint64)
    return np.asarray(np.searchsorted(np.array(limits, np.uint64), ids, side="right"))


def split_rows(
    rows: pa.Table, id_column: str, holdout: Mapping[str, float], rest: str
) -> Iterator[tuple[str, pa.Table]]:
    if not holdout:
        yield rest, rows
        return
    places = split_numbers(rows, id_column, holdout)
    for place, split in enumerate([*holdout, rest]):
        if (chosen := places == place).any():
            yield split, rows.filter(chosen)
