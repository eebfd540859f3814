"""Parse a block of a puzzle file's rows into rows of `puzzles` and rejects."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.puzzles.playing import play_puzzles
from corpus_assets.delimited.rows import Row
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.util.arrays import as_arrow, booleans, numbers_of

# The columns that every published file starts with.
HEADER = (
    *("PuzzleId", "FEN", "Moves", "Rating", "RatingDeviation", "Popularity", "NbPlays"),
    *("Themes", "GameUrl"),
)
Places = dict[str, int]  # each column's index among a row's cells, by its name in HEADER
_NUMBERS = {
    "Rating": ("rating", pa.int16()),
    "RatingDeviation": ("rating_deviation", pa.int16()),
    "Popularity": ("popularity", pa.int16()),
    "NbPlays": ("plays", pa.int32()),
}
# As a spreadsheet may write a whole number: 1500.0, 1,500 or 1.500.
_ZERO_FRACTION = r"[.,]00?$"
_THOUSANDS_MARK = "[,.' \u00a0\u202f\u2019]"
_WHOLE_NUMBER = f"^[-+]?(?:[0-9]{{1,10}}|[1-9][0-9]{{0,2}}(?:{_THOUSANDS_MARK}[0-9]{{3}}){{1,3}})$"
_BOARD = re.compile(r"(?:[1-8pnbrqkPNBRQK]+/){7}")
_NULL = pa.scalar(None, pa.string())


def parse_puzzles(places: Places, given: Sequence[Row]) -> Parsed:
    """Return a row for each sound puzzle, and a reject for each other puzzle."""
    width, refusals = max(places.values()) + 1, dict[int, Refusal]()
    for number, row in enumerate(given):
        if fault := row.fault or _shape_fault(row.cells, width):
            refusals[number] = Refusal("bad_csv", fault)
    rows = [[""] * width if n in refusals else row.cells for n, row in enumerate(given)]

    def cells(name: str) -> pa.Array:
        texts = [row[places[name]] for row in rows] if name in places else [""] * len(rows)
        return pc.utf8_trim_whitespace(pa.array(texts, pa.string()))

    ids, fens, moves = map(cells, HEADER[:3])
    for name, texts in zip(HEADER, (ids, fens, moves), strict=False):
        for number in _where(pc.equal(texts, "")):
            refusals.setdefault(number, Refusal("missing_field", f"{name} is empty"))
    columns = {
        "record": as_arrow(np.arange(1, len(rows) + 1)),
        "game_id": _game_ids(ids),
        "puzzle_id": ids,
        "themes": _words(cells("Themes")),
        "game_url": _null_if_empty(cells("GameUrl")),
    }
    for name, (column, kind) in _NUMBERS.items():
        columns[column] = _whole_numbers(name, cells(name), kind, refusals)
    played = play_puzzles(fens, _words(moves), refusals)
    is_kept = np.ones(len(rows), np.bool_)
    is_kept[list(refusals)] = False
    kept = {name: values.filter(booleans(is_kept)) for name, values in columns.items()}
    rejects = [
        RejectedRecord.of(number + 1, *refusal, given[number].raw.encode())
        for number, refusal in sorted(refusals.items())
    ]
    return Parsed(len(rows), pa.table(kept | played), rejects)


def _shape_fault(cells: list[str], width: int) -> str:
    if len(cells) < width:
        return f"it has {len(cells)} cells, and a puzzle has {width} or more"
    # No published row has more than two extra cells, and a second puzzle would add eight.
    if len(cells) > width + 2 and any(map(_BOARD.match, cells[width:])):
        return "it holds a second puzzle, as where files are joined without a line break"
    return ""


def _where(flags: pa.Array) -> list[int]:
    return list(np.flatnonzero(numbers_of(flags.fill_null(False))).tolist())


def _null_if_empty(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), _NULL, texts)


def _words(texts: pa.Array) -> pa.Array:
    words = pc.utf8_split_whitespace(_null_if_empty(texts))
    return pa.ListArray.from_arrays(words.offsets, words.values)  # with [] in place of null


def _game_ids(ids: pa.Array) -> pa.Array:
    """Hash the ids. The hash is frozen, since it decides holdout splits."""
    hashes = map(xxhash.xxh64_intdigest, ids.cast(pa.binary()).to_pylist())
    return as_arrow(np.fromiter(hashes, np.uint64, len(ids)).view(np.int64))


def _whole_numbers(
    name: str, texts: pa.Array, kind: pa.DataType, refusals: dict[int, Refusal]
) -> pa.Array:
    """Convert a column, in which an empty cell is null, and refuse the rows that do not fit."""
    texts = _null_if_empty(texts)
    if pc.all(pc.match_substring_regex(texts, "^-?[0-9]{1,4}$")).as_py():
        return texts.cast(kind)
    whole = pc.replace_substring_regex(texts, _ZERO_FRACTION, "")
    whole = pc.if_else(pc.match_substring_regex(whole, _WHOLE_NUMBER), whole, _NULL)
    numbers = pc.replace_substring_regex(whole, "[^-0-9]", "").cast(pa.int64())
    largest = (1 << kind.bit_width - 1) - 1
    fits = pc.less_equal(pc.abs(numbers), largest).fill_null(False)
    for number in _where(pc.and_not(texts.is_valid(), fits)):
        detail = f"{name} is {texts[number].as_py()[:40]!r}, not a whole number up to {largest:,}"
        refusals.setdefault(number, Refusal("bad_number", detail))
    return numbers.cast(kind, safe=False)
