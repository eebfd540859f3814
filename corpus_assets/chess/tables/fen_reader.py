"""Parse shards of evaluated games: a line of two ratings, then `FEN,FEN;move,move;score,score`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.jit import (
    inlined,
    kernel,
    outlined,
    put_eight_bytes,
    signed,
    trailing_zeros,
    unsigned,
)
from corpus_assets.kernels.lexing import (
    COMMA,
    IS_BLANK,
    IS_LINE_END,
    MINUS,
    NEWLINE,
    RETURN,
    SEMICOLON,
    SLACK,
    SLASH,
    SPACE,
    ZERO,
    at,
    byte_set,
    copy_span,
    find_either,
    is_in,
    read_integer,
    skip,
    skip_blank_lines,
    where_control,
)
from corpus_assets.kernels.records import Records, add_span
from corpus_assets.kernels.unicode import is_ascii
from corpus_assets.kernels.vectors import copy_window, where_equal
from corpus_assets.kernels.xxh64 import xxh64
from corpus_assets.spec.batches import Parsed
from corpus_assets.util.arrays import Array, Record, allocate, as_arrow, strings

_SOUND, _BAD_RATINGS, _NO_GAME, _NOT_THREE_LISTS, _UNEQUAL, _BAD_SCORE, _NOT_ASCII = range(7)
_REFUSALS = {
    _BAD_RATINGS: ("bad_ratings", "the game does not start with a line of two ratings"),
    _NO_GAME: ("truncated", "no line of moves follows the ratings"),
    _NOT_THREE_LISTS: ("bad_lists", "expected three lists without empty entries, separated by ;"),
    _UNEQUAL: ("unequal_lists", "the numbers of positions, moves and scores differ"),
    _BAD_SCORE: ("bad_score", "a score is neither a 32-bit integer nor a final C, S or I"),
    _NOT_ASCII: ("bad_encoding", "the line is not plain ASCII, as positions, moves and scores are"),
}
_GAME = np.dtype(
    [
        ("game_id", np.int64),
        ("record", np.int64),
        ("white_elo", np.int16),
        ("black_elo", np.int16),
    ],
    align=True,
)
_LARGEST_RATING, _LARGEST_SCORE = 9999, (1 << 31) - 1
_IS_TERMINAL = byte_set("CSI")
_NO_ENTRY = -1


class _Strings(NamedTuple):
    offsets: Array
    data: Array


def parse_evaluated_games(records: Records) -> Parsed:
    """Parse a block of records into rows of `evaluated_games` and rejects."""
    count, size = len(records.spans), len(records.text)
    # An entry takes two bytes or more. Pages that are never written cost no memory.
    fens, moves, scores = lists = tuple(
        _Strings(allocate(size // 2 + 2, np.int32), allocate(size + SLACK, np.uint8))
        for _ in range(3)
    )
    games, faults, bounds = (
        np.empty(count, _GAME),
        np.empty(count, np.int8),
        np.zeros(count + 1, np.int32),
    )
    message = allocate(size + SLACK, np.uint8)
    kept = _parse(records.text, records.spans, fens, moves, scores, games, bounds, faults, message)
    columns = {name: as_arrow(games[name][:kept]) for name in _GAME.names or ()}
    for name in ("white_elo", "black_elo"):  # The format writes 0 for an unknown rating.
        columns[name] = pa.array(games[name][:kept], mask=games[name][:kept] == 0)
    for name, (offsets, data) in zip(("fens", "moves", "scores"), lists, strict=True):
        entries = strings(offsets[: bounds[kept] + 1], data)
        columns[name] = pa.ListArray.from_arrays(as_arrow(bounds[: kept + 1]), entries)
    rejects = [
        records.reject(row, *_REFUSALS[faults[row]]) for row in np.flatnonzero(faults).tolist()
    ]
    return Parsed(count, pa.table(columns), rejects)


@kernel
def find_games(text: Array, length: int, is_last: bool, spans: Array) -> tuple[int, int]:
    """Add a span for each game's pair of lines, as a `FindSpans` kernel.

    Lines are paired by what they look like, so that a bad line does not shift later pairs.
    """
    count, start = 0, skip_blank_lines(text, 0, length)
    while start < length:
        end = find_either(NEWLINE, RETURN, text, start)
        following = skip_blank_lines(text, end, length)
        seen = find_either(NEWLINE, RETURN, text, following)
        if seen >= length and not is_last:
            break
        is_pair = following < length and _read_ratings(text, following)[0] < 0
        if is_pair and not _holds_lists(text, start, end):
            end = seen
        count = add_span(spans, count, start, end)
        start = skip_blank_lines(text, end, length)
    return count, start


@outlined
def _holds_lists(text: Array, position: int, end: int) -> bool:
    while position < end and at(text, position) not in (SLASH, SEMICOLON):
        position += 1
    return position < end


@outlined
def _read_ratings(text: Array, position: int) -> tuple[int, int, int]:
    """Return both ratings and their line's end. White's is -1 if the line is anything else."""
    white, position = read_integer(text, position)
    black, position = read_integer(text, skip(IS_BLANK, text, position))
    position = skip(IS_BLANK, text, position)
    is_valid = black >= 0 and max(white, black) <= _LARGEST_RATING
    return (white if is_valid and is_in(IS_LINE_END, text, position) else -1), black, position


@kernel
def _parse(
    text: Array,
    spans: Array,
    fens: _Strings,
    moves: _Strings,
    scores: _Strings,
    games: Array,
    bounds: Array,
    faults: Array,
    message: Array,
) -> int:
    """Fill the outputs with the sound games alone, and return their number."""
    fens.offsets[0] = moves.offsets[0] = scores.offsets[0] = kept = 0
    for row in range(len(spans)):
        game, first = games[kept], signed(bounds[kept])
        faults[row], last = _parse_game(text, spans[row], game, first, fens, moves, scores)
        if faults[row] == _SOUND:
            game.record, game.game_id = row + 1, _game_id(game, first, last, fens, moves, message)
            kept += 1
            bounds[kept] = last
    return kept


@inlined
def _parse_game(
    text: Array,
    span: Record,
    game: Record,
    first: int,
    fens: _Strings,
    moves: _Strings,
    scores: _Strings,
) -> tuple[int, int]:
    """Return the game's fault, and the number of entries in each list once it is added."""
    game.white_elo, game.black_elo, position = _read_ratings(text, signed(span.start))
    if game.white_elo < 0:
        return _BAD_RATINGS, first
    position = skip_blank_lines(text, position, signed(span.end))
    if position >= span.end:
        return _NO_GAME, first
    if not is_ascii(text, position, signed(span.end)):
        return _NOT_ASCII, first
    last_fen, position = _read_list(text, position, fens, first)
    if last_fen == _NO_ENTRY or at(text, position) != SEMICOLON:
        return _NOT_THREE_LISTS, first
    last_move, position = _read_list(text, position + 1, moves, first)
    if last_move == _NO_ENTRY or at(text, position) != SEMICOLON:
        return _NOT_THREE_LISTS, first
    last, position = _read_list(text, position + 1, scores, first)
    if last == _NO_ENTRY or skip(IS_BLANK, text, position) != span.end:
        return _NOT_THREE_LISTS, first
    if not last == last_fen == last_move:
        return _UNEQUAL, first
    return (_SOUND if _are_scores(scores, first, last) else _BAD_SCORE), last


@outlined
def _read_list(text: Array, position: int, out: _Strings, first: int) -> tuple[int, int]:
    """Append a list's entries after entry `first`. Return the new count and the list's end."""
    count, size = first, signed(out.offsets[first])
    while True:
        start, position = size, skip(IS_BLANK, text, position)
        hits = 0
        while hits == 0:  # Copy the entry while looking for its end.
            copy_window(text, position, out.data, size)
            hits = where_equal(text, position, COMMA) | where_equal(text, position, SEMICOLON)
            hits |= where_control(text, position)
            step = trailing_zeros(hits)
            position, size = position + step, size + step
        while size > start and at(out.data, size - 1) == SPACE:
            size -= 1
        goes_on = at(text, position) == COMMA
        if size == start:
            return (_NO_ENTRY if goes_on or count > first else first), position
        count += 1
        out.offsets[unsigned(count)] = size
        if not goes_on:
            return count, position
        position += 1


@inlined
def _are_scores(scores: _Strings, first: int, last: int) -> bool:
    data = scores.data
    for entry in range(first, last):
        start, end = signed(scores.offsets[entry]), signed(scores.offsets[entry + 1])
        if entry == last - 1 and end - start == 1 and is_in(_IS_TERMINAL, data, start):
            return True
        start += at(data, start) == MINUS
        value = 0
        for position in range(start, end):
            digit = at(data, position) - ZERO
            value = 10 * value + digit
            if not 0 <= digit <= 9 or value > _LARGEST_SCORE:
                return False
        if start == end:
            return False
    return True


@inlined
def _game_id(
    game: Record, first: int, last: int, fens: _Strings, moves: _Strings, message: Array
) -> int:
    """Hash the game's ratings, first FEN and moves, in the bytes that docs/tables.md lists."""
    put_eight_bytes(message, 0, game.white_elo | signed(game.black_elo) << 16)
    size = 4
    if last > first:
        for out, end in ((fens, first + 1), (moves, last)):
            start, stop = signed(out.offsets[first]), signed(out.offsets[end])
            size = copy_span(out.data, start, stop, message, size)
    return xxh64(message, size)
