"""Put slices of row groups end to end, and pick rows from them, one column at a time."""

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from corpus_assets.spec.columns import WIDTH
from corpus_assets.util.arrays import Array, allocate, as_arrow, lists, numbers_of, offsets_of


def joined(arrays: list[pa.Array]) -> pa.Array:
    """Concatenate arrays, without a copy if there is only one."""
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


class _Slices:
    def __init__(self, kind: pa.DataType) -> None:
        self._kind, self._arrays = kind, list[pa.Array]()

    def add(self, values: pa.Array, start: int, length: int) -> None:
        # A part of a row group is copied, or it would keep the whole in memory.
        is_whole = length == len(values)
        self._arrays.append(values if is_whole else pa.concat_arrays([values.slice(start, length)]))

    def finish(self) -> pa.Array:
        is_alike = all(values.type == self._arrays[0].type for values in self._arrays)
        return joined(self._arrays if is_alike else [a.cast(self._kind) for a in self._arrays])


class _Filled:
    """Collect a column of known size in place, since joining slices would hold it twice."""

    def __init__(self, kind: pa.DataType, rows: int) -> None:
        self._kind, self._data, self._size = kind, allocate(rows, f"V{kind.byte_width}"), 0

    def add(self, values: pa.Array, start: int, length: int) -> None:
        data = numbers_of(values.slice(start, length)).view(self._data.dtype)
        self._data[self._size : self._size + length] = data
        self._size += length

    def finish(self) -> pa.Array:
        return pa.Array.from_buffers(self._kind, self._size, [None, pa.py_buffer(self._data)])


class _FilledLists:
    """Collect lists of integers in place, in the widest type that any slice has."""

    def __init__(self, rows: int) -> None:
        self._rows, self._lengths = rows, list[Array]()
        self._data, self._size, self._rows_held = allocate(0, np.uint8), 0, 0

    def add(self, values: pa.Array, start: int, length: int) -> None:
        own = values.slice(start, length)
        entries, self._rows_held = numbers_of(own.flatten()), self._rows_held + length
        end, kind = self._size + len(entries), np.promote_types(self._data.dtype, entries.dtype)
        if end > len(self._data) or kind != self._data.dtype:
            expected = end * self._rows // max(self._rows_held, 1)
            held, self._data = self._data[: self._size], allocate(expected + expected // 8, kind)
            self._data[: self._size] = held
        self._data[self._size : end], self._size = entries, end
        self._lengths.append(np.diff(numbers_of(own.offsets)))

    def finish(self) -> pa.Array:
        return lists(offsets_of(np.concatenate(self._lengths)), self._data[: self._size])


def collector(field: pa.Field, rows: int, is_narrowed: bool) -> _Slices | _Filled | _FilledLists:
    """Choose how to collect so many rows. A narrowed column has lists of integers, and no null."""
    if is_narrowed:
        return _FilledLists(rows)
    is_plain = pa.types.is_fixed_size_binary(field.type) or pa.types.is_integer(field.type)
    return _Filled(field.type, rows) if is_plain and not field.nullable else _Slices(field.type)


def picked(values: pa.Array, picks: Array, field: pa.Field) -> pa.Array:
    """Take some rows of a collected column, in the type of its field."""
    if WIDTH in (field.metadata or {}) and pa.types.is_list(values.type) and not values.null_count:
        values = _picked_lists(values, picks, field.type.value_type)
    else:
        values = values.take(as_arrow(picks))
    return values if values.type == field.type else values.cast(field.type)


def _picked_lists(values: pa.Array, picks: Array, kind: pa.DataType) -> pa.Array:
    """Copy long lists whole, where Arrow's `take` would copy them entry by entry."""
    offsets, entries = numbers_of(values.offsets), values.values
    starts, sizes = offsets[picks], offsets[picks + 1] - offsets[picks]
    is_narrow = entries.type in (pa.uint8(), pa.uint16()) and kind == pa.int32()
    if is_narrow and not entries.null_count and len(np.unique(sizes)) == 1:  # as full rows are
        wide = allocate(int(sizes.sum()), np.int32)
        wide[:] = sliding_window_view(numbers_of(entries), sizes[0])[starts].ravel()
        return lists(offsets_of(sizes), wide)
    view = pa.ListViewArray.from_arrays(as_arrow(starts), as_arrow(sizes), entries)
    return pa.ListArray.from_arrays(as_arrow(offsets_of(sizes)), view.flatten(), values.type)
