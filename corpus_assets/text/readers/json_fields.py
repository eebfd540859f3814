"""Finish the rows of JSON records that need more than the kernel gives."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.spec.columns import LABELS
from corpus_assets.text.options import JsonlOptions
from corpus_assets.text.readers.fields import Block, columns_from
from corpus_assets.text.readers.nested import values_under
from corpus_assets.util.arrays import Array, booleans, numbers_of
from corpus_assets.util.arrow_types import conformed, storable
from corpus_assets.util.decoding import as_utf8

_OF_AN_EXPORT = {"doc_id", "meta", "file", "record"}


def rows_from(
    options: JsonlOptions,
    block: Block,
    cells: Mapping[str, pa.Array],
    meta: pa.Array,
    is_json: Mapping[str, Array],
) -> pa.Table:
    """Make the rows from cells by key. `is_json` flags the cells that held no string."""
    cells = {name: _or_nested(name, cells, meta) for name in cells}
    typed = block.typed(options, cells)
    if options.gives_records:
        others = [_loaded(text or "{}") for text in meta.to_pylist()]
        try:
            rows = block.records(typed | columns_from(others))
            return conformed(rows, storable(rows.schema))
        except DataError as error:
            raise DataError(
                f'{error} To keep a key as text, make it a "string" in `columns`.'
            ) from None
    fields = {key: _as_lines(cells[key], is_json[key]) for key in options.text_fields}
    own = {own: cells[key] for own, key in options.own_fields.items()} | {"meta": meta}
    return block.documents(block.text(fields, options.max_record_bytes), own, typed)


def _or_nested(name: str, cells: Mapping[str, pa.Array], meta: pa.Array) -> pa.Array:
    """Take a name with dots for a path, in the records that have no key of that whole name."""
    first, *keys = name.split(".")
    if not (keys and cells[name].null_count):
        return cells[name]
    nested = (
        values_under(cells[first], keys) if first in cells else values_under(meta, [first, *keys])
    )
    return pc.coalesce(cells[name], nested)


def _loaded(text: str) -> Any:
    """Parse JSON, with U+FFFD for half of a surrogate pair as in the kernel."""
    if "\\ud" not in text and "\\uD" not in text:
        return json.loads(text)
    return json.loads(as_utf8(json.dumps(json.loads(text), ensure_ascii=False)))


def _as_lines(cells: pa.Array, is_json: Array) -> pa.Array:
    """Give a list, such as a question's choices, a line for each of its entries."""

    def lines(cell: str) -> str:
        entries = _loaded(cell) if cell.startswith("[") else [cell]
        own = (e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in entries)
        return "\n".join(own)

    chosen = booleans(is_json)
    new = pa.array(map(lines, cells.filter(chosen).to_pylist()), pa.string())
    return pc.replace_with_mask(cells, chosen, new)


def as_before_export(rows: pa.Table) -> pa.Table:
    """Give the rows that come from one of our exports the `doc_id` and `meta` that they had."""
    if rows["meta"].null_count == len(rows):
        return rows
    is_like = pc.starts_with(rows["meta"], '{"doc_id":').combine_chunks()
    if not is_like.true_count:
        return rows
    ids, metas = rows["doc_id"].to_pylist(), rows["meta"].to_pylist()
    for row in np.flatnonzero(numbers_of(is_like.fill_null(False))).tolist():
        ids[row], metas[row] = _restored(metas[row]) or (ids[row], metas[row])
    for name, values in [("doc_id", ids), ("meta", metas)]:
        field = rows.schema.field(name)
        rows = rows.set_column(rows.column_names.index(name), field, pa.array(values, field.type))
    return rows


def _restored(meta: str) -> tuple[int, str | None] | None:
    try:
        given: dict[str, Any] = json.loads(meta)
        doc_id, own = given["doc_id"], given["meta"]
        if not (
            given.keys() >= _OF_AN_EXPORT and type(doc_id) is int and -(2**63) <= doc_id < 2**63
        ):
            return None
        inner = json.loads(own or "{}")
        ours = (*_OF_AN_EXPORT, *LABELS)
        others = {k: v for k, v in given.items() if k not in ours and v is not None}
        return doc_id, json.dumps(inner | others) if others else own
    except (KeyError, TypeError, ValueError, RecursionError):
        return None
