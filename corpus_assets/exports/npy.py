"""Export a table as SPLIT/COLUMN.npy files, which `numpy.load` can map. Nothing is pickled."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError
from corpus_assets.exports.job import Export
from corpus_assets.spec.columns import WIDTH
from corpus_assets.training.read.batches import as_batch
from corpus_assets.util.arrays import Array, numbers_of, string_buffers
from corpus_assets.util.arrow_types import is_bytes, is_text, without_maps

_OFFSETS = "_offsets"


class GrowingArray:
    """Append to a .npy file. NumPy pads its header so that the first axis can grow in place."""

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
    """Yield a column's arrays. For ragged values, `_offsets` holds lengths, to be summed later."""
    name, kind = field.name, field.type
    if pa.types.is_struct(kind):
        for member, entries in zip(kind, values.flatten(), strict=True):
            is_nullable = member.nullable or field.nullable
            yield from _arrays(pa.field(f"{name}.{member.name}", member.type, is_nullable), entries)
    elif is_text(kind) or is_bytes(kind):
        offsets, data = string_buffers(values.fill_null("") if values.null_count else values)
        yield name, data[offsets[0] : offsets[-1]]
        yield name + _OFFSETS, np.diff(offsets)
        if field.nullable:
            yield f"{name}_valid", numbers_of(values.is_valid())
    elif pa.types.is_null(kind):
        yield f"{name}_valid", np.zeros(len(values), np.bool_)
    elif not _is_rectangular(kind) and WIDTH not in (field.metadata or {}):
        lists = values.cast(without_maps(kind))
        for inner, array in _arrays(lists.type.value_field.with_name(name), lists.flatten()):
            is_offsets = re.fullmatch(f"{re.escape(name)}(_entry)*{_OFFSETS}", inner)
            yield f"{name}_entry{inner[len(name) :]}" if is_offsets else inner, array
        yield name + _OFFSETS, numbers_of(pc.list_value_length(lists).fill_null(0))
    else:
        yield from as_batch({name: values}, pa.schema([field])).items()


def _is_rectangular(kind: pa.DataType) -> bool:
    while pa.types.is_fixed_size_list(kind):
        kind = kind.value_type
    return not (
        pa.types.is_nested(kind) or is_text(kind) or is_bytes(kind) or pa.types.is_null(kind)
    )


def write_npy(export: Export) -> None:
    for split, scan in export.splits.items():
        (folder := export.folder / split).mkdir()
        schema = scan.schema
        files, ends = dict[str, GrowingArray](), Counter[str]()
        with ExitStack() as stack:
            for batch in export.batches(split):
                arrays = [found for f in schema for found in _arrays(f, batch[f.name])]
                for name, count in Counter(name for name, *_ in arrays).items():
                    if count > 1:
                        raise ConfigError(f"Two columns would share {name}.npy. Leave one out.")
                for name, values in arrays:
                    if name.endswith(_OFFSETS) and name not in schema.names:
                        values = np.cumsum(np.append(ends[name], values), dtype=np.int64)
                        ends[name], values = values[-1], values[name in files :]
                    if name not in files:
                        file = GrowingArray(folder / f"{quote(name, safe='')}.npy", values)
                        files[name] = stack.enter_context(closing(file))
                    files[name].add(values)
