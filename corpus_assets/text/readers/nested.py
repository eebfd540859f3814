"""Find the field that a name such as `metadata.url` leads to."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.delimited.layout import place_among
from corpus_assets.errors import DataError
from corpus_assets.text.options import FieldOptions
from corpus_assets.util.decoding import as_utf8
from corpus_assets.util.messages import unknown


class Place(NamedTuple):
    """A place is a column of a file, and the keys that lead further into its values."""

    column: str
    keys: Sequence[str] = ()


def place_of(names: Sequence[str], wanted: str, setting: str) -> Place:
    """Find the field that a key of corpus.toml names. A column with the whole name comes first."""
    for column, *keys in ([wanted], wanted.split(".")):
        if (place := place_among(names, column)) is not None:
            return Place(names[place], keys)
    cure = ' Name another, or set tables = ["records"].' * (setting == "text_field")
    raise DataError(f"for `{setting}`, it has an {unknown('column', wanted, names)}{cure}")


def own_places(options: FieldOptions, names: Sequence[str]) -> dict[str, Place]:
    """Find the fields for `url` and `timestamp`. A file may lack those that no key names."""
    return {
        own: place_of(names, name, f"{own}_field")
        for own, name in options.own_fields.items()
        if name != own or place_among(names, own) is not None
    }


def values_under(values: pa.Array, keys: Sequence[str]) -> pa.Array:
    """Follow keys into structs, maps or strings of JSON. A value that lacks them gives null."""
    if not keys or pa.types.is_null(values.type):
        return values
    if values.type == pa.string():
        return pa.array([_in_json(text, keys) for text in values.to_pylist()], pa.string())
    if pa.types.is_map(values.type) and values.type.key_type == pa.string():
        return values_under(pc.map_lookup(values, keys[0], "last"), keys[1:])
    names = values.type.names if pa.types.is_struct(values.type) else []
    if (place := place_among(names, keys[0])) is None:
        raise DataError(f"a {values.type} has an {unknown('key', keys[0], names)}")
    return values_under(pc.struct_field(values, place), keys[1:])


def _in_json(text: str | None, keys: Sequence[str]) -> bytes | None:
    try:
        value = json.loads(text or "{}")
        for key in keys:
            value = value[key]
    except (KeyError, TypeError, ValueError, RecursionError):
        return None
    if value is None:
        return None
    return as_utf8(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
