"""Convert Arrow columns to the NumPy arrays of a batch."""

from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.spec.columns import WIDTH, is_board, list_of, without_clashes
from corpus_assets.training.read.reader import Columns
from corpus_assets.util.arrays import Array, as_arrow, is_present, numbers_of
from corpus_assets.util.arrow_types import is_bytes, is_ragged, is_text

Batch: TypeAlias = dict[str, Array]


def as_batch(columns: Columns, schema: pa.Schema) -> Batch:
    """Convert columns to arrays, with masks of the values that are valid.

    Masks follow from the schema, not the values, so that every batch has the same keys.
    """
    batch: Batch = {}
    valid: Array | None
    for field in schema:
        if width := (field.metadata or {}).get(WIDTH):
            batch[field.name], valid = padded(columns[field.name], int(width))
        elif is_board(field):
            batch[field.name] = _writable(boards(columns[field.name]))
            valid = is_present(columns[field.name]) if field.nullable else None
        else:
            batch[field.name], valid = _converted(field.name, columns[field.name], field.nullable)
        if valid is not None:
            (name,) = without_clashes([f"{field.name}_valid"], map(str.lower, schema.names))
            batch[name] = valid
    if "document_starts" in batch and "input_ids_valid" in batch:
        batch["segment_ids"] = _segments(columns["document_starts"], batch["input_ids_valid"])
    return batch


def as_column(values: Array, is_text: bool) -> pa.Array:
    """Convert one of a batch's encoded arrays back to Arrow, with a list for each further axis."""
    if values.dtype == object:
        return pa.array(values, pa.string() if is_text else list_of(pa.int16()))
    column = as_arrow(values.ravel())
    for size in reversed(values.shape[1:]):
        kind = pa.list_(pa.field("element", column.type, nullable=False), size)
        column = pa.FixedSizeListArray.from_arrays(column, type=kind)
    return column


def boards(values: pa.Array) -> Array:
    """View a column of 64-byte boards as int8 of shape (n, 8, 8)."""
    return numbers_of(values).view(np.int8).reshape(-1, 8, 8)


def _converted(name: str, values: pa.Array, is_nullable: bool) -> tuple[Array, Array | None]:
    kind = values.type
    if pa.types.is_dictionary(kind) and not values.null_count:
        return _converted(name, values.dictionary, False)[0][numbers_of(values.indices)], None
    if is_text(kind) or is_bytes(kind):
        return values.to_numpy(zero_copy_only=False), None
    if is_ragged(kind):
        entries, valid = _converted(name, values.flatten(), kind.value_field.nullable)
        return _by_row(values, entries), None if valid is None else _by_row(values, valid)
    if pa.types.is_fixed_size_list(kind):
        size = kind.list_size
        # Unlike `flatten`, this keeps the room of the lists that are null.
        flat = values.values.slice(values.offset * size, len(values) * size)
        entries, valid = _converted(name, flat, kind.value_field.nullable)
        entries = entries.reshape(len(values), size, *entries.shape[1:])
        valid = None if valid is None else valid.reshape(len(values), size, *valid.shape[1:])
        if is_nullable and entries.dtype != object:
            valid = np.ones(entries.shape[:2], np.bool_) if valid is None else valid
            entries[~is_present(values)] = valid[~is_present(values)] = 0
        return entries, valid
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or pa.types.is_dictionary(kind):
        return np.fromiter(values.to_pylist(), object, len(values)), None
    valid = is_present(values) if is_nullable else None
    numbers = _writable(_numbers(name, values))
    if valid is not None and values.null_count:
        numbers[~valid] = 0
    return numbers, valid


def _numbers(name: str, values: pa.Array) -> Array:
    kind = values.type
    if pa.types.is_decimal(kind):
        try:
            return numbers_of(values.cast(pa.float64() if kind.scale else pa.int64()))
        except pa.ArrowInvalid:
            raise DataError(f"{name} holds a number beyond int64. Store it as a DOUBLE.") from None
    if pa.types.is_fixed_size_binary(kind):
        return numbers_of(values).view(np.uint8).reshape(-1, kind.byte_width)
    if pa.types.is_date(kind):
        return numbers_of(values).astype("datetime64[D]")
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return numbers_of(values).astype(f"timedelta64[{kind.unit}]")
    return numbers_of(values)


def padded(lists: pa.Array, width: int) -> tuple[Array, Array]:
    """Fill lists that are no longer than `width` with zeros, and flag the entries that are real."""
    entries = numbers_of(lists.flatten())
    if len(entries) == len(lists) * width:
        return _writable(entries).reshape(-1, width), np.ones((len(lists), width), np.bool_)
    valid = np.arange(width) < numbers_of(lists.value_lengths())[:, None]
    filled = np.zeros(valid.shape, entries.dtype)
    filled[valid] = entries
    return filled, valid


def _segments(starts: pa.Array, valid: Array) -> Array:
    """Number the documents of each sequence from 1, and its padding 0."""
    rows = np.repeat(np.arange(len(starts)), numbers_of(starts.value_lengths()))
    is_first = np.zeros(valid.shape, np.int32)
    is_first[:, 0] = is_first[rows, numbers_of(starts.flatten())] = 1
    return np.cumsum(is_first, axis=1, dtype=np.int32) * valid


def _by_row(lists: pa.Array, entries: Array) -> Array:
    """Cut the entries into an array for each list. A null list is an empty row."""
    ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy()).tolist()
    return np.fromiter((entries[a:b] for a, b in pairwise([0, *ends])), object, len(ends))


def _writable(values: Array) -> Array:
    return values if values.flags.writeable else values.copy()
