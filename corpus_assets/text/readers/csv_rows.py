"""Read a CSV file as rows of `documents` or `records`. Python's csv module splits the cells."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.spec.options import too_long
from corpus_assets.text.options import CsvOptions
from corpus_assets.text.readers.csv_layout import HEAD_BYTES, Layout, is_filled, layout_of, rows_of
from corpus_assets.text.readers.fields import OWN_FIELDS, Block, place_among, required_place
from corpus_assets.text.readers.stream_file import StreamFile
from corpus_assets.util.decoding import decoded
from corpus_assets.util.messages import listed
from corpus_assets.util.streams import CHUNK_BYTES, Stream

_BLOCK_ROWS, _BLOCK_CHARACTERS = 1 << 14, 4 << 20


class _Row(NamedTuple):
    cells: list[str]
    raw: str
    fault: str = ""


def read_csv(options: CsvOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of rows, and yield for each a call that parses it."""
    stream = decoded(stream, options.encoding, options.encoding_errors)
    csv.field_size_limit(max(csv.field_size_limit(), options.max_record_bytes))
    if not (layout := layout_of(options, stream.peek(HEAD_BYTES))).names and not stream.peek(1):
        return
    for key, names in [("text_field", options.text_fields), ("columns", [*options.columns])]:
        for name in names:
            required_place(layout.names, name, key)
    held, size, header, doubt = list[_Row](), 0, list[str](), ""
    for number, row in enumerate(_rows(options, stream, layout), 1):
        if number <= layout.above:
            if header and not (doubt or options.header_row or header[0].startswith("sep=")):
                doubt = (
                    f"the rows above its header ({listed(layout.names)}) are passed over, from "
                    f"{header[0][:60]!r} on. If that is wrong, set `header_row`."
                )
            header = row.cells
        elif row.cells != header or len(header) < 2:  # which comes again in files that were joined
            held.append(row)
            size += len(row.raw)
        if len(held) == _BLOCK_ROWS or size >= _BLOCK_CHARACTERS:
            yield partial(_parse, options, layout, held)
            held, size = [], 0
    yield lambda: _parse(options, layout, held)._replace(
        doubts={"title": (0, doubt)} if doubt else {}
    )


def _rows(options: CsvOptions, stream: Stream, layout: Layout) -> Iterator[_Row]:
    """Yield the rows that are not empty. Every line end becomes a line feed, in cells too."""
    file = io.TextIOWrapper(io.BufferedReader(StreamFile(stream), CHUNK_BYTES), "utf-8")
    limit, taken, first, size, has_ended = options.max_record_bytes, list[str](), 1, 0, False

    def lines() -> Iterator[str]:
        nonlocal size, has_ended
        while line := file.readline(limit + 1):
            if (size := size + len(line)) > limit:
                raise DataError(too_long(f"the row that starts in line {first:,}", limit))
            taken.append(line if taken else line.removeprefix("\ufeff"))
            yield taken[-1]
        has_ended = True

    reader = rows_of(lines(), layout.delimiter, options.quoted, layout.is_spaced)
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            if is_filled(cells):
                yield _Row(cells, "".join(taken))
        except csv.Error:
            if has_ended:
                raise DataError(
                    f"the file is cut off, or a quote in the row from line {first:,} is never "
                    "closed. If its quotes are plain text, set quoted = false."
                ) from None
            place = (
                f"lines {first:,} to {first + len(taken) - 1:,}" if taken[1:] else f"line {first:,}"
            )
            fault = f"in {place}, a cell goes on after its closing quote; see `quoted`"
            yield _Row([], "".join(taken), fault)
        first, size = first + len(taken), 0
        taken.clear()


def _parse(options: CsvOptions, layout: Layout, given: list[_Row]) -> Parsed:
    names, sound, rejects = layout.names, dict[int, _Row](), []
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
