"""Make what is not stored as such: a table's rows from its upstream, and a partition's labels."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.spec.tables import Replay
from corpus_assets.util.arrays import Array, booleans, numbers_of, repeated


def replayed_columns(
    replay: Replay, upstream: pa.RecordBatch, names: Sequence[str], mask: Array | None
) -> dict[str, pa.Array]:
    """Make the named columns from a batch of the upstream, for the rows that the mask keeps.

    `mask` has a flag for each row that the upstream's rows would give.
    """
    if not names:
        return {}
    if mask is None:
        return replay.columns(upstream, names)
    lengths = numbers_of(upstream[replay.length_column])
    kept_before = np.append(0, np.cumsum(mask))[np.append(0, np.cumsum(lengths))]
    is_needed = np.diff(kept_before) > 0
    columns = replay.columns(upstream.filter(booleans(is_needed)), names)
    chosen = booleans(mask[np.repeat(is_needed, lengths)])
    return {name: values.filter(chosen) for name, values in columns.items()}


def with_labels(
    columns: Mapping[str, pa.Array], names: Iterable[str], manifest: Manifest, part: Part, rows: int
) -> dict[str, pa.Array]:
    """Add to the given columns those of the named ones that are the same throughout a part."""
    labels = {"split": part.split, "month": manifest.month, "shard": manifest.shard}
    made = {name: repeated(text, rows) for name in names if (text := labels.get(name)) is not None}
    return {**made, **columns}
