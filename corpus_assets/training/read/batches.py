"""Arrow columns as the NumPy arrays of a batch."""

from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from corpus_assets.spec.columns import BOARD, WIDTH
from corpus_assets.training.read.reader import Columns
from corpus_assets.util.arrays import Array, is_present, numbers_of

Batch: TypeAlias = dict[str, Array]


def as_batch(columns: Columns, schema: pa.Schema) -> Batch:
    """Masks follow from the schema, not the values, so that every batch has the same keys."""
    batch: Batch = {}
    valid: Array | None
    for field in schema:
        if width := (field.metadata or {}).get(WIDTH):
            batch[field.name], valid = _padded(columns[field.name], int(width))
        else:
            batch[field.name], valid = _converted(columns[field.name], field.nullable)
        if valid is not None:
            batch[f"{field.name}_valid"] = valid
    if "document_starts" in batch and "input_ids_valid" in batch:
        batch["segment_ids"] = _segments(columns["document_starts"], batch["input_ids_valid"])
    return batch


def boards(values: pa.Array) -> Array:
    return numbers_of(values).view(np.int8).reshape(-1, 8, 8)


def _converted(values: pa.Array, is_nullable: bool) -> tuple[Array, Array | None]:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _converted(values.dictionary, False)[0][numbers_of(values.indices)], None
    if pa.types.is_string(kind):
        return values.to_numpy(zero_copy_only=False), None
    if pa.types.is_struct(kind):
        return np.fromiter(values.to_pylist(), object, len(values)), None
    if pa.types.is_fixed_size_binary(kind) and kind != BOARD:
        return _writable(numbers_of(values)).view(np.uint8).reshape(-1, kind.byte_width), None
    if kind == BOARD:
        return _writable(boards(values)), None
    if pa.types.is_fixed_size_list(kind):
        return _converted(values.flatten(), False)[0].reshape(-1, kind.list_size), None
    if pa.types.is_list(kind):
        entries, valid = _converted(values.flatten(), kind.value_field.nullable)
        return _by_row(values, entries), None if valid is None else _by_row(values, valid)
    valid = is_present(values) if is_nullable else None
    numbers = _writable(numbers_of(values))
    if valid is not None and values.null_count:
        numbers[~valid] = 0
    return numbers, valid


def _padded(lists: pa.Array, width: int) -> tuple[Array, Array]:
    entries = numbers_of(lists.flatten())
    if len(entries) == len(lists) * width:
        return _writable(entries).reshape(-1, width), np.ones((len(lists), width), np.bool_)
    valid = np.arange(width) < numbers_of(lists.value_lengths())[:, None]
    padded = np.zeros(valid.shape, entries.dtype)
    padded[valid] = entries
    return padded, valid


def _segments(starts: pa.Array, valid: Array) -> Array:
    """The documents of each sequence numbered from 1, and its padding 0."""
    rows = np.repeat(np.arange(len(starts)), numbers_of(starts.value_lengths()))
    is_first = np.zeros(valid.shape, np.int32)
    is_first[:, 0] = is_first[rows, numbers_of(starts.flatten())] = 1
    return np.cumsum(is_first, axis=1, dtype=np.int32) * valid


def _by_row(lists: pa.Array, entries: Array) -> Array:
    """A null list is an empty row."""
    ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy()).tolist()
    return np.fromiter((entries[a:b] for a, b in pairwise([0, *ends])), object, len(ends))


def _writable(values: Array) -> Array:
    return values if values.flags.writeable else values.copy()
