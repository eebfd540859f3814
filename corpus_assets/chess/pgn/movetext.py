"""Find the mainline's move tokens and the result in a game's movetext."""

from corpus_assets.chess.pgn.comments import LICHESS_CLOCK_LENGTH, read_lichess_clock, scan_comment
from corpus_assets.chess.pgn.results import read_result
from corpus_assets.chess.pgn.scan import (
    CUT_BEFORE_RESULT,
    CUT_IN_COMMENT,
    CUT_IN_VARIATION,
    NO_RESULT,
    NULL_16,
    NULL_32,
)
from corpus_assets.chess.pgn.tag_pairs import FULL, opens_header
from corpus_assets.chess.rules.notation import describe_move
from corpus_assets.kernels.jit import inlined, outlined, unsigned
from corpus_assets.kernels.lexing import (
    CLOSE_VARIATION,
    CONTROL_CHARACTERS,
    DOLLAR,
    DOT,
    FIRST_NON_ASCII,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    IS_LETTER,
    IS_LINE_END,
    MINUS,
    NINE,
    NON_ASCII,
    OPEN_COMMENT,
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
    skip,
    starts_with,
    wide_space,
)
from corpus_assets.util.arrays import Array, Record

_IS_GAP = byte_set(" .," + CONTROL_CHARACTERS[1:])
_ENDS_WORD = byte_set(" ,;{}()[$*" + CONTROL_CHARACTERS + NON_ASCII)
_IS_PARENTHESIS = byte_set("()")
_IS_PROMOTION = byte_set("NBRQ")
_FIRST_MOVE_NUMBER = literal("1.")
_WHITES_DOT, _BLACKS_DOTS = literal(". "), literal("... ")
_EN_PASSANT_MARKS = literal("e.p."), literal("e.p"), literal("ep")
_IS_SECOND_OF_MARK = byte_set(".p")
_NULL_MOVES = literal("--"), literal("@@@@")
_FIGURINE = int.from_bytes("♘".encode()[:2], "little"), 2  # the bytes that all twelve start with


@outlined
def scan_movetext(
    text: Array, position: int, length: int, game: Record, plies: Array, memo: Array
) -> int:
    """Read up to the result or the next game. Return that position, or FULL if `plies` is full."""
    depth, inner_result_end = 0, -1
    count = game.first_ply
    while True:
        position = skip(_IS_GAP, text, position)
        if position >= length:
            position = length
            break
        byte = at(text, position)
        end = position
        if is_in(IS_LETTER, text, position):
            end = _word_end(text, position)
            if is_in(_IS_SECOND_OF_MARK, text, position + 1) and _is_mark(text, position, end):
                position = end
        elif byte == OPEN_COMMENT:
            is_mainline = depth == 0 and count > game.first_ply
            ply = plies[unsigned(max(count - 1, 0))]
            position, is_closed = scan_comment(text, position + 1, length, game, ply, is_mainline)
            if not is_closed:
                game.fault = CUT_IN_COMMENT
                depth = 0
                break
            continue
        elif ZERO < byte <= NINE and at(text, _after_number(text, position)) == DOT:
            if _restarts_numbering(text, position) and (
                count - game.first_ply > 1
                if depth == 0
                else inner_result_end >= 0 and skip(_IS_GAP, text, inner_result_end) == position
            ):
                break
            position = _after_number(text, position) + 1
            continue
        elif is_in(_IS_PARENTHESIS, text, position):
            depth = depth + 1 if byte == OPEN_VARIATION else max(depth - 1, 0)
            position += 1
            continue
        elif byte == OPEN_TAG and opens_header(text, position, length):
            if not _starts_line(text, position):
                game.fault = CUT_BEFORE_RESULT  # another file was joined to a cut-off one
            break
        else:
            result, end = read_result(text, position)
            if result == NO_RESULT:
                position, end = _other_word(text, position)
            elif depth == 0:
                game.movetext_result, position = result, end
                break
            else:  # in a variation, which a game that follows at once shows to be unclosed
                position = inner_result_end = end

        if end > position and depth == 0:
            if count == len(plies):
                return FULL
            ply = plies[unsigned(count)]
            ply.start, ply.end = position, end
            ply.description = describe_move(text, position, end, memo)
            ply.clock_ms, ply.eval_cp, ply.eval_mate = NULL_32, NULL_32, NULL_16
            count += 1
            if at(text, end) == SPACE and read_lichess_clock(text, end + 1, game, ply):
                end = _past_plain_number(text, end + 1 + LICHESS_CLOCK_LENGTH)
        position = end
    if depth:
        game.fault = CUT_IN_VARIATION
    game.end_ply = count
    return position


@inlined
def _past_plain_number(text: Array, position: int) -> int:
    """Pass ` 12. ` or ` 12... ` in one step, if that is what follows."""
    if at(text, position) != SPACE or not is_in(IS_DIGIT, text, position + 1):
        return position
    dot = position + 2 + is_in(IS_DIGIT, text, position + 2)
    is_black = starts_with(text, dot, _BLACKS_DOTS)
    return dot + 2 + 2 * is_black if is_black | starts_with(text, dot, _WHITES_DOT) else position


@inlined
def _after_number(text: Array, position: int) -> int:
    return skip(IS_DIGIT, text, position + 1 + is_in(IS_DIGIT, text, position + 1))


@inlined
def _word_end(text: Array, position: int) -> int:
    end = find_soon(_ENDS_WORD, text, position + 1)
    return end if at(text, end) <= SPACE else _odd_word_end(text, end)


@outlined
def _odd_word_end(text: Array, end: int) -> int:
    """Carry a word on past a non-ASCII character, or past the brackets of e8(Q)."""
    while True:
        byte = at(text, end)
        if byte >= FIRST_NON_ASCII and not wide_space(text, end):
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
def _is_mark(text: Array, start: int, end: int) -> bool:
    """Tell whether a word is an "e.p." that stands apart from its move."""
    for mark in _EN_PASSANT_MARKS:
        if starts_with(text, start, mark):
            return not _has_letter_or_digit(text, start + mark[1], end)
    return False


@outlined
def _has_letter_or_digit(text: Array, start: int, end: int) -> bool:
    while start < end and not is_in(IS_ALPHANUMERIC, text, start):
        start += 1
    return start < end


@outlined
def _other_word(text: Array, start: int) -> tuple[int, int]:
    """Return the span of a word that starts with no letter: empty, at its end, if it is no move.

    Whatever might be a move is one, so that a strange move is refused and never passed over.
    """
    byte = at(text, start)
    if byte == SEMICOLON or (byte == PERCENT and _starts_line(text, start)):
        end = find(IS_LINE_END, text, start)
    elif byte == DOLLAR:
        end = skip(IS_DIGIT, text, start + 1)
    elif wide_space(text, start):
        end = start + wide_space(text, start)
    elif byte != ZERO and is_in(IS_DIGIT, text, start):  # a move number without its dot
        end = skip(IS_DIGIT, text, start)
        if at(text, end) == MINUS:
            return start, _word_end(text, end)
    elif byte < FIRST_NON_ASCII and byte != OPEN_TAG and is_in(_ENDS_WORD, text, start):
        end = start + 1
    else:
        end = _word_end(text, start)
        if _has_letter_or_digit(text, start, end) or starts_with(text, start, _FIGURINE):
            return start, end
        for null_move in _NULL_MOVES:
            if end - start == null_move[1] and starts_with(text, start, null_move):
                return start, end
    return end, end


@outlined
def _starts_line(text: Array, position: int) -> bool:
    while position > 0 and not is_in(IS_LINE_END, text, position - 1):
        position -= 1
        if SPACE < at(text, position) < FIRST_NON_ASCII:
            return False
    return True


@inlined
def _restarts_numbering(text: Array, position: int) -> bool:
    """Tell whether move 1 starts a line, as when a game without tags follows one with no result."""
    return starts_with(text, position, _FIRST_MOVE_NUMBER) and _starts_line(text, position)
