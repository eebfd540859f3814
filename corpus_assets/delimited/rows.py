"""Split a delimited file into rows. Python's csv module splits the cells."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from corpus_assets.delimited.layout import Layout, is_filled, rows_of, without_backslashes
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.errors import DataError, UnsettledError
from corpus_assets.spec.options import too_long
from corpus_assets.util.messages import listed
from corpus_assets.util.stream_file import StreamFile
from corpus_assets.util.streams import CHUNK_BYTES, Stream

BLOCK_ROWS, BLOCK_CHARACTERS = 1 << 14, 4 << 20  # A block ends at either limit.
_BACKSLASH = re.compile(r'\\"(?!"[^,;|\t\n])')  # JSON in an ordinary cell has \"" before its text.
_MIXED = "some cells hold bare quotes, so the quotes around others may be plain text too."


class Row(NamedTuple):
    """A row has its cells and its text. A row that cannot be split has a fault and no cells."""

    cells: list[str]
    raw: str
    fault: str = ""
    doubt: str = ""  # a warning about a row that may be several


class RowBlock(NamedTuple):
    """A block has rows of data, the reason for each that is misshapen, and warnings by subject."""

    rows: list[Row]
    faults: dict[int, str]  # by the row's place
    doubts: dict[str, tuple[int, str]]


def row_blocks(
    options: DelimitedOptions, stream: Stream, layout: Layout, on_title: str = ""
) -> Iterator[RowBlock]:
    """Cut the rows below the header into blocks. With advice in `on_title`, a title warns."""
    block, size, header = RowBlock([], {}, {}), 0, list[str]()
    for number, row in enumerate(split_rows(options, stream, layout), 1):
        if row.doubt:
            block.doubts.setdefault("quotes", (0, row.doubt))
        if number <= layout.above:
            if on_title and header and not header[0].startswith("sep="):
                doubt = (
                    f"the rows above its header ({listed(layout.names)}) are passed over, from "
                    f"{header[0][:60]!r} on. {on_title}"
                )
                block.doubts.setdefault("title", (0, doubt))
            header = row.cells
        elif row.cells != header or len(header) < 2:  # Files that were joined repeat the header.
            if row.fault or not layout.fits(row.cells):
                block.faults[len(block.rows)] = (
                    row.fault or f"it has {len(row.cells):,} cells for {listed(layout.names)}"
                )
            block.rows.append(row)
            size += len(row.raw)
        if len(block.rows) == BLOCK_ROWS or size >= BLOCK_CHARACTERS:
            yield block
            block, size = RowBlock([], {}, {}), 0
    yield block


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
            is_escaped = options.escape and "\\" in line
            yield without_backslashes(taken[-1], len(taken) > 1) if is_escaped else taken[-1]
        has_ended = True

    reader = rows_of(lines(), layout.delimiter, options.quoted is not False, layout.is_spaced)
    width, quoting = len(layout.names), set[bool]()
    is_doubtful_tsv = layout.delimiter == "\t" and options.quoted is None and not options.escape
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
        except csv.Error:
            cells = None
        if cells is not None and len(taken) == 1 and (len(cells) == width or '"' not in taken[0]):
            row = Row(cells, taken[0])
            if is_doubtful_tsv and '"' in row.raw and row.raw.count("\t") == width - 1:
                # A program that puts cells in quotes does so for every cell that holds a quote.
                quoting |= {own.lstrip()[0] == '"' for own in row.raw.split("\t") if '"' in own}
                if len(quoting) > 1 and not layout.needs_quotes:
                    raise _unsettled(f"line {first:,}: {_MIXED}", "quoted", False)
        else:
            row = _unusual_row(options, layout, cells, taken, first)
        if cells is None and has_ended:
            raise DataError(
                f"the file is cut off, or a quote in the row from line {first:,} is never "
                "closed. If its quotes are plain text, set quoted = false."
            )
        if row.fault or is_filled(row.cells):
            yield row
        first, size = first + len(taken), 0
        taken.clear()


def _unusual_row(
    options: DelimitedOptions, layout: Layout, cells: list[str] | None, lines: list[str], first: int
) -> Row:
    """Judge a row that is broken, misshapen or of several lines, as its quotes may be misread."""
    raw, is_broken, doubt = "".join(lines), cells is None or not layout.fits(cells), ""
    place = f"lines {first:,} to {first + len(lines) - 1:,}" if lines[1:] else f"line {first:,}"
    if options.quoted is None and not options.escape:
        if (is_broken or '\\""\n' in "".join(lines[:-1])) and _BACKSLASH.search(raw):
            raise _unsettled(f"{place}: a backslash seems to escape a quote.", "escape", "\\")
        filled = [line for line in lines if not line.isspace()]
        rows = sum(_is_row(layout, line) for line in filled)
        if 2 * rows > len(filled) and (rows > 1 or (is_broken and layout.delimiter == "\t")):
            doubt = f"{place}: a quote may be plain text, and not the start of a cell."
        if doubt and len(layout.names) > 1 and not layout.needs_quotes:
            raise _unsettled(doubt, "quoted", False)
    if cells is None:
        return Row([], raw, f"in {place}, a cell goes on after its closing quote; see `quoted`")
    return Row(cells, raw, doubt=doubt and f"{doubt} They were read as one row. Set `quoted`.")


def _is_row(layout: Layout, line: str) -> bool:
    """Tell whether a line would be a row by itself. A comma before a space is taken for prose."""
    is_prose = layout.delimiter in ",;" and not layout.is_spaced
    return layout.fits(re.split(re.escape(layout.delimiter) + r"(?!\s)" * is_prose, line))


def _unsettled(problem: str, key: str, value: object) -> UnsettledError:
    cure = "escape = '\\'" if key == "escape" else "quoted = false"
    return UnsettledError(f"{problem} If so, set {cure}. If not, set quoted = true.", (key, value))
