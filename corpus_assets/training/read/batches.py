"""Convert Arrow columns to the NumPy arrays of a batch."""

from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from corpus_assets.domains import domains
from corpus_assets.errors import DataError
from corpus_assets.spec.columns import WIDTH, without_clashes
from corpus_assets.spec.domain import Grid
from corpus_assets.training.read.reader import Columns
from corpus_assets.util.arrays import Array, is_present, numbers_of
from corpus_assets.util.arrow_types import is_bytes, is_ragged, is_text

Batch: TypeAlias = dict[str, Array]


def as_batch(columns: Columns, schema: pa.Schema) -> Batch:
    """Convert columns to arrays, with masks of the values that are valid.

    Masks follow from the schema, not the values, so that every batch has the same keys.
    """
    batch: Batch = {}
    valid: Array | None
    taken = set(map(str.lower, schema.names))
    for field in schema:
        if width := (field.metadata or {}).get(WIDTH):
            batch[field.name], valid = padded(columns[field.name], int(width), field.name)
            # Flags are padded with False, and so need no mask of their own.
            valid = None if pa.types.is_boolean(field.type.value_type) else valid
        elif grid := domains().grid_of(field):
            batch[field.name] = _writable(grids(columns[field.name], grid))
            valid = is_present(columns[field.name]) if field.nullable else None
        else:
            batch[field.name], valid = _converted(field.name, columns[field.name], field.nullable)
        if valid is not None:
            if (name := f"{field.name}_valid").lower() in taken:
                (name,) = without_clashes([name], taken)
            batch[name] = valid
    for make in domains().batch_arrays.values():
        batch |= make(columns, batch)
    return batch


def grids(values: pa.Array, grid: Grid) -> Array:
    """View a column of grids as int8, with a matrix for each row."""
    return numbers_of(values).view(np.int8).reshape(-1, *grid.shape)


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


def padded(lists: pa.Array, width: int, name: str = "a column") -> tuple[Array, Array]:
    """Fill lists that are no longer than `width` with zeros, and flag the entries that are real."""
    lengths, values = numbers_of(lists.value_lengths().fill_null(0)), lists.flatten()
    if values.null_count or lengths.max(initial=0) > width:
        raise DataError(
            f"{name} holds a null, or more than the {width:,} entries that it is padded to. Mend "
            "that in your table, or give the column another name."
        )
    entries = numbers_of(values)
    if len(entries) == len(lists) * width:
        return _writable(entries).reshape(-1, width), np.ones((len(lists), width), np.bool_)
    valid = np.arange(width) < lengths[:, None]
    filled = np.zeros(valid.shape, entries.dtype)
    filled[valid] = entries
    return filled, valid


def _by_row(lists: pa.Array, entries: Array) -> Array:
    """Cut the entries into an array for each list. A null list is an empty row."""
    ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy()).tolist()
    return np.fromiter((entries[a:b] for a, b in pairwise([0, *ends])), object, len(ends))


def _writable(values: Array) -> Array:
    return values if values.flags.writeable else values.copy()
