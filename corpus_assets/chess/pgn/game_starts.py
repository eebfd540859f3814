"""Tell where a game without tags starts."""

from corpus_assets.kernels.jit import inlined, outlined
from corpus_assets.kernels.lexing import (
    FILE_OF,
    IS_DIGIT,
    NEWLINE,
    RANK_OF,
    RETURN,
    SPACE,
    at,
    byte_set,
    find,
    is_in,
    literal,
    skip,
    starts_with,
)
from corpus_assets.util.arrays import Array

_IS_NUMBER_GAP = byte_set(". \t\r\n")
_ENDS_WORD = byte_set(" \t\r\n\0{,")
_IS_MOVE_SUFFIX = byte_set("+#!?=NBRQ")
_LONGEST_MOVE = len("Ng1xf3")
_CASTLES = literal("O-O"), literal("0-0")
_FIRST_MOVE_NUMBER = literal("1.")


@inlined
def opens_first_move(text: Array, position: int) -> bool:
    """Tell whether `1.` and a move start at a position."""
    return starts_with(text, position, _FIRST_MOVE_NUMBER) and opens_movetext(text, position)


@outlined
def follows_blank_line(text: Array, position: int) -> bool:
    """Tell whether the white space before a position holds a blank line."""
    line_feeds = returns = 0
    while position > 0 and at(text, position - 1) <= SPACE:
        position -= 1
        line_feeds += at(text, position) == NEWLINE
        returns += at(text, position) == RETURN
    return max(line_feeds, returns) > 1


@outlined
def opens_movetext(text: Array, position: int) -> bool:
    """Tell whether a numbered move, or two moves in a row, start at a position."""
    if is_in(IS_DIGIT, text, position):
        second = skip(IS_DIGIT, text, position)
    elif _looks_like_move(text, position):
        second = find(_ENDS_WORD, text, position)
    else:
        return False
    return _looks_like_move(text, skip(_IS_NUMBER_GAP, text, second))


@outlined
def _looks_like_move(text: Array, start: int) -> bool:
    end = find(_ENDS_WORD, text, start)
    while end > start and is_in(_IS_MOVE_SUFFIX, text, end - 1):
        end -= 1
    if not 2 <= end - start <= _LONGEST_MOVE:
        return False
    ends_in_square = FILE_OF[text[end - 2]] >= 0 and RANK_OF[text[end - 1]] >= 0
    castles = starts_with(text, start, _CASTLES[0]) or starts_with(text, start, _CASTLES[1])
    return bool(ends_in_square or castles)
