"""Fit the Arrow types that users' tables can have to Parquet, to DuckDB and to each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.util.arrays import string_buffers

_MICROSECONDS = pa.duration("us")
_PLAIN_TYPES = {
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
    pa.month_day_nano_interval(): _MICROSECONDS,
}
CAST_ERRORS = (pa.ArrowException, ValueError, TypeError, OverflowError)


def is_text(kind: pa.DataType) -> bool:
    """Tell whether a type holds strings, whatever the width of its offsets."""
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_bytes(kind: pa.DataType) -> bool:
    """Tell whether a type holds bytes of any length."""
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def is_ragged(kind: pa.DataType) -> bool:
    """Tell whether a type holds lists of any length."""
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def mapped_type(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Apply a change to a type, and then to each type inside it."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(mapped_type(field.type, change))

    kind = change(kind)
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), kind.list_size)
    if is_ragged(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(inner(kind.value_field))
    return kind


def without_maps(kind: pa.DataType) -> pa.DataType:
    """Turn each map in a type into a list of its keys and values."""

    def as_list(kind: pa.DataType) -> pa.DataType:
        if not pa.types.is_map(kind):
            return kind
        entry = pa.struct([kind.key_field, kind.item_field])
        return pa.list_(pa.field("element", entry, nullable=False))

    return mapped_type(kind, as_list)


def for_datasets(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that Hugging Face's `datasets` knows."""

    def change(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_decimal(kind) and kind.bit_width < 128:
            return pa.decimal128(kind.precision, kind.scale)
        return pa.binary() if pa.types.is_fixed_size_binary(kind) else kind

    return mapped_type(without_maps(kind), change)


def _plain(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return _PLAIN_TYPES.get(kind, kind)


def storable(schema: pa.Schema) -> pa.Schema:
    """Return a schema as it comes back from Parquet, or raise a DataError naming the column."""
    folded = Counter(name.lower() for name in schema.names)
    if repeated := [name for name in schema.names if folded[name.lower()] > 1]:
        raise DataError(f"it has two columns named {repeated[0]!r}.")
    return pa.schema(map(_storable_field, schema))


@lru_cache(maxsize=1 << 16)
def _storable_field(field: pa.Field) -> pa.Field:
    file = pa.BufferOutputStream()
    try:
        plain = pa.field(field.name, mapped_type(field.type, _plain), field.nullable)
        pq.ParquetWriter(file, pa.schema([plain])).close()
        return pq.read_schema(pa.BufferReader(file.getvalue())).field(0).remove_metadata()
    except (*CAST_ERRORS, OSError):
        raise DataError(f"Parquet cannot hold the column {field.name!r}, a {field.type}.") from None


def as_duckdb_reads(kind: pa.DataType) -> pa.DataType:
    """Return the type that DuckDB sees in a Parquet column of this type."""

    def change(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_fixed_size_list(kind):
            return pa.list_(kind.value_field)
        if pa.types.is_decimal(kind):
            return (
                pa.float64() if kind.precision > 38 else pa.decimal128(kind.precision, kind.scale)
            )
        return pa.float32() if pa.types.is_float16(kind) else kind

    return mapped_type(kind, change)


def for_duckdb(rows: pa.Table) -> pa.Table:
    """Cast the few types that DuckDB cannot take from Arrow."""
    return conformed(rows, duckdb_schema(rows.schema))


def duckdb_schema(schema: pa.Schema) -> pa.Schema:
    """Return a schema with the types that DuckDB sees."""
    return pa.schema(field.with_type(as_duckdb_reads(field.type)) for field in schema)


def size_of(rows: pa.Table) -> int:
    """Count the bytes of some rows in memory, alike however they are chunked and buffered."""
    return sum(_size(chunk) for column in rows.columns for chunk in column.chunks)


def _size(values: pa.Array) -> int:
    kind, count = values.type, len(values)
    if count == 0 or pa.types.is_null(kind):
        return 0
    if is_text(kind) or is_bytes(kind):
        offsets = string_buffers(values)[0]
        return 4 * count + int(offsets[-1] - offsets[0])
    if pa.types.is_struct(kind):
        return sum(map(_size, values.flatten()))
    if pa.types.is_nested(kind):
        lists = values.cast(without_maps(kind)) if pa.types.is_map(kind) else values
        return 4 * count + _size(lists.flatten())
    return count * -(-int(kind.bit_width) // 8)


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give rows this schema, with nulls in the columns that they lack."""
    if rows.schema == schema:
        return rows
    columns, present = [], set(rows.column_names)
    for field in schema:
        values = rows[field.name] if field.name in present else pa.nulls(len(rows))
        if values.null_count and not field.nullable:
            raise DataError(f"the column {field.name!r} holds a null, and must not.")
        try:
            if values.type == pa.month_day_nano_interval():
                values = _as_durations(values)
            columns.append(values if values.type == field.type else values.cast(field.type))
        except CAST_ERRORS as error:
            raise DataError(f"the column {field.name!r} is no {field.type}: {error}") from None
    return pa.table(columns, schema=schema)


def _as_durations(intervals: pa.ChunkedArray) -> pa.Array:
    """Convert intervals to durations. Arrow can neither cast them nor write them to Parquet."""
    values = intervals.combine_chunks()
    layout = [("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")]
    parts = np.frombuffer(values.buffers()[1] or b"", layout, len(values), 16 * values.offset)
    is_null = values.is_null().to_numpy(zero_copy_only=False)
    if parts["months"][~is_null].any():
        raise ValueError("an interval of months has no fixed length.")
    microseconds = parts["days"].astype(np.int64) * 86_400_000_000 + parts["nanoseconds"] // 1000
    return pa.array(microseconds, _MICROSECONDS, mask=is_null)


def merged(schemas: Sequence[pa.Schema], is_lenient: bool) -> pa.Schema:
    """Join schemas whose columns agree, where a column of only nulls agrees with any type.

    With `is_lenient`, some schemas may lack a column, and whole numbers may meet fractions.
    """
    first, *others = schemas = list(dict.fromkeys(schemas))
    if not others:
        return first
    for other in () if is_lenient else others:
        if unshared := set(first.names).symmetric_difference(other.names):
            raise DataError(f"{min(unshared)!r} is there only at times.")
    fields, spellings = [], dict[str, str]()
    by_name = defaultdict[str, list[pa.Schema]](list)
    for field in chain(*schemas):
        by_name[field.name].append(pa.schema([field]))
    for name, found in by_name.items():
        if (earlier := spellings.setdefault(name.lower(), name)) != name:
            raise DataError(f"{earlier!r} is also spelt {name!r}.")
        # Permissive promotion would turn a column of text into bytes.
        has_bytes = any(is_bytes(schema.types[0]) for schema in found)
        try:
            promotion = "permissive" if is_lenient and not has_bytes else "default"
            field = pa.unify_schemas(found, promote_options=promotion).field(0)
        except CAST_ERRORS:
            kinds = dict.fromkeys(str(schema.types[0]) for schema in found)
            raise DataError(f"{name!r} is {' and then '.join(kinds)}.") from None
        fields.append(field.with_nullable(field.nullable or len(found) < len(schemas)))
    return pa.schema(fields)


def agreed_schema(maker: str, schemas: Sequence[pa.Schema], is_lenient: bool) -> pa.Schema:
    """Merge the schemas of what a user's function gave, or say how they differ."""
    try:
        return merged(schemas, is_lenient)
    except DataError as error:
        raise DataError(f"the columns from {maker} change between batches: {error}") from None
