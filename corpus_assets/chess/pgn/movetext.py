"""Find the mainline's move tokens and the result in a game's movetext."""

from corpus_assets.chess.pgn.comments import LICHESS_CLOCK_LENGTH, read_lichess_clock, scan_comment
from corpus_assets.chess.pgn.game_starts import starts_unnumbered_game
from corpus_assets.chess.pgn.results import read_result
from corpus_assets.chess.pgn.scan import (
    CUT_BEFORE_RESULT,
    CUT_IN_COMMENT,
    CUT_IN_VARIATION,
    NO_RESULT,
    NULL_16,
    NULL_32,
    SPLIT_SCORE,
    UNDECIDED,
)
from corpus_assets.chess.pgn.tag_pairs import FULL, opens_header
from corpus_assets.chess.pgn.words import (
    ends_movetext,
    move_in_odd_word,
    other_word,
    restarts_numbering,
    starts_line,
    word_end,
)
from corpus_assets.chess.rules.notation import UNREADABLE, describe_move
from corpus_assets.kernels.jit import inlined, outlined, signed, trailing_zeros, unsigned
from corpus_assets.kernels.lexing import (
    COLON,
    CONTROL_CHARACTERS,
    DOT,
    IS_DIGIT,
    IS_LETTER,
    NINE,
    OPEN_COMMENT,
    OPEN_TAG,
    OPEN_VARIATION,
    SPACE,
    ZERO,
    at,
    byte_set,
    is_in,
    literal,
    skip,
    starts_with,
)
from corpus_assets.kernels.vectors import where_equal
from corpus_assets.util.arrays import Array, Record

_IS_GAP = byte_set(" .," + CONTROL_CHARACTERS[1:])
_IS_PARENTHESIS = byte_set("()")
_WHITES_DOT, _BLACKS_DOTS = literal(". "), literal("... ")


@outlined
def scan_movetext(
    text: Array, position: int, length: int, game: Record, plies: Array, memo: Array
) -> int:
    """Read up to the result or the next game. Return that position, or FULL if `plies` is full."""
    depth, inner_result_end = 0, -1
    count, is_bare = game.first_ply, game.end_tag == game.first_tag
    while True:
        position = skip(_IS_GAP, text, position)
        if position >= length:
            position = length
            break
        byte = at(text, position)
        end = position
        if is_in(IS_LETTER, text, position):
            is_later = is_bare and depth == 0 and count > game.first_ply
            if is_later and starts_unnumbered_game(text, position, signed(plies[count - 1].start)):
                break
            end = word_end(text, position)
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
            if restarts_numbering(text, position) and (
                count - game.first_ply > 1
                if depth == 0
                else inner_result_end >= 0 and skip(_IS_GAP, text, inner_result_end) == position
            ):
                break
            position, is_bare = _after_number(text, position) + 1, False
            continue
        elif is_in(_IS_PARENTHESIS, text, position):
            depth = depth + 1 if byte == OPEN_VARIATION else max(depth - 1, 0)
            position += 1
            continue
        elif byte == OPEN_TAG and opens_header(text, position, length):
            if not starts_line(text, position):
                game.fault = CUT_BEFORE_RESULT  # another file was joined to a cut-off one
            break
        else:
            result, end = _read_ending(text, position)
            if result == NO_RESULT:
                position, end = other_word(text, position)
            elif depth == 0:
                game.movetext_result, position = result, end
                break
            else:  # a result in a variation: if a game follows at once, the variation was unclosed
                position = inner_result_end = end

        if end > position and depth == 0:
            description = describe_move(text, position, end, memo)
            if description == UNREADABLE:
                position, end = move_in_odd_word(text, position, end)
                if position == end:
                    continue
                description = describe_move(text, position, end, memo)
            if count == len(plies):
                return FULL
            ply = plies[unsigned(count)]
            ply.start, ply.end, ply.description = position, end, description
            ply.clock_ms, ply.eval_cp, ply.eval_mate = NULL_32, NULL_32, NULL_16
            count += 1
            if at(text, end) == SPACE and read_lichess_clock(text, end + 1, game, ply):
                end = _past_plain_number(text, end + 1 + LICHESS_CLOCK_LENGTH)
                if not is_bare:
                    end, count = _read_clocked_moves(text, end, game, plies, count, memo)
        position = end
    if depth:
        game.fault = CUT_IN_VARIATION
    game.end_ply = count
    return position


@outlined
def _read_clocked_moves(
    text: Array, position: int, game: Record, plies: Array, count: int, memo: Array
) -> tuple[int, int]:
    """Read on while a clock and a number follow each move. Return the position and the count."""
    while count < len(plies) and is_in(IS_LETTER, text, position):
        # Guessing where the next move starts lets the CPU go on while it checks this move.
        spaces, dots = where_equal(text, position, SPACE), where_equal(text, position, DOT)
        following = position + trailing_zeros(dots & spaces >> 1) + len(". ")
        end, ply = position + trailing_zeros(spaces), plies[unsigned(count)]
        if at(text, end) != SPACE or not read_lichess_clock(text, end + 1, game, ply):
            break
        description = describe_move(text, position, end, memo)
        is_numbered = _past_plain_number(text, end + 1 + LICHESS_CLOCK_LENGTH) == following
        if description == UNREADABLE or not is_numbered:
            break
        ply.start, ply.end, ply.description = position, end, description
        ply.eval_cp, ply.eval_mate = NULL_32, NULL_16
        position, count = following, count + 1
    return position, count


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


@outlined
def _read_ending(text: Array, position: int) -> tuple[int, int]:
    """Read a result. A split score counts only at the end, and 0-0 is left for `forfeits`."""
    result, end = read_result(text, position)
    if result != SPLIT_SCORE:
        return result, end
    may_castle = at(text, position) == at(text, end - 1) == ZERO and end == word_end(text, position)
    if (may_castle and at(text, position + 1) != COLON) or not ends_movetext(text, end):
        return NO_RESULT, position
    return UNDECIDED, end
