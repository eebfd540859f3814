"""Work out from the start of a CSV file which character separates its cells, and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import fmean, mode
from typing import NamedTuple

from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.util.decoding import decode_file

HEAD_BYTES = 1 << 18
_DELIMITERS = ",;\t|"
_MOST_ROWS_ABOVE = 20
_ESCAPED = re.compile(r'\\"|"(?:[^"\\]++|\\.|"")*+"?', re.DOTALL)
# Cells have one shape if they differ only in such parts: numbers, hex ids, URLs, e-mail addresses.
_VALUE = re.compile(r"https?://\S+|\S+@\S+|^[-+]?\.?\d[\d.,]*(e[-+]\d+)?$|[\da-f]*\d[\da-f]*")
_NAME = re.compile(r"(?!(n/?a|nan|null|none)$)[^\W\d]\D*")
_YEAR = re.compile(r"(19|20)\d\d")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')


class Layout(NamedTuple):
    """A layout says how a file's rows are split into cells, and where its data starts."""

    delimiter: str
    above: int  # the rows above the data that are not empty, the header included
    names: list[str]
    is_spaced: bool  # whether a space follows each delimiter in the header
    needs_quotes: bool  # whether more of the first rows fit the header if quotes enclose cells
    like_data: str  # a cell of the header that shows that it may be the first row of data instead

    def fits(self, cells: Sequence[str]) -> bool:
        """Tell whether a row has a cell for each column, and nothing beyond."""
        return len(cells) >= len(self.names) and not is_filled(cells[len(self.names) :])


def without_backslashes(text: str, starts_in_quotes: bool = False) -> str:
    """Double the quotes that Spark escapes. A backslash outside quotes stays, as in a path."""

    def doubled(found: re.Match[str]) -> str:
        if found[0] == '\\"':
            return '"'
        return re.sub(r'\\(["\\])', lambda escaped: escaped[1].replace('"', '""'), found[0])

    return _ESCAPED.sub(doubled, '"' * starts_in_quotes + text)[starts_in_quotes:]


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


def csv_columns(start: bytes) -> list[str]:
    """List the columns of a CSV file, given its first bytes."""
    head = decode_file(start[:HEAD_BYTES], errors="replace").encode()
    layout = layout_of(DelimitedOptions(), head)
    return layout_of(DelimitedOptions(), head, (), 0).names if layout.like_data else layout.names


def layout_of(
    options: DelimitedOptions,
    head: bytes,
    wanted: Sequence[str] = (),
    header_row: int | None = None,
) -> Layout:
    """Choose the delimiter under which a header has the wanted names, and most rows fit it.

    If `header_row` is 0, the file has no header, and its columns are numbered.
    """
    csv.field_size_limit(max(csv.field_size_limit(), options.max_record_bytes))
    text = io.StringIO(head.decode(errors="ignore"), newline=None).read().replace("\n\ufeff", "\n")
    text = without_backslashes(text) if options.escape else text
    hint = _EXCEL_HINT.match(text)

    def tried(delimiter: str) -> tuple[tuple[bool, bool, float, int], Layout]:
        rows = _sample(text, delimiter, options.quoted is not False)
        first = header_row - 1 if header_row else bool(hint)
        place, has_wanted = _header_among(rows, first, wanted, header_row is not None)
        header = rows[place] if place < len(rows) else []
        if header_row == 0 and rows[place:]:  # The first row may be a comment, or broken.
            usual = mode(map(len, rows[place:]))
            header = next(row for row in rows[place:] if len(row) == usual)
        quoted, plain = (
            fmean([len(row) == len(header) for row in split[place + 1 :] if row] or [1])
            for split in (rows, _sample(text, delimiter, False))
        )
        fitting = max(quoted, plain)
        score = has_wanted, len(header) > 1 and fitting >= 0.5, fitting, len(header)
        is_spaced = len(header) > 1 and f"{delimiter} ".join(header) in text.replace('"', "")
        above, names, like_data = place + 1, _names(header), ""
        if header_row == 0:
            above, names = place, [f"column_{n}" for n in range(1, len(header) + 1)]
        elif header_row is None and not has_wanted:
            like_data = _like_data(header, rows[above:])
        return score, Layout(delimiter, above, names, is_spaced, quoted > plain, like_data)

    delimiters = options.delimiter or (hint[1] if hint else _DELIMITERS)
    return max(map(tried, delimiters), key=lambda found: found[0])[1]


def _sample(text: str, delimiter: str, is_quoted: bool) -> list[list[str]]:
    """List the first rows that are not empty. A row that cannot be split has no cells."""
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
    """Find the first row that has the wanted names, and is filled as far right as most rows."""
    places = range(first, min(len(rows), first + (1 if is_first else _MOST_ROWS_ABOVE)))
    reaches = [max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0) for row in rows]
    usual = max(Counter(reaches[first:]).items(), key=lambda n: n[::-1], default=(0, 0))[0]
    named = [
        p for p in places if wanted and all(place_among(rows[p], w) is not None for w in wanted)
    ]
    wide = (place for place in named or places if reaches[place] >= usual)
    return next(wide, named[0] if named else first), bool(named)


def _like_data(header: list[str], rows: list[list[str]]) -> str:
    """Find a cell of the header that is like those below it, unless another is surely a name."""
    below = [row for row in rows if len(row) == len(header) and row != header]
    numbers = [cell for cell in header if cell.isdigit()]  # pandas and surveys number columns.
    is_numbered = numbers[2:] and any(
        numbers == [*map(str, range(n, n + len(numbers)))] for n in (0, 1)
    )
    alike = []
    for place, column in enumerate(zip(header, *below, strict=True)):
        name, *cells = (cell.strip().lower()[:60] for cell in column)
        cells = [cell for cell in cells if cell]
        shape, *shapes = (_VALUE.sub("0", cell) for cell in (name, *cells))
        usual = mode(shapes or ["0"])
        holds_values = "0" in usual and 2 * shapes.count(usual) > len(shapes)
        is_index = not (place or name)  # pandas and R give it no name.
        if holds_values and (is_index or (_NAME.fullmatch(shape) and name not in cells)):
            return ""
        years = sum(bool(_YEAR.fullmatch(cell)) for cell in cells)
        if (_YEAR.fullmatch(name) and 2 * years <= len(cells)) or (is_numbered and name in numbers):
            continue
        is_label = 20 * cells.count(name) > len(cells)  # A list of words may hold "word" by chance.
        if is_label or ((holds_values or not below) and shape == usual):
            alike.append(column[0].strip())
    return next(iter(alike), "")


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
