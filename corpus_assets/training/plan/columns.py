"""Choose the columns that a loader reads from a table, or from all tables of a mix."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import schema_of, without_clashes
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import listed, unknown

SOURCE_COLUMN = "source"  # A mix has this column, and renames a table's own.
_SIZES = re.compile(r"large_|\bu(?=int)|(?<=int)\d+|half| not null")


def chosen_schema(
    tables: Sequence[Table], columns: Sequence[str] | None, is_mix: bool
) -> pa.Schema:
    """Choose the columns to read: by default, those that all the tables have and give unasked."""
    schemas = [schema_of(table.stored_columns) for table in tables]
    on_request = {c.name for table in tables for c in table.stored_columns if c.is_on_request}
    shared = [name for name in schemas[0].names if all(_has(own, name) for own in schemas)]
    for name, stand_in in domains().stand_ins.items():
        if (
            name not in shared
            and stand_in.reads in shared
            and any(name in s.names for s in schemas)
        ):
            shared.append(name)
    stored_names = {name: name for name in shared}
    if is_mix and any(SOURCE_COLUMN in own.names for own in schemas):
        stored_names.pop(SOURCE_COLUMN, None)
        stored_names[own_source_name(shared)] = SOURCE_COLUMN
    usual = [name for name in stored_names if name not in on_request]
    asked = [columns] if isinstance(columns, str) else usual if columns is None else columns
    if len(asked) == 0:
        raise ConfigError(f"`columns` is empty. Choose from {listed(stored_names)}.")
    wanted = [n for n in dict.fromkeys(map(str, asked)) if not (is_mix and n == SOURCE_COLUMN)]
    for name in wanted:
        if name not in stored_names and any(name in own.names for own in schemas):
            raise ConfigError(f"The mix's tables do not all have the column {name!r}.")
        if name not in stored_names:
            raise ConfigError(unknown("column", name, stored_names))
    return pa.schema([_joined(stored_names[name], schemas) for name in wanted])


def shared_fields(tables: Iterable[Table]) -> pa.Schema:
    """Give the columns that all the tables have with one type, which an encoding may read."""
    first, *others = (schema_of(table.stored_columns) for table in tables)
    alike = (
        f.name
        for f in first
        if all(_has(s, f.name) and s.field(f.name).type == f.type for s in others)
    )
    return pa.schema([_joined(name, [first, *others]) for name in alike])


def own_source_name(names: Iterable[str]) -> str:
    """Name the tables' own column `source` in a mix that has these other columns."""
    return without_clashes([SOURCE_COLUMN], [*names, SOURCE_COLUMN])[0]


def _has(schema: pa.Schema, name: str) -> bool:
    return bool(schema.get_field_index(name) >= 0)  # `schema.names` would make a list each time.


def _joined(name: str, schemas: Sequence[pa.Schema]) -> pa.Field:
    """Give a column a type that holds the values of all tables, if they differ only in size."""
    fields = [own.field(name) for own in schemas if _has(own, name)]
    typed = [field for field in fields if not pa.types.is_null(field.type)] or fields
    kinds = list(dict.fromkeys(str(field.type) for field in typed))
    sorts = {_SIZES.sub("", kind).replace("double", "float") for kind in kinds}
    if len(sorts) > 1 or (len(kinds) > 1 and any("uint64" in kind for kind in kinds)):
        raise ConfigError(
            f"The mix's tables have the column {name!r} as {' and as '.join(kinds)}. Cast it in a "
            "query, or leave it out of `columns` (--column)."
        )
    field = pa.unify_schemas([pa.schema([f]) for f in typed], promote_options="permissive").field(0)
    is_padded = all(own.metadata == field.metadata for own in typed)  # to one length
    field = field if is_padded else field.remove_metadata()
    return field.with_nullable(field.nullable or len(typed) < len(schemas))
