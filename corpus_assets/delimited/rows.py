"""Split a delimited file into rows. Python's csv module splits the cells."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from corpus_assets.delimited.layout import Layout, is_filled, rows_of
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.errors import DataError
from corpus_assets.spec.options import too_long
from corpus_assets.util.stream_file import StreamFile
from corpus_assets.util.streams import CHUNK_BYTES, Stream

BLOCK_ROWS, BLOCK_CHARACTERS = 1 << 14, 4 << 20  # a reader ends a block at either


class Row(NamedTuple):
    """A row has its cells and its text. One that cannot be split has a fault and no cells."""

    cells: list[str]
    raw: str
    fault: str = ""


def split_rows(options: DelimitedOptions, stream: Stream, layout: Layout) -> Iterator[Row]:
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
                yield Row(cells, "".join(taken))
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
            yield Row([], "".join(taken), fault)
        first, size = first + len(taken), 0
        taken.clear()
