"""Convert between Arrow arrays and NumPy buffers, without copies where that is possible."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
# One element of a structured array. Kernels read and assign its fields as attributes.
Record: TypeAlias = Any
REPEATED = pa.dictionary(pa.int32(), pa.string())


def allocate(length: int, dtype: DTypeLike) -> Array:
    """Take an uninitialised array from Arrow's pool.

    The pool reuses pages, where malloc would fault them in anew.
    """
    return np.frombuffer(pa.allocate_buffer(length * np.dtype(dtype).itemsize), dtype)


def bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def booleans(flags: Array) -> pa.Array:
    """Pack NumPy booleans into an Arrow array."""
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, bits(flags)])


def as_arrow(values: Array) -> pa.Array:
    """Convert a NumPy array to Arrow without `pa.array`, which would import pandas."""
    if values.dtype == np.bool_:
        return booleans(values)
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def as_table(batch: pa.RecordBatch) -> pa.Table:
    """Make a table of one batch without `pa.table`, which would import pandas."""
    return pa.Table.from_batches([batch])


def validity(present: Array) -> pa.Buffer | None:
    return None if present.all() else bits(present)


def null_marker(dtype: DTypeLike) -> int:
    """Return the value that stands for null inside a kernel: the least of its type."""
    return -(1 << 8 * np.dtype(dtype).itemsize - 1)


def _flags(buffer: pa.Buffer | None, values: pa.Array) -> Array:
    packed, end = np.frombuffer(buffer or b"", np.uint8), values.offset + len(values)
    return np.unpackbits(packed, count=end, bitorder="little")[values.offset :].view(np.bool_)


def is_present(values: pa.Array) -> Array:
    """Return a NumPy boolean for each value, true where it is not null."""
    if values.null_count == 0:
        return np.ones(len(values), np.bool_)
    return _flags(values.buffers()[0], values)


def numbers_of(values: pa.Array) -> Array:
    """Return values of fixed width as a NumPy array, with whatever lies under a null.

    `to_numpy` would import pandas.
    """
    kind, data = values.type, values.buffers()[1]
    if pa.types.is_boolean(kind):
        return _flags(data, values)
    if pa.types.is_timestamp(kind):
        name = f"datetime64[{kind.unit}]"
    elif pa.types.is_temporal(kind):
        name = f"i{kind.byte_width}"
    elif pa.types.is_fixed_size_binary(kind) or pa.types.is_decimal(kind):
        name = f"V{kind.byte_width}"
    else:
        name = f"{'f' if pa.types.is_floating(kind) else str(kind)[0]}{kind.byte_width}"
    return np.frombuffer(data or b"", name, len(values), values.offset * kind.byte_width)


def nullable(values: Array) -> pa.Array:
    """Convert integers to an Arrow array in which `null_marker` becomes null."""
    values = np.ascontiguousarray(values)
    buffers = [validity(values != null_marker(values.dtype)), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def with_null_markers(values: pa.Array) -> Array:
    """Convert Arrow integers to NumPy with `null_marker` for null, the reverse of `nullable`."""
    numbers = numbers_of(values)
    if values.null_count:
        numbers = np.where(is_present(values), numbers, null_marker(numbers.dtype))
    return read_only(numbers)


def read_only(values: Array) -> Array:
    """Return a read-only view.

    Numba compiles a kernel again for each mix of writable and read-only arguments.
    """
    view = values.view()
    view.flags.writeable = False
    return view


def strings(offsets: Array, data: Array, present: Array | None = None) -> pa.Array:
    """Make an Arrow string array from offsets and UTF-8 bytes, null where `present` is false."""
    mask = None if present is None else validity(present)
    buffers = [mask, _trimmed(offsets, len(offsets)), _trimmed(data, offsets[-1])]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def texts_of(values: Iterable[str]) -> pa.Array:
    """Convert Python strings to Arrow without `pa.array`, which would import pandas."""
    encoded = [value.encode() for value in values]
    lengths = np.array([len(value) for value in encoded], np.int32)
    return strings(offsets_of(lengths), np.frombuffer(b"".join(encoded), np.uint8))


def _trimmed(values: Array, length: int) -> pa.Buffer:
    """Return an array's start, copied if it is a small part of a buffer it would keep alive."""
    owner = values.base if isinstance(values.base, np.ndarray) else values
    return pa.py_buffer(values[:length].copy() if 2 * length < len(owner) else values[:length])


def offsets_of(lengths: Array) -> Array:
    """Turn lengths into Arrow's 32-bit offsets, which start at 0."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def lists(offsets: Array, values: Array) -> pa.Array:
    """Make an Arrow array of lists from their offsets, and from their entries end to end."""
    return pa.ListArray.from_arrays(as_arrow(offsets.astype(np.int32)), as_arrow(values))


def string_buffers(values: pa.Array) -> tuple[Array, Array]:
    """Return the offsets and bytes of a string array. A null is as long as an empty string."""
    _, offsets, data = values.buffers()
    width = 8 if values.type in (pa.large_string(), pa.large_binary()) else 4
    bounds = np.frombuffer(offsets, f"i{width}", len(values) + 1, width * values.offset)
    return read_only(bounds), read_only(np.frombuffer(data or b"", np.uint8))


def repeated(text: str, length: int, index: DTypeLike = np.int32) -> pa.Array:
    """Make a constant column, dictionary-encoded so that its size does not depend on the text."""
    indices = as_arrow(np.zeros(length, index))
    return pa.DictionaryArray.from_arrays(indices, texts_of([text]), safe=False)
