"""Work out from the start of a CSV file which character separates its cells, and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream

HEAD_BYTES = 1 << 18
_DELIMITERS = ",;\t|"
_MOST_ROWS_ABOVE = 20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')


class Layout(NamedTuple):
    """A layout says how a file's rows are split, and how many that are not empty lie above them."""

    delimiter: str
    above: int  # the header included
    names: list[str]
    is_spaced: bool  # whether a space follows each delimiter, as its header shows


def rows_of(
    lines: Iterable[str], delimiter: str, is_quoted: bool, is_spaced: bool
) -> Iterator[list[str]]:
    """Split lines into rows. After a csv.Error, the iterator goes on with the next line."""
    quote = '"' if is_quoted else None
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=is_spaced, strict=True
    )


def is_filled(cells: Sequence[str]) -> bool:
    """Tell whether a row has more than white space."""
    return any(cell and not cell.isspace() for cell in cells)


def place_among(names: Sequence[str], wanted: str) -> int | None:
    """Find a column by its exact name, or else whatever its case and the spaces around it."""
    folded, loose = [name.strip().casefold() for name in names], wanted.strip().casefold()
    return (
        names.index(wanted) if wanted in names else folded.index(loose) if loose in folded else None
    )


def csv_columns(start: bytes, file: BinaryIO | None) -> list[str]:
    """List the columns of a file that starts like this."""
    head = decoded(Stream([start[:HEAD_BYTES]]), errors="replace").read(HEAD_BYTES)
    return layout_of(DelimitedOptions(), head).names


def layout_of(
    options: DelimitedOptions,
    head: bytes,
    wanted: Sequence[str] = (),
    header_row: int | None = None,
) -> Layout:
    """Choose the delimiter under which a header has the wanted names, and most rows fit it."""
    csv.field_size_limit(max(csv.field_size_limit(), options.max_record_bytes))
    text = io.StringIO(head.decode(errors="ignore"), newline=None).read()
    hint = _EXCEL_HINT.match(text)

    def tried(delimiter: str) -> tuple[tuple[bool, bool, float, int], Layout]:
        rows = _sample(text, delimiter, options.quoted)
        first = header_row - 1 if header_row else bool(hint)
        place, has_wanted = _header_among(rows, first, wanted, bool(header_row))
        header, below = rows[place] if place < len(rows) else [], rows[place + 1 :]
        fitting = sum(len(row) == len(header) for row in below) / len(below) if below else 1
        score = has_wanted, len(header) > 1 and fitting >= 0.5, fitting, len(header)
        is_spaced = len(header) > 1 and f"{delimiter} ".join(header) in text.replace('"', "")
        return score, Layout(delimiter, place + 1, _names(header), is_spaced)

    delimiters = options.delimiter or (hint[1] if hint else _DELIMITERS)
    return max(map(tried, delimiters), key=lambda found: found[0])[1]


def _sample(text: str, delimiter: str, is_quoted: bool) -> list[list[str]]:
    """List the rows that are not empty. One that cannot be split is there as no cells."""
    reader, rows = rows_of(io.StringIO(text), delimiter, is_quoted, True), list[list[str]]()
    with suppress(StopIteration):
        while len(rows) < 10 * _MOST_ROWS_ABOVE:
            try:
                rows += filter(is_filled, [next(reader)])
            except csv.Error:
                rows.append([])
    return rows


def _header_among(
    rows: list[list[str]], first: int, wanted: Sequence[str], is_first: bool
) -> tuple[int, bool]:
    """Find the first row that has the wanted names, and that reaches as far right as most do."""
    places = range(first, min(len(rows), first + (1 if is_first else _MOST_ROWS_ABOVE)))
    reaches = [max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0) for row in rows]
    usual = max(Counter(reaches[first:]).items(), key=lambda n: n[::-1], default=(0, 0))[0]
    named = [
        p for p in places if wanted and all(place_among(rows[p], w) is not None for w in wanted)
    ]
    wide = (place for place in named or places if reaches[place] >= usual)
    return next(wide, named[0] if named else first), bool(named)


def _names(header: list[str]) -> list[str]:
    cells, names = [cell.strip() for cell in header], list[str]()
    while cells and not cells[-1]:
        cells.pop()
    for number, cell in enumerate(cells, 1):
        name = cell or f"column_{number}"
        while place_among(names, name) is not None:
            name += "_"
        names.append(name)
    return names
