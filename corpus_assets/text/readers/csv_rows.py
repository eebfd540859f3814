"""Read a CSV file as rows of `documents` or `records`."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.delimited.layout import HEAD_BYTES, Layout, layout_of
from corpus_assets.delimited.rows import RowBlock, row_blocks
from corpus_assets.errors import DataError, UnsettledError
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.text.options import CsvOptions
from corpus_assets.text.readers.fields import Block
from corpus_assets.text.readers.nested import Place, own_places, place_of, values_under
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream

# By delimiter, a cell that shows that 0.5 is written 0,5. Between tabs, 1,000 may be a thousand.
_DECIMAL_COMMA = {";": ",", "\t": r"^\s*-?(0,\d+|\d+,(\d\d?|\d{4,}))\s*$"}


class _Places(NamedTuple):
    texts: dict[str, Place]
    declared: dict[str, Place]
    own: dict[str, Place]


def read_csv(options: CsvOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of rows, and yield for each a call that parses it."""
    stream = decoded(stream, options.encoding, options.encoding_errors)
    wanted = [*options.text_fields, *options.columns]
    layout = layout_of(options, stream.peek(HEAD_BYTES), wanted, options.header_row)
    if not layout.names:
        if stream.peek(HEAD_BYTES).strip(b' \t\r\n",;'):
            problem = f"its row {layout.above or 1} cannot be read as the header."
            raise DataError(f"{problem} See `header_row` and `quoted`.")
        return
    if layout.like_data:
        raise UnsettledError(
            f"its row {layout.above} may be data and not a header, since {layout.like_data[:60]!r} "
            "is like the cells below it. Set `header_row` to the header's number. If there is "
            "none, set header_row = 0, which names the columns column_1, column_2 and so on.",
            ("header_row", 0),
        )
    places = _places(options, layout.names)
    on_title = "" if options.header_row else "If that is wrong, set `header_row`."
    for rows in row_blocks(options, stream, layout, on_title):
        yield partial(_parse, options, layout, places, rows)


def _places(options: CsvOptions, names: list[str]) -> _Places:
    texts = {name: place_of(names, name, "text_field") for name in options.text_fields}
    declared = {name: place_of(names, name, "columns") for name in options.columns}
    return _Places(texts, declared, own_places(options, names))


def _parse(options: CsvOptions, layout: Layout, places: _Places, given: RowBlock) -> Parsed:
    names, count = layout.names, len(given.rows)
    sound = {place + 1: row for place, row in enumerate(given.rows) if place not in given.faults}
    rejects = [
        RejectedRecord.of(place + 1, "bad_csv", fault, given.rows[place].raw.encode())
        for place, fault in given.faults.items()
    ]
    rows = list(sound.values())
    block = Block(np.array(list(sound), np.int64), lambda row: rows[row].raw.encode())

    def cells_of(place: Place) -> pa.Array:
        index = names.index(place.column)
        cells = pa.array([row.cells[index] or None for row in rows], pa.string())
        return values_under(cells, place.keys)

    texts, cells, own = ({name: cells_of(p) for name, p in some.items()} for some in places)
    for name, kind in options.column_types.items():
        if kind == pa.string():  # Of the spellings of null, only this one is never meant as text.
            cells[name] = pc.if_else(pc.equal(cells[name], "\\N"), None, cells[name])
        if layout.delimiter in _DECIMAL_COMMA and pa.types.is_floating(kind):
            cells[name] = _with_decimal_points(cells[name], _DECIMAL_COMMA[layout.delimiter])
    typed = block.typed(options, cells)
    taken = {p.column: name for some in places for name, p in some.items() if not p.keys}
    if options.gives_records:
        columns = {
            taken.get(n, n): typed[taken[n]] if n in taken else cells_of(Place(n)) for n in names
        }
        records = block.records(columns | typed)
        return block.parsed(count, records, rejects)._replace(doubts=given.doubts)
    if left := {name: index for index, name in enumerate(names) if name not in taken}:
        others = ({name: row.cells[index] for name, index in left.items()} for row in rows)
        own["meta"] = pa.array(map(_AS_JSON, others), pa.string())
    text = block.text(texts, options.max_record_bytes)
    documents = block.documents(text, own, typed)
    return block.parsed(count, documents, rejects)._replace(doubts=given.doubts)


def _with_decimal_points(cells: pa.Array, decimal_comma: str) -> pa.Array:
    """Turn decimal commas into points. Beside them 1.000 is unclear, so it is made to fail."""
    if not pc.any(pc.match_substring_regex(cells, decimal_comma)).as_py():
        return cells
    spelt = pc.replace_substring_regex(cells, r"^\s*(-?[1-9]\d{0,2}\.\d{3})\s*$", r"\1 (ambiguous)")
    return pc.replace_substring(spelt, ",", ".")


_AS_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
