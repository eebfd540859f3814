"""Tell from a file's start how its records are laid out, and which fields they have."""

import csv
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.delimited.layout import HEAD_BYTES, layout_of, place_among
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.util.decoding import decode_file

GAME_FIELDS = ("pgn", "movetext", "moves")  # The first of them that a record has holds its game.
PLACEMENT = r"(?:[1-8pnbrqkPNBRQK]{1,8}/){7}[1-8pnbrqkPNBRQK]{1,8}"
_MARK = rb"(?:\xef\xbb\xbf)?"
STARTS_JSON = re.compile(_MARK + rb"\s*(?:\{|\[\s*[{\]])")
STARTS_GAMES_LIST = re.compile(_MARK + rb'\s*\{\s*"games"\s*:\s*\[')  # as chess.com replies
STARTS_FENS = re.compile(_MARK + rb'(?:\s|#[^\r\n]*+)*+"?%b\s+[wb]\s' % PLACEMENT.encode())
_MOST_SAMPLED = 200


def named(names: Iterable[str], *wanted: str | None) -> str | None:
    """Find the first of the wanted fields that is there, whatever its case."""
    given = list(names)
    places = (place_among(given, name) for name in wanted if name)
    return next((given[place] for place in places if place is not None), None)


def first_records(start: bytes, file: BinaryIO | None) -> list[dict[str, Any]]:
    """Read some records from the start of a file of any layout, as far as that is easy."""
    records = list[Any]()
    with suppress(OSError, ValueError, OverflowError, RecursionError, csv.Error, pa.ArrowException):
        if is_parquet(start):
            parquet = pq.ParquetFile(file or pa.BufferReader(start), buffer_size=1 << 18)
            batches = parquet.iter_batches(_MOST_SAMPLED, use_threads=False)
            return list(next(batches).to_pylist()) if parquet.metadata.num_rows else []
        text = decode_file(start[:HEAD_BYTES], errors="replace")
        if not STARTS_JSON.match(head := text.encode()):
            layout = layout_of(DelimitedOptions(), head)
            rows = csv.reader(text.splitlines()[:_MOST_SAMPLED], delimiter=layout.delimiter)
            below = [row for row in rows if any(row)][layout.above :]
            return [dict(zip(layout.names, row, strict=False)) for row in below]
        end, decoder = text.index("[") if STARTS_GAMES_LIST.match(head) else 0, json.JSONDecoder()
        while len(records) < _MOST_SAMPLED:
            record, end = decoder.raw_decode(text, text.index("{", end))
            records.append(record)
    return records
