"""Read game results as people spell them: 1-0, 1:0, 0 - 1, 1/2, ½-½, 0.5-0.5, 1/2-0, *."""

from corpus_assets.chess.pgn.scan import NO_RESULT, SPLIT_SCORE, UNDECIDED
from corpus_assets.kernels.jit import outlined
from corpus_assets.kernels.lexing import (
    IS_ALPHANUMERIC,
    IS_BLANK,
    STAR,
    at,
    byte_set,
    is_in,
    literal,
    skip,
    starts_with,
)
from corpus_assets.util.arrays import Array

_PLAIN = (literal("1-0"), 1), (literal("0-1"), -1)
_GOES_ON = IS_ALPHANUMERIC | byte_set("/.,")  # bytes that carry a result on, as in 0-1/2
_NO_SCORE = -9
# Each spelling with its worth in half points, longest first.
_SCORES = tuple(
    (literal(text), halves)
    for text, halves in [("1/2", 1), ("0.5", 1), ("0,5", 1), ("½", 1), ("1", 2), ("0", 0)]
)
_DASHES = tuple(map(literal, "-:\u2010\u2011\u2013\u2014\u2212"))


@outlined
def read_result(text: Array, start: int) -> tuple[int, int]:
    """Return the result at a position, or NO_RESULT, and the position after it."""
    if at(text, start) == STAR:
        return UNDECIDED, start + 1
    for plain, result in _PLAIN:
        if starts_with(text, start, plain) and not is_in(_GOES_ON, text, start + plain[1]):
            return result, start + plain[1]
    white, after_white = _read_score(text, start)
    position = skip(IS_BLANK, text, after_white)
    for dash in _DASHES:
        if starts_with(text, position, dash):
            black, end = _read_score(text, skip(IS_BLANK, text, position + dash[1]))
            if _NO_SCORE in (white, black):
                return NO_RESULT, start
            return (white - 1 if white + black == 2 else SPLIT_SCORE), end
    return (0, after_white) if white == 1 else (NO_RESULT, start)


@outlined
def _read_score(text: Array, start: int) -> tuple[int, int]:
    for spelling, halves in _SCORES:
        end = start + spelling[1]
        if starts_with(text, start, spelling) and not is_in(IS_ALPHANUMERIC, text, end):
            return halves, end
    return _NO_SCORE, start
