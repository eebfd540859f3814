"""Give the formats of bare tokens their ids, in the type that the vocabulary needs."""

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.exports.job import Export
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.util.arrays import Array, numbers_of


def tokenized(export: Export) -> list[Manifest]:
    """List the partitions of the built-in tables that the exported tokens come from."""
    served = Served(export.config, next(iter(export.splits.values())).lake)
    origins = (origin for table in export.tables for origin in table.token_tables)
    return [manifest for origin in origins for manifest in served.manifests(origin.id).values()]


def is_wide(export: Export) -> bool:
    """Tell whether the vocabulary needs more than 16 bits. A user's table stores ids in 32."""
    scan, *_ = export.splits.values()
    first = next(iter(tokenized(export) or scan.manifests))
    return bool(scan.stored_type(INPUT_IDS, first).value_type.bit_width > 16)


def bare_ids(batch: pa.RecordBatch, dtype: np.dtype) -> Array:
    """Return a batch's tokens end to end, or raise a DataError if the type cannot hold one."""
    values = batch[INPUT_IDS].flatten()
    ids, most = numbers_of(values), np.iinfo(dtype).max
    if values.null_count or (len(ids) and not 0 <= ids.min() <= ids.max() <= most):
        raise DataError(f"`{INPUT_IDS}` holds a null, or an id that is not from 0 to {most:,}.")
    return ids.astype(dtype)


def note_lost_mask(export: Export) -> None:
    """Warn that a format without labels trains on prompts too."""
    if any(c.name == "loss_mask" for table in export.tables for c in table.stored_columns):
        export.notes.append(
            "this format has no place for `loss_mask`, so all tokens will have loss. "
            "--format trl keeps it."
        )
