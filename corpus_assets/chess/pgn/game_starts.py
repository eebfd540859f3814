"""Tell where a game without tags starts."""

from corpus_assets.chess.pgn.results import read_result
from corpus_assets.chess.pgn.scan import NO_RESULT
from corpus_assets.chess.pgn.spaces import skip_spaces, wide_space
from corpus_assets.kernels.jit import inlined, outlined
from corpus_assets.kernels.lexing import (
    CLOSE_COMMENT,
    DOLLAR,
    FILE_OF,
    IS_DIGIT,
    IS_LINE_END,
    NEWLINE,
    NON_ASCII,
    OPEN_COMMENT,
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

_IS_GAP = byte_set("., \t\r\n")
_FOLLOWS_NUMBER = byte_set(".):-")
_ENDS_WORD = byte_set(" \t\r\n\0{,$*")
_ENDS_COMMENT = byte_set("}\r\n")
_IS_MOVE_SUFFIX = byte_set("+#!?=NBRQ" + NON_ASCII)
_STARTS_OPENING_MOVE = byte_set("Nabcdefgh")
_LONGEST_MOVE = len("♘g1xf3".encode())
_CASTLES = literal("O-O"), literal("0-0")
_FIRST_MOVE_NUMBER = literal("1.")
# The lower of the two ranks that a side's first move can reach, counted from 0.
_WHITES_RANK, _BLACKS_RANK = 2, 4
_LINES_AHEAD = 3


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
    """Tell whether a numbered move starts at a position, or a move that no prose follows."""
    if not is_in(IS_DIGIT, text, position):
        if _move_end(text, position) == position:
            return False
        if _opens_like_game(text, position):
            return True
        position = _next_word(text, _word_end(text, position))
        if read_result(text, position)[0] != NO_RESULT:
            return True
    if is_in(IS_DIGIT, text, position):
        position = _next_word(text, skip(_FOLLOWS_NUMBER, text, skip(IS_DIGIT, text, position)))
    return _move_end(text, position) > position


@outlined
def starts_unnumbered_game(text: Array, position: int, previous: int) -> bool:
    """Tell whether a word starts a game, after a game without tags, move numbers or a result.

    The word does after a blank line. It also does where each line is a whole game: the line before,
    which has the word `previous`, and the next few lines all open like games.
    """
    if not is_in(IS_LINE_END, text, position - 1) or not _opens_like_game(text, position):
        return False
    if follows_blank_line(text, position):
        return True
    while previous > 0 and not is_in(IS_LINE_END, text, previous - 1):
        previous -= 1
    line, is_long = previous, False
    for _ in range(1 + _LINES_AHEAD):
        end = find(IS_LINE_END, text, line)
        if not _opens_like_game(text, line) or _has_result(text, line, end):
            return False
        second = _next_word(text, _word_end(text, line))
        is_long |= _next_word(text, _word_end(text, second)) < end  # not just a move of each side
        line = skip(IS_LINE_END, text, end)
        if at(text, line) == 0 or follows_blank_line(text, line):
            break
    return is_long


@outlined
def _opens_like_game(text: Array, position: int) -> bool:
    second = _next_word(text, _word_end(text, position))
    is_alone = second > find(IS_LINE_END, text, position)
    return _is_opening_move(text, position, _WHITES_RANK) and (
        is_alone or _is_opening_move(text, second, _BLACKS_RANK)
    )


@outlined
def _is_opening_move(text: Array, start: int, rank: int) -> bool:
    end = _move_end(text, start)
    is_move = end > start and is_in(_STARTS_OPENING_MOVE, text, start)
    return bool(is_move and 0 <= RANK_OF[text[end - 1]] - rank <= 1)


@outlined
def _has_result(text: Array, start: int, end: int) -> bool:
    while start < end and read_result(text, start)[0] == NO_RESULT:
        start = _next_word(text, max(_word_end(text, start), start + 1))
    return start < end


@outlined
def _next_word(text: Array, position: int) -> int:
    """Pass spaces, NAGs, and comments within a line."""
    while True:
        position = skip_spaces(_IS_GAP, text, position)
        if at(text, position) == DOLLAR:
            position = skip(IS_DIGIT, text, position + 1)
        elif at(text, position) != OPEN_COMMENT:
            return position
        else:
            position = find(_ENDS_COMMENT, text, position)
            position += at(text, position) == CLOSE_COMMENT


@outlined
def _word_end(text: Array, position: int) -> int:
    while not is_in(_ENDS_WORD, text, position) and not wide_space(text, position):
        position += 1
    return position


@outlined
def _move_end(text: Array, start: int) -> int:
    """Return the end of what looks like a move, without its suffixes, or else its start."""
    end = _word_end(text, start)
    while end > start and is_in(_IS_MOVE_SUFFIX, text, end - 1):
        end -= 1
    if not 2 <= end - start <= _LONGEST_MOVE:
        return start
    ends_in_square = FILE_OF[text[end - 2]] >= 0 and RANK_OF[text[end - 1]] >= 0
    castles = starts_with(text, start, _CASTLES[0]) or starts_with(text, start, _CASTLES[1])
    return end if ends_in_square or castles else start
