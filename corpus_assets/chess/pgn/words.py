"""Find where a word of movetext ends, and tell moves from move numbers and annotations."""

from corpus_assets.chess.pgn.game_starts import follows_blank_line
from corpus_assets.chess.pgn.results import read_result
from corpus_assets.chess.pgn.scan import NO_RESULT
from corpus_assets.chess.pgn.spaces import invisible, skip_spaces, wide_space
from corpus_assets.kernels.jit import inlined, outlined
from corpus_assets.kernels.lexing import (
    CLOSE_VARIATION,
    CONTROL_CHARACTERS,
    DOLLAR,
    DOT,
    FIRST_NON_ASCII,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    IS_LINE_END,
    MINUS,
    NON_ASCII,
    OPEN_TAG,
    OPEN_VARIATION,
    PERCENT,
    SEMICOLON,
    SPACE,
    ZERO,
    at,
    byte_set,
    find,
    find_soon,
    is_in,
    literal,
    read_integer,
    skip,
    starts_with,
)
from corpus_assets.util.arrays import Array

_ENDS_WORD = byte_set(" ,;{}()[$*" + CONTROL_CHARACTERS + NON_ASCII)
_IS_SPACE = byte_set(" \t\r\n")
_IS_PROMOTION = byte_set("NBRQ")
_ENDS_MOVE = byte_set("012345678+#!?ONBRQ")
_FOLLOWS_PIECE = byte_set("abcdefghx")
_FOLLOWS_RESULT = byte_set("[{;\0")
# En passant, a novelty, and the Informant's sign for an editor's remark.
_MARKS = tuple(map(literal, ["e.p.", "e.p", "ep", "TN", "RR"]))
_LETTER_MARKS = byte_set("ND")  # a novelty and a diagram, but also a knight and a German queen
_NULL_MOVES = literal("--"), literal("@@@@")
_FIGURINE = int.from_bytes("♘".encode()[:2], "little"), 2  # the two bytes that start every figurine
_FIRST_MOVE_NUMBER = literal("1.")
_LONGEST_MOVE = len("♙e7xd8=♕+!?".encode())


@inlined
def word_end(text: Array, position: int) -> int:
    """Return the end of the word that starts at a position."""
    end = find_soon(_ENDS_WORD, text, position + 1)
    return end if at(text, end) <= SPACE else _odd_word_end(text, end)


@outlined
def _odd_word_end(text: Array, end: int) -> int:
    """Carry a word on past a non-ASCII character, or past the brackets of e8(Q)."""
    while True:
        byte = at(text, end)
        if byte >= FIRST_NON_ASCII and (not wide_space(text, end) or _lies_in_move(text, end)):
            end += 1
        elif (
            byte == OPEN_VARIATION
            and is_in(_IS_PROMOTION, text, end + 1)
            and at(text, end + 2) == CLOSE_VARIATION
        ):
            end += 3
        else:
            return end
        end = find(_ENDS_WORD, text, end)


@outlined
def _lies_in_move(text: Array, position: int) -> bool:
    """Tell whether an invisible character lies inside a move, and not at its end."""
    after = position + invisible(text, position)
    parts_words = is_in(IS_DIGIT, text, position - 1) and is_in(IS_ALPHANUMERIC, text, after)
    return after > position and not is_in(_ENDS_WORD, text, after) and not parts_words


@outlined
def move_in_odd_word(text: Array, start: int, end: int) -> tuple[int, int]:
    """Return the span of the move in an unreadable word. For a mark like e.p., return end, end."""
    for mark in _MARKS:
        if starts_with(text, start, mark) and not _has_letter_or_digit(text, start + mark[1], end):
            return end, end
    if is_in(_LETTER_MARKS, text, start) and not _has_letter_or_digit(text, start + 1, end):
        following = skip_spaces(_IS_SPACE, text, end)
        if is_in(_FOLLOWS_PIECE, text, following):  # only the board can tell what "N f3" is
            return start, word_end(text, following)
        return end, end
    for split in range(start + 2, min(end, start + _LONGEST_MOVE)):
        if is_in(_ENDS_MOVE, text, split - 1) and _is_number_or_result(text, split, end):
            return start, split
    return start, end


@outlined
def _is_number_or_result(text: Array, position: int, end: int) -> bool:
    number, after = read_integer(text, position)
    result, result_end = read_result(text, position)
    return (number > 1 and at(text, after) == DOT) or (result != NO_RESULT and result_end >= end)


@outlined
def ends_movetext(text: Array, position: int) -> bool:
    """Tell whether no move follows a position: only a comment, another game, or nothing."""
    position = skip_spaces(_IS_SPACE, text, position)
    is_game = follows_blank_line(text, position) or restarts_numbering(text, position)
    return is_game or is_in(_FOLLOWS_RESULT, text, position)


@outlined
def _has_letter_or_digit(text: Array, start: int, end: int) -> bool:
    while start < end and not is_in(IS_ALPHANUMERIC, text, start):
        start += 1
    return start < end


@outlined
def other_word(text: Array, start: int) -> tuple[int, int]:
    """Return the span of a word that starts with no letter, or its end twice if it is no move.

    Whatever might be a move counts as a move, so that a strange move is refused and never skipped.
    """
    byte = at(text, start)
    number, end = read_integer(text, start)
    if byte == SEMICOLON or (byte == PERCENT and starts_line(text, start)):
        end = find(IS_LINE_END, text, start)
    elif byte == DOLLAR:
        end = skip(IS_DIGIT, text, start + 1)
    elif wide_space(text, start):
        end = start + wide_space(text, start)
    elif number > 0 or (byte == ZERO and at(text, start + 1) == DOT):  # as in 4h3, 01. or 2-
        if at(text, end) == MINUS and is_in(IS_DIGIT, text, end + 1):
            return start, word_end(text, end)
        end += at(text, end) == MINUS and at(text, end + 1) != MINUS
    elif byte < FIRST_NON_ASCII and byte != OPEN_TAG and is_in(_ENDS_WORD, text, start):
        end = start + 1
    else:
        end = word_end(text, start)
        if _has_letter_or_digit(text, start, end) or starts_with(text, start, _FIGURINE):
            return start, end
        for null_move in _NULL_MOVES:
            if end - start == null_move[1] and starts_with(text, start, null_move):
                return start, end
    return end, end


@outlined
def starts_line(text: Array, position: int) -> bool:
    """Tell whether nothing visible comes before a position on its line."""
    while position > 0 and not is_in(IS_LINE_END, text, position - 1):
        position -= 1
        if SPACE < at(text, position) < FIRST_NON_ASCII:
            return False
    return True


@inlined
def restarts_numbering(text: Array, position: int) -> bool:
    """Tell whether `1.` starts a line, as when a game without tags follows an unfinished game."""
    return starts_with(text, position, _FIRST_MOVE_NUMBER) and starts_line(text, position)
