"""Read comments in braces, and the clock and eval commands inside them."""

from corpus_assets.chess.pgn.game_starts import follows_blank_line, opens_first_move
from corpus_assets.chess.pgn.scan import NULL_16, NULL_32
from corpus_assets.chess.pgn.tag_pairs import opens_header
from corpus_assets.kernels.jit import eight_bytes, inlined, outlined
from corpus_assets.kernels.lexing import (
    CLOSE_COMMENT,
    CLOSE_TAG,
    COLON,
    COMMA,
    DOT,
    EQUALS,
    HASH,
    IS_LINE_END,
    MINUS,
    NO_NUMBER,
    OPEN_COMMENT,
    OPEN_TAG,
    PLUS,
    SLASH,
    at,
    byte_set,
    find,
    literal,
    read_fraction,
    read_integer,
    skip,
    starts_with,
)
from corpus_assets.util.arrays import Array, Record

# How far a comment's closing brace may lie behind a tag that the comment quotes.
QUOTED_TAG_REACH = 1 << 16
_LARGEST_16, _LARGEST_32 = (1 << 15) - 1, (1 << 31) - 1
_CLOCK, _EVAL = literal("[%clk"), literal("[%eval")
LICHESS_CLOCK_LENGTH = len("{ [%clk 0:00:00] }")
_CLOCK_OPENING, _CLOCK_AT_ZERO = literal("{ [%clk ")[0], literal("0:00:00]")[0]
_CLOCK_CLOSING = literal(" }")
_DIGIT_BITS, _SIXES = 0x000F0F000F0F000F, 0x0006060006060006
_IS_WHITE_SPACE = byte_set(" \t\r\n")
_IS_NOTABLE = byte_set("}[\0\r\n/=")


@inlined
def read_lichess_clock(text: Array, position: int, game: Record, ply: Record) -> bool:
    """Read a comment of just the form `{ [%clk 0:03:00] }`, and tell whether the text had that.

    Such comments make up most of a Lichess dump.
    """
    digits = eight_bytes(text, position + 8) ^ _CLOCK_AT_ZERO
    is_clock = (
        (eight_bytes(text, position) == _CLOCK_OPENING)
        & (digits & ~_DIGIT_BITS == 0)
        & ((digits + _SIXES) & ~_DIGIT_BITS == 0)  # 10 to 15 carry out of their four bits
        & starts_with(text, position + 16, _CLOCK_CLOSING)
    )
    if is_clock:
        minutes = 60 * (digits & 15) + 10 * (digits >> 16 & 15) + (digits >> 24 & 15)
        ply.clock_ms = 1000 * (60 * minutes + 10 * (digits >> 40 & 15) + (digits >> 48 & 15))
        game.has_clocks = True
    return is_clock


@inlined
def scan_comment(
    text: Array, position: int, length: int, game: Record, ply: Record, is_mainline: bool
) -> tuple[int, bool]:
    """Read a comment from behind its opening brace. Return its end and whether it is closed.

    An unclosed comment ends where the next game starts, so that it cannot swallow the file.
    """
    is_closed_soon = False
    while True:
        position = find(_IS_NOTABLE, text, position)
        if at(text, position) == CLOSE_COMMENT:
            return position + 1, True
        if position >= length:
            return length, False
        if starts_with(text, position, _CLOCK):
            position += _CLOCK[1]
            if is_mainline:
                position = _read_clock(text, skip(_IS_WHITE_SPACE, text, position), game, ply)
        elif starts_with(text, position, _EVAL):
            position += _EVAL[1]
            if is_mainline:
                position = _read_eval(text, skip(_IS_WHITE_SPACE, text, position), game, ply)
        elif at(text, position) in (SLASH, EQUALS):  # every engine's score has one of these bytes
            game.may_have_engine_comments |= is_mainline
            position += 1
        elif not is_closed_soon and _may_start_game(text, position, length):
            is_closed_soon = _is_closed_soon(text, position, length)
            # A bracket at the very end of the input belongs to the cut-off comment.
            if not is_closed_soon and find(IS_LINE_END, text, position) < length:
                return position, False
            is_closed_soon = True
        else:
            position += 1


@outlined
def _may_start_game(text: Array, position: int, length: int) -> bool:
    """Tell whether a game may start here: with a tag, or with move 1 after a blank line."""
    if at(text, position) == OPEN_TAG:
        return opens_header(text, position, length)
    return opens_first_move(text, position + 1) and follows_blank_line(text, position + 1)


@outlined
def _is_closed_soon(text: Array, position: int, length: int) -> bool:
    for ahead in range(position, min(position + QUOTED_TAG_REACH, length)):
        if at(text, ahead) in (OPEN_COMMENT, CLOSE_COMMENT):
            return at(text, ahead) == CLOSE_COMMENT
    return False


@inlined
def _read_clock(text: Array, position: int, game: Record, ply: Record) -> int:
    """Read a clock of the form [[hours:]minutes:]seconds[.fraction] into `ply`."""
    seconds = 0
    for _ in range(3):
        field, position = read_integer(text, position)
        if field == NO_NUMBER:
            return position
        seconds = 60 * seconds + field
        if at(text, position) != COLON:
            break
        position += 1
    thousandths, position = read_fraction(
        text, position, COMMA if at(text, position) == COMMA else DOT
    )
    position = skip(_IS_WHITE_SPACE, text, position)
    if at(text, position) == CLOSE_TAG and 1000 * seconds + thousandths <= _LARGEST_32:
        ply.clock_ms = 1000 * seconds + thousandths
        game.has_clocks = True
    return position


@outlined
def _read_eval(text: Array, position: int, game: Record, ply: Record) -> int:
    """Read signed pawns or #moves to mate into `ply`. A comma and the search depth may follow."""
    is_mate = at(text, position) == HASH
    position += is_mate
    sign = -1 if at(text, position) == MINUS else 1
    start = position + (at(text, position) in (MINUS, PLUS))
    whole, whole_end = read_integer(text, start)
    thousandths, end = read_fraction(text, whole_end, DOT)
    position = skip(_IS_WHITE_SPACE, text, end)
    has_digits = whole != NO_NUMBER or end > start + 1
    if not has_digits or at(text, position) not in (CLOSE_TAG, COMMA):
        return position
    centipawns = 100 * max(whole, 0) + (thousandths + 5) // 10
    if end == whole_end and at(text, position) == COMMA:
        centipawns = whole  # ChessBase writes whole centipawns before the depth
    if is_mate and end == whole_end and whole <= _LARGEST_16:
        ply.eval_mate, ply.eval_cp = sign * whole, NULL_32
        game.has_evals_mate = True
    elif not is_mate and centipawns <= _LARGEST_32:
        ply.eval_mate, ply.eval_cp = NULL_16, sign * centipawns
        game.has_evals_cp = True
    return position
