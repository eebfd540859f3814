"""Read a CSV file as rows of `documents` or `records`."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.delimited.layout import HEAD_BYTES, Layout, is_filled, layout_of, place_among
from corpus_assets.delimited.rows import BLOCK_CHARACTERS, BLOCK_ROWS, Row, split_rows
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.text.options import CsvOptions
from corpus_assets.text.readers.fields import OWN_FIELDS, Block, required_place
from corpus_assets.util.decoding import decoded
from corpus_assets.util.messages import listed
from corpus_assets.util.streams import Stream


def read_csv(options: CsvOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of rows, and yield for each a call that parses it."""
    stream = decoded(stream, options.encoding, options.encoding_errors)
    wanted = [*options.text_fields, *options.columns]
    layout = layout_of(options, stream.peek(HEAD_BYTES), wanted, options.header_row)
    if not layout.names and not stream.peek(1):
        return
    for key, names in [("text_field", options.text_fields), ("columns", [*options.columns])]:
        for name in names:
            required_place(layout.names, name, key)
    held, size, header, doubt = list[Row](), 0, list[str](), ""
    for number, row in enumerate(split_rows(options, stream, layout), 1):
        if number <= layout.above:
            if header and not (doubt or options.header_row or header[0].startswith("sep=")):
                doubt = (
                    f"the rows above its header ({listed(layout.names)}) are passed over, from "
                    f"{header[0][:60]!r} on. If that is wrong, set `header_row`."
                )
            header = row.cells
        elif row.cells != header or len(header) < 2:  # files that were joined repeat the header
            held.append(row)
            size += len(row.raw)
        if len(held) == BLOCK_ROWS or size >= BLOCK_CHARACTERS:
            yield partial(_parse, options, layout, held)
            held, size = [], 0
    yield lambda: _parse(options, layout, held)._replace(
        doubts={"title": (0, doubt)} if doubt else {}
    )


def _parse(options: CsvOptions, layout: Layout, given: list[Row]) -> Parsed:
    names, sound, rejects = layout.names, dict[int, Row](), []
    for number, row in enumerate(given, 1):
        if row.fault or len(row.cells) < len(names) or is_filled(row.cells[len(names) :]):
            detail = row.fault or f"it has {len(row.cells)} cells for {listed(names)}"
            rejects.append(RejectedRecord.of(number, "bad_csv", detail, row.raw.encode()))
        else:
            sound[number] = row
    rows = list(sound.values())
    block = Block(np.array(list(sound), np.int64), lambda row: rows[row].raw.encode())

    def cells_of(place: int) -> pa.Array:
        return pa.array([row.cells[place] or None for row in rows], pa.string())

    declared = {name: required_place(names, name, "columns") for name in options.columns}
    cells = {name: cells_of(place) for name, place in declared.items()}
    for name, kind in options.column_types.items():
        if layout.delimiter == ";" and pa.types.is_floating(kind):  # as where 0.5 is written 0,5
            cells[name] = _with_decimal_points(cells[name])
    typed = block.typed(options, cells)
    if options.gives_records:
        by_place = {place: (name, typed[name]) for name, place in declared.items()}
        columns = dict(by_place.get(p) or (name, cells_of(p)) for p, name in enumerate(names))
        return block.parsed(len(given), block.records(columns), rejects)
    texts = {name: required_place(names, name, "text_field") for name in options.text_fields}
    ours = {name: p for name in OWN_FIELDS if (p := place_among(names, name)) is not None}
    own = {name: cells_of(place) for name, place in ours.items()}
    if left := sorted(
        {*range(len(names))}.difference(*(p.values() for p in (declared, texts, ours)))
    ):
        others = ({names[place]: row.cells[place] for place in left} for row in rows)
        own["meta"] = pa.array(map(_AS_JSON, others), pa.string())
    text = block.text({n: cells_of(place) for n, place in texts.items()}, options.max_record_bytes)
    return block.parsed(len(given), block.documents(text, own, typed), rejects)


def _with_decimal_points(cells: pa.Array) -> pa.Array:
    """Beside decimal commas a point marks thousands, so such a cell is left to be rejected."""
    if not pc.any(pc.match_substring(cells, ",")).as_py():
        return cells
    spelt = pc.replace_substring_regex(cells, r"^\s*(-?[1-9]\d{0,2}\.\d{3})\s*$", r"\1 (ambiguous)")
    return pc.replace_substring(spelt, ",", ".")


_AS_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
