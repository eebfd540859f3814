"""Read the scores and clocks that cutechess, fastchess and TCEC write after an engine's moves.

    {+0.98/18 0.17s, tl=12.3s}        cutechess and fastchess: the score is for the side that moved
    {d=25, tl=1733862, wv=0.64,}      TCEC: `wv` is for White

This is a pass of its own, since only the tags say who moves first. It fills in what `[%eval]` and
`[%clk]` have left open.
"""

from corpus_assets.chess.pgn.scan import NULL_16, NULL_32
from corpus_assets.kernels.jit import inlined, kernel, outlined, signed
from corpus_assets.kernels.lexing import (
    CLOSE_COMMENT,
    CLOSE_TAG,
    CLOSE_VARIATION,
    COLON,
    COMMA,
    DOT,
    EQUALS,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    IS_LINE_END,
    MINUS,
    NO_NUMBER,
    OPEN_COMMENT,
    OPEN_VARIATION,
    PLUS,
    SEMICOLON,
    SLASH,
    at,
    byte_set,
    find,
    is_in,
    literal,
    read_fraction,
    read_integer,
    skip,
    starts_with,
)
from corpus_assets.util.arrays import Array, Record

NO_ENGINE = -1  # in place of the number of book plies, for a game without scores
_LARGEST_16, _LARGEST_32 = (1 << 15) - 1, (1 << 31) - 1
_MATE, _SECONDS = b"Ms"
_BOOK, _COMMAND, _MILLISECONDS = literal("book"), literal("[%"), literal("ms")
_TIME_LEFT, _WHITES_VIEW = literal("tl="), literal("wv=")
_IS_WHITE_SPACE, _IS_GAP = byte_set(" \t\r\n"), byte_set(" \t\r\n,")
_ENDS_WORD = byte_set(" \t\r\n,}")


@kernel
def read_engine_comments(
    text: Array, games: Array, plies: Array, rows: Array, black_starts: Array, book_plies: Array
) -> None:
    """Read the comments of the games in `rows`. The last two arrays run parallel to `rows`.

    `book_plies` gets the number of plies up to the last book move, or NO_ENGINE without any score.
    """
    for place in range(len(rows)):
        game = games[rows[place]]
        mover, book, is_scored = -1 if black_starts[place] else 1, 0, False
        for index in range(game.first_ply, game.end_ply):
            limit = signed(plies[index + 1].start if index + 1 < game.end_ply else game.end)
            start, end = _next_comment(text, signed(plies[index].end), limit)
            while end < limit:
                start = _past_commands(text, start, end)
                if starts_with(text, start, _BOOK) and _ends_field(text, start + _BOOK[1]):
                    book = index + 1 - game.first_ply
                    _read_fields(text, start, end, game, plies[index])
                else:
                    is_scored |= _read_comment(text, start, end, mover, game, plies[index])
                start, end = _next_comment(text, end + 1, limit)
            mover = -mover
        book_plies[place] = book if is_scored else NO_ENGINE


@outlined
def _next_comment(text: Array, position: int, limit: int) -> tuple[int, int]:
    """Return the inside of the next comment outside variations. The end is `limit` if none."""
    depth = 0
    while position < limit:
        byte = at(text, position)
        if byte == OPEN_COMMENT:
            start, position = position + 1, _find_before(CLOSE_COMMENT, text, position, limit)
            if depth == 0:
                return start, position
        elif byte == SEMICOLON:
            position = find(IS_LINE_END, text, position)
        else:
            depth = max(depth + (byte == OPEN_VARIATION) - (byte == CLOSE_VARIATION), 0)
        position += 1
    return limit, limit


@inlined
def _find_before(byte: int, text: Array, position: int, limit: int) -> int:
    while position < limit and at(text, position) != byte:
        position += 1
    return position


@outlined
def _past_commands(text: Array, position: int, end: int) -> int:
    """Pass white space and commands such as `[%clk 0:01:00]`."""
    position = skip(_IS_WHITE_SPACE, text, position)
    while starts_with(text, position, _COMMAND):
        position = min(_find_before(CLOSE_TAG, text, position, end) + 1, end)
        position = skip(_IS_WHITE_SPACE, text, position)
    return position


@outlined
def _read_comment(text: Array, start: int, end: int, mover: int, game: Record, ply: Record) -> bool:
    """Read a comment that starts like an engine's, and tell whether it has a score."""
    if _opens_field(text, start):
        return _read_fields(text, start, end, game, ply)
    centipawns, mate, position = _read_score(text, start)
    if position == start or not _is_depth_and_time(text, position):
        return False
    _note_score(centipawns, mate, mover, game, ply)
    _read_fields(text, position, end, game, ply)
    return True


@outlined
def _is_depth_and_time(text: Array, position: int) -> bool:
    """Tell whether `/18 0.17s` follows.

    Without the time, the number may be a player's points, or another program's score for White.
    """
    if at(text, position) != SLASH:
        return False
    while at(text, position) == SLASH and is_in(IS_DIGIT, text, position + 1):
        position = skip(IS_DIGIT, text, position + 1)  # early fastchess adds the nodes
    duration, position = _read_duration(text, skip(_IS_GAP, text, position))
    return duration != NO_NUMBER and is_in(_ENDS_WORD, text, position)


@outlined
def _read_fields(text: Array, position: int, end: int, game: Record, ply: Record) -> bool:
    """Read `tl` and `wv` among the words up to `end`, and tell whether there is a score."""
    is_scored = False
    while position < end:
        if starts_with(text, position, _TIME_LEFT):
            clock_ms, after = _read_time_left(text, position + _TIME_LEFT[1])
            is_clock = 0 <= clock_ms <= _LARGEST_32 and _ends_field(text, after)
            if is_clock and ply.clock_ms == NULL_32:
                ply.clock_ms, game.has_clocks = clock_ms, True
        elif starts_with(text, position, _WHITES_VIEW):
            start = position + _WHITES_VIEW[1]
            centipawns, mate, after = _read_score(text, start)
            if after > start and _ends_field(text, after):
                _note_score(centipawns, mate, 1, game, ply)
                is_scored = True
        position = skip(_IS_GAP, text, find(_ENDS_WORD, text, position))
    return is_scored


@outlined
def _opens_field(text: Array, position: int) -> bool:
    end = skip(IS_ALPHANUMERIC, text, position)
    return end > position and at(text, end) == EQUALS


@outlined
def _ends_field(text: Array, position: int) -> bool:
    """Tell whether a comma, the comment's end, a command or another field follows, and no prose."""
    following = skip(_IS_WHITE_SPACE, text, position)
    if at(text, following) in (COMMA, CLOSE_COMMENT) or starts_with(text, following, _COMMAND):
        return True
    return following > position and _opens_field(text, following)


@outlined
def _read_score(text: Array, start: int) -> tuple[int, int, int]:
    """Read signed pawns or a mate. Return centipawns, moves to mate and the end, or else `start`.

    `M5` counts plies from before the move, and so leaves two moves. `M1` leaves nothing to score.
    """
    sign = -1 if at(text, start) == MINUS else 1
    position = start + (at(text, start) in (MINUS, PLUS))
    is_mate = at(text, position) == _MATE
    whole, position = read_integer(text, position + is_mate)
    if whole == NO_NUMBER:
        return NULL_32, NULL_16, start
    if is_mate:
        return NULL_32, sign * (whole // 2) if 0 < whole // 2 <= _LARGEST_16 else NULL_16, position
    thousandths, position = read_fraction(text, position, DOT)
    centipawns = 100 * whole + (thousandths + 5) // 10
    return sign * centipawns if centipawns <= _LARGEST_32 else NULL_32, NULL_16, position


@outlined
def _note_score(centipawns: int, mate: int, side: int, game: Record, ply: Record) -> None:
    """Store a score unless the ply has one. `side` is 1 for White's view and -1 for Black's."""
    if ply.eval_cp != NULL_32 or ply.eval_mate != NULL_16:
        return
    if centipawns != NULL_32:
        ply.eval_cp, game.has_evals_cp = side * centipawns, True
    elif mate != NULL_16:
        ply.eval_mate, game.has_evals_mate = side * mate, True


@outlined
def _read_duration(text: Array, position: int) -> tuple[int, int]:
    """Read `12.3s` or `338ms`. Return milliseconds or NO_NUMBER, and the position after it."""
    whole, position = read_integer(text, position)
    thousandths, position = read_fraction(text, position, DOT)
    if whole != NO_NUMBER and at(text, position) == _SECONDS:
        return 1000 * whole + thousandths, position + 1
    if starts_with(text, position, _MILLISECONDS):
        return whole, position + _MILLISECONDS[1]
    return NO_NUMBER, position


@outlined
def _read_time_left(text: Array, start: int) -> tuple[int, int]:
    """Read a duration, plain milliseconds or `hh:mm:ss`, and return as `_read_duration` does."""
    duration, position = _read_duration(text, start)
    if duration != NO_NUMBER:
        return duration, position
    total, position = read_integer(text, start)
    if total == NO_NUMBER or at(text, position) != COLON:
        return total, position
    for _ in range(2):
        if at(text, position) != COLON or not is_in(IS_DIGIT, text, position + 1):
            return NO_NUMBER, position
        sixtieths, position = read_integer(text, position + 1)
        total = 60 * total + sixtieths
    return 1000 * total, position
