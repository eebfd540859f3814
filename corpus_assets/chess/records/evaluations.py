"""Read Lichess's evaluations with a kernel. A record of any other form is left to Python."""

from typing import NamedTuple

import numpy as np

from corpus_assets.chess.pgn.scan import NULL_16, NULL_32
from corpus_assets.chess.records.labels import Labels
from corpus_assets.kernels.jit import inlined, kernel, outlined, signed
from corpus_assets.kernels.lexing import (
    COLON,
    COMMA,
    MINUS,
    NO_NUMBER,
    QUOTE,
    SLACK,
    SPACE,
    at,
    copy_span,
    literal,
    plain_end,
    read_integer,
    starts_with,
)
from corpus_assets.kernels.records import Records
from corpus_assets.text.readers.json_syntax import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    INVALID,
    OPEN_ARRAY,
    OPEN_OBJECT,
)
from corpus_assets.util.arrays import Array, Record, allocate, strings

_FEN, _EVALS, _PVS, _DEPTH, _KNODES, _LINE, _CP, _MATE = (
    literal(f'{key}"') for key in ("fen", "evals", "pvs", "depth", "knodes", "line", "cp", "mate")
)
# The span of a FEN, and the depth, the scores and the span of the first move of one search.
_FOUND = np.dtype([(name, np.int64) for name in ("depth", "cp", "mate", "start", "end")])
_LONGEST_FEN, _LONGEST_MOVE, _LARGEST_16, _LARGEST_32 = 100, 8, (1 << 15) - 1, (1 << 31) - 1


class _Texts(NamedTuple):
    offsets: Array
    data: Array


def read_evaluations(records: Records) -> tuple[Labels, Array]:
    """Return the labels of the records that the kernel could read, and a flag for each of those."""
    count = len(records.spans)
    fens, moves = (
        _Texts(np.zeros(count + 1, np.int32), allocate(count * longest + SLACK, np.uint8))
        for longest in (_LONGEST_FEN, _LONGEST_MOVE)
    )
    numbers = np.empty(count, np.int32), np.empty(count, np.int16), np.empty(count, np.int16)
    is_read = np.zeros(count, np.bool_)
    _read(records.text, records.spans, np.empty(3, _FOUND), fens, moves, *numbers, is_read)
    cp, mate, depth = numbers
    labels = Labels.of(strings(*fens))
    return labels._replace(moves=strings(*moves), cp=cp, mate=mate, depth=depth), is_read


@kernel
def _read(
    text: Array,
    spans: Array,
    found: Array,
    fens: _Texts,
    moves: _Texts,
    cp: Array,
    mate: Array,
    depth: Array,
    is_read: Array,
) -> None:
    fen, best, fen_size, move_size = found[0], found[1], 0, 0
    for row in range(len(spans)):
        is_whole = _record(text, signed(spans[row].start), fen, best, found[2]) == spans[row].end
        if is_whole and 0 < fen.end - fen.start <= _LONGEST_FEN and best.depth >= 0:
            fen_size = copy_span(text, fen.start, fen.end, fens.data, fen_size)
            move_size = copy_span(text, best.start, best.end, moves.data, move_size)
            cp[row], mate[row], depth[row], is_read[row] = best.cp, best.mate, best.depth, True
        fens.offsets[row + 1], moves.offsets[row + 1] = fen_size, move_size


# Each function below returns the position after what it read, or INVALID. It takes at most one
# space between tokens, and only ASCII strings without escapes.


@inlined
def _after(byte: int, text: Array, position: int) -> int:
    if position == INVALID or at(text, position) != byte:
        return INVALID
    return position + 1 + (at(text, position + 1) == SPACE)


@inlined
def _value_of(key: tuple[int, int], text: Array, position: int) -> int:
    if at(text, position) != QUOTE or not starts_with(text, position + 1, key):
        return INVALID
    return _after(COLON, text, position + 1 + key[1])


@inlined
def _string(text: Array, position: int) -> int:
    if position == INVALID or at(text, position) != QUOTE:
        return INVALID
    end = plain_end(text, position + 1)
    return end + 1 if at(text, end) == QUOTE else INVALID


@inlined
def _integer(text: Array, position: int, largest: int) -> tuple[int, int]:
    """Also return the number."""
    is_negative = at(text, position) == MINUS
    value, position = read_integer(text, position + is_negative)
    if value == NO_NUMBER or value > largest:
        return INVALID, 0
    return position, -value if is_negative else value


@outlined
def _record(text: Array, position: int, fen: Record, best: Record, search: Record) -> int:
    fen.start = fen.end = 0
    best.depth, position = -1, _after(OPEN_OBJECT, text, position)
    while position != INVALID:
        value = _value_of(_FEN, text, position)
        if value != INVALID:
            position = _string(text, value)
            fen.start, fen.end = value + 1, position - 1
        else:
            position = _after(OPEN_ARRAY, text, _value_of(_EVALS, text, position))
            position = _searches(text, position, best, search)
        if position != INVALID and at(text, position) == CLOSE_OBJECT:
            return position + 1
        position = _after(COMMA, text, position)
    return INVALID


@inlined
def _searches(text: Array, position: int, best: Record, search: Record) -> int:
    """Read the list under `evals`, and keep in `best` the first of its deepest searches."""
    while position != INVALID:
        position = _search(text, _after(OPEN_OBJECT, text, position), search)
        if search.depth > best.depth:
            best.depth, best.cp, best.mate = search.depth, search.cp, search.mate
            best.start, best.end = search.start, search.end
        if position != INVALID and at(text, position) == CLOSE_ARRAY:
            return position + 1
        position = _after(COMMA, text, position)
    return INVALID


@inlined
def _search(text: Array, position: int, search: Record) -> int:
    search.depth, search.cp, search.mate, search.start, search.end = -1, NULL_32, NULL_16, 0, 0
    while position != INVALID:
        depth, knodes = _value_of(_DEPTH, text, position), _value_of(_KNODES, text, position)
        if depth != INVALID:
            position, search.depth = _integer(text, depth, _LARGEST_16)
        elif knodes != INVALID:
            position, _ = _integer(text, knodes, _LARGEST_32)
        else:
            position = _lines(
                text, _after(OPEN_ARRAY, text, _value_of(_PVS, text, position)), search
            )
        if position != INVALID and at(text, position) == CLOSE_OBJECT:
            return position + 1 if search.depth >= 0 else INVALID
        position = _after(COMMA, text, position)
    return INVALID


@inlined
def _lines(text: Array, position: int, search: Record) -> int:
    """Read the list under `pvs`, and keep in `search` the scores and the move of its first line."""
    is_first = True
    while position != INVALID:
        position = _line(text, _after(OPEN_OBJECT, text, position), search, is_first)
        if position != INVALID and at(text, position) == CLOSE_ARRAY:
            return position + 1
        position, is_first = _after(COMMA, text, position), False
    return INVALID


@inlined
def _line(text: Array, position: int, search: Record, is_kept: bool) -> int:
    while position != INVALID:
        cp, mate = _value_of(_CP, text, position), _value_of(_MATE, text, position)
        if cp != INVALID:
            position, number = _integer(text, cp, _LARGEST_32)
            search.cp = number if is_kept else search.cp
        elif mate != INVALID:
            position, number = _integer(text, mate, _LARGEST_16)
            search.mate = number if is_kept else search.mate
        else:
            moves = _value_of(_LINE, text, position)
            position = _string(text, moves)
            if is_kept and position != INVALID:
                search.start = search.end = moves + 1
                while search.end < position - 1 and at(text, search.end) != SPACE:
                    search.end += 1
                if not 0 < search.end - search.start <= _LONGEST_MOVE:
                    return INVALID
        if position != INVALID and at(text, position) == CLOSE_OBJECT:
            return position + 1
        position = _after(COMMA, text, position)
    return INVALID
