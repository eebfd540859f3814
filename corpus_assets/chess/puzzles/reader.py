"""Find the puzzles of a file, and the column that each cell belongs to."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from corpus_assets.chess.puzzles.parsing import HEADER, Places, parse_puzzles
from corpus_assets.delimited.layout import HEAD_BYTES, layout_of
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.delimited.rows import BLOCK_CHARACTERS, BLOCK_ROWS, Row, split_rows
from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Parsed
from corpus_assets.util.decoding import decoded
from corpus_assets.util.messages import listed
from corpus_assets.util.streams import Stream

_NEEDED = ("PuzzleId", "FEN", "Moves")
_PUBLISHED_PLACES = {name: place for place, name in enumerate(HEADER)}
_BY_LETTERS = {name.lower(): name for name in HEADER} | {"id": "PuzzleId"}
_MOST_ROWS_ABOVE = 100
_SLASHES_IN_A_FEN = 7


def read_puzzles(options: DelimitedOptions, stream: Stream) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of rows, and yield for each a call that parses it.

    A header holds for the rows below it, so files of different years can be joined end to end.
    """
    stream = decoded(stream, options.encoding, options.encoding_errors)
    layout = layout_of(options, stream.peek(HEAD_BYTES), ("FEN", "Moves"))
    rows = split_rows(options, stream, layout)
    first = list(islice(rows, _MOST_ROWS_ABOVE))
    above, doubts = _rows_above(first), dict[str, tuple[int, str]]()
    if titles := [row for row in first[:above] if not row.raw.lstrip('"').startswith("sep=")]:
        title = titles[0].raw.strip()[:60]
        doubts["title"] = 0, f"the rows above its header are passed over, from {title!r} on."
    places, held, size = _PUBLISHED_PLACES, list[Row](), 0
    for row in chain(first[above:], rows):
        if (header := _as_header(row)) is None:
            held.append(row)
            size += len(row.raw)
        elif lacking := [name for name in HEADER if name not in header]:
            doubts["columns"] = 0, f"its header lacks {listed(lacking)}, which will be null."
        if held and (header or len(held) == BLOCK_ROWS or size >= BLOCK_CHARACTERS):
            yield partial(parse_puzzles, places, held)
            held, size = [], 0
        places = header or places
    yield lambda: parse_puzzles(places, held)._replace(doubts=doubts)


def _rows_above(first: list[Row]) -> int:
    """Count the rows above the header. A file without a header may start with Excel's `sep=;`."""
    for place, row in enumerate(first):
        if _as_header(row):
            return place
        if row.raw.count("/") >= _SLASHES_IN_A_FEN:
            return int(first[0].raw.lstrip('"').startswith("sep="))
    if first:
        raise DataError(
            f"it starts with neither a header that has {listed(_NEEDED)} nor a puzzle. For other "
            'tables, set kind = "csv".'
        )
    return 0


def _as_header(row: Row) -> Places | None:
    """Return the place of each column that a header names, or None for any other row."""
    if row.raw.count("/") >= _SLASHES_IN_A_FEN:
        return None
    places: Places = {}
    for place, cell in enumerate(row.cells):
        if name := _BY_LETTERS.get(re.sub(r"[\W_]", "", cell.lower())):
            places.setdefault(name, place)
    if "FEN" not in places:
        return None
    if lacking := [name for name in _NEEDED if name not in places]:
        raise DataError(f"its header lacks {listed(lacking)}. It has {listed(row.cells)}.")
    return places
