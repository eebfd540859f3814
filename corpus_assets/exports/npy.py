"""SPLIT/COLUMN.npy, which `numpy.load` can map. Nothing in them is pickled."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.exports.job import Export, Format
from corpus_assets.spec.columns import WIDTH
from corpus_assets.training.read.batches import as_batch
from corpus_assets.util.arrays import Array, numbers_of, string_buffers

_OFFSETS = "_offsets"


class GrowingArray:
    """NumPy pads a header so that the first axis can grow in place."""

    def __init__(self, path: Path, like: Array) -> None:
        self._file, self._like, self._length = path.open("wb"), like[:0], 0
        self._write_header()

    def add(self, values: Array) -> None:
        self._file.write(np.ascontiguousarray(values, self._like.dtype).tobytes())
        self._length += len(values)

    def close(self) -> None:
        with self._file:
            self._file.seek(0)
            self._write_header()

    def _write_header(self) -> None:
        shape = self._length, *self._like.shape[1:]
        header = {"descr": self._like.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._file, header)


def _arrays(field: pa.Field, values: pa.Array) -> Iterator[tuple[str, Array]]:
    """Of something ragged, its entries end to end, and for now their number in each row."""
    name, kind = field.name, field.type
    if pa.types.is_struct(kind):
        for member, entries in zip(kind, values.flatten(), strict=True):
            yield from _arrays(member.with_name(f"{name}.{member.name}"), entries)
    elif pa.types.is_string(kind):
        offsets, data = string_buffers(values.fill_null("") if values.null_count else values)
        yield name, data[offsets[0] : offsets[-1]]
        yield name + _OFFSETS, np.diff(offsets)
        if field.nullable:
            yield f"{name}_valid", numbers_of(values.is_valid())
    elif pa.types.is_list(kind) and WIDTH not in (field.metadata or {}):
        for inner, array in _arrays(kind.value_field.with_name(name), values.flatten()):
            yield inner.replace(name + _OFFSETS, f"{name}_entry{_OFFSETS}"), array
        yield name + _OFFSETS, numbers_of(values.value_lengths().fill_null(0))
    else:
        yield from as_batch({name: values}, pa.schema([field])).items()


def _write(export: Export) -> None:
    for split, scan in export.splits.items():
        (folder := export.folder / split).mkdir()
        files, ends = dict[str, GrowingArray](), Counter[str]()
        with ExitStack() as stack:
            for batch in export.batches(split):
                for field in scan.schema:
                    for name, values in _arrays(field, batch[field.name]):
                        if name.endswith(_OFFSETS):
                            values = np.cumsum(np.append(ends[name], values), dtype=np.int64)
                            ends[name], values = values[-1], values[name in files :]
                        if name not in files:
                            file = GrowingArray(folder / f"{name}.npy", values)
                            files[name] = stack.enter_context(closing(file))
                        files[name].add(values)


NPY = Format(_write)
