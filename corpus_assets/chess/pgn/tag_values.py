"""Read typed values from the text of tags. Text that does not fit its type gives null."""

import numpy as np

from corpus_assets.chess.pgn.results import read_result
from corpus_assets.chess.pgn.scan import NO_RESULT, NULL_8, NULL_16, NULL_64
from corpus_assets.chess.pgn.spaces import skip_spaces
from corpus_assets.chess.pgn.tag_pairs import extend_key, name_key
from corpus_assets.kernels.jit import inlined, outlined, signed
from corpus_assets.kernels.lexing import (
    COLON,
    DOT,
    IS_ALPHANUMERIC,
    IS_BLANK,
    IS_DIGIT,
    MINUS,
    NO_NUMBER,
    PLUS,
    SLASH,
    at,
    byte_set,
    is_in,
    read_fraction,
    read_integer,
    skip,
)
from corpus_assets.util.arrays import Array, Record

SPEEDS = ("ultrabullet", "bullet", "blitz", "rapid", "classical", "correspondence")
ECO_CODES = tuple(f"{volume}{number:02d}" for volume in "ABCDE" for number in range(100))
STANDARD, CHESS960, OTHER_VARIANT = range(3)

_CORRESPONDENCE = SPEEDS.index("correspondence")
_SPEED_LIMITS_MS = 30_000, 180_000, 480_000, 1_500_000  # Lichess's, on base + 40 increments
_TYPICAL_MOVES = 40
_DAY_MS = 86_400_000
_LARGEST_RATING = 9999
_FIRST_VOLUME, _QUESTION_MARK = b"A?"
_IS_DATE_SEPARATOR = byte_set(".-/")
_DAYS_BEFORE_MONTH = np.array([0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365])
_DAYS_BEFORE_1970 = 719_162
_BOT, _RATED = name_key("bot"), name_key("rated")
_NOT_RATED = name_key("casual"), name_key("unrated")
_STANDARD_NAMES = tuple(
    map(name_key, ["", "standard", "chess", "classical", "normal", "fromposition"])
)
_CHESS960_NAMES = tuple(
    map(name_key, ["chess960", "960", "fischerandom", "fischerrandom", "frc", "wildfr"])
)


@inlined
def _first(text: Array, tag: Record) -> int:
    return skip_spaces(IS_BLANK, text, signed(tag.start))


@inlined
def _ends(text: Array, position: int, tag: Record) -> bool:
    return bool(skip_spaces(IS_BLANK, text, position) >= tag.end)


@outlined
def read_rating(text: Array, tag: Record) -> int:
    """Return a rating from 1 to 9999, or NULL_16. Programs write 0 for an unrated player."""
    rating, end = read_integer(text, _first(text, tag))
    return rating if 0 < rating <= _LARGEST_RATING and _ends(text, end, tag) else NULL_16


@outlined
def read_result_tag(text: Array, tag: Record) -> int:
    """Return the result that makes up a tag's whole value, or NO_RESULT."""
    result, end = read_result(text, _first(text, tag))
    return result if _ends(text, end, tag) else NO_RESULT


@outlined
def read_eco(text: Array, tag: Record) -> int:
    """Return an index into ECO_CODES, or NULL_16. A suffix, as in B90a, is passed over."""
    start = _first(text, tag)
    volume = at(text, start) - _FIRST_VOLUME
    if not 0 <= volume < len("ABCDE"):
        return NULL_16
    number, end = read_integer(text, start + 1)
    return 100 * volume + number if end == start + 3 else NULL_16


@inlined
def _first_word(text: Array, tag: Record) -> int:
    key, position = 0, _first(text, tag)
    while position < tag.end and is_in(IS_ALPHANUMERIC, text, position):
        key, position = extend_key(key, at(text, position)), position + 1
    return key


@outlined
def is_bot_title(text: Array, tag: Record) -> bool:
    """Tell whether a player's title is BOT, in any case."""
    return _first_word(text, tag) == _BOT


@outlined
def read_rated(text: Array, event: Record) -> int:
    """Return 1 for a rated game, 0 for a casual one, or NULL_8.

    Lichess says which in the first word of its Event tag.
    """
    word = _first_word(text, event)
    return 1 if word == _RATED else 0 if word in _NOT_RATED else NULL_8


@outlined
def read_variant(text: Array, tag: Record) -> int:
    """Return STANDARD, CHESS960 or OTHER_VARIANT for a Variant tag."""
    key = 0
    for position in range(tag.start, tag.end):
        if is_in(IS_ALPHANUMERIC, text, position):
            key = extend_key(key, at(text, position))
    if key in _STANDARD_NAMES:
        return STANDARD
    return CHESS960 if key in _CHESS960_NAMES else OTHER_VARIANT


@outlined
def read_speed(text: Array, tag: Record) -> int:
    """Return an index into SPEEDS, or NULL_8, from a TimeControl tag.

    Only its first period of [moves/]seconds[+increment] counts.
    """
    position = _first(text, tag)
    if at(text, position) == MINUS and _ends(text, position + 1, tag):
        return _CORRESPONDENCE
    base_ms, position = _read_seconds(text, position)
    moves, increment_ms = _TYPICAL_MOVES, 0
    if at(text, position) == SLASH:
        moves = base_ms // 1000
        base_ms, position = _read_seconds(text, position + 1)
    if at(text, position) == PLUS:
        increment_ms, position = _read_seconds(text, position + 1)
    is_complete = at(text, position) == COLON or _ends(text, position, tag)
    if moves <= 0 or base_ms < 0 or increment_ms < 0 or not is_complete:
        return NULL_8
    if moves == 1 and base_ms >= _DAY_MS:
        return _CORRESPONDENCE
    duration_ms = base_ms * _TYPICAL_MOVES // moves + _TYPICAL_MOVES * increment_ms
    speed = 0
    for limit_ms in _SPEED_LIMITS_MS:
        speed += duration_ms >= limit_ms
    return speed


@outlined
def _read_seconds(text: Array, position: int) -> tuple[int, int]:
    seconds, position = read_integer(text, skip(IS_BLANK, text, position))
    thousandths, position = read_fraction(text, position, DOT)
    milliseconds = NO_NUMBER if seconds == NO_NUMBER else 1000 * seconds + thousandths
    return milliseconds, skip(IS_BLANK, text, position)


@outlined
def may_be_known(text: Array, tag: Record) -> bool:
    """Tell whether a value has digits, and no question mark standing for an unknown digit."""
    has_digit = False
    for position in range(tag.start, tag.end):
        if at(text, position) == _QUESTION_MARK:
            return False
        has_digit |= is_in(IS_DIGIT, text, position)
    return has_digit


@outlined
def read_date_ms(text: Array, tag: Record) -> int:
    """Return a date written as year, month and day in milliseconds since 1970, or NULL_64."""
    year, position = read_integer(text, _first(text, tag))
    if not (1000 <= year <= 9999 and is_in(_IS_DATE_SEPARATOR, text, position)):
        return NULL_64
    month, position = read_integer(text, position + 1)
    if not (1 <= month <= 12 and is_in(_IS_DATE_SEPARATOR, text, position)):
        return NULL_64
    day, position = read_integer(text, position + 1)
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    month_start = _DAYS_BEFORE_MONTH[month - 1] + (is_leap and month > 2)
    month_end = _DAYS_BEFORE_MONTH[month] + (is_leap and month > 1)
    if not (1 <= day <= month_end - month_start and _ends(text, position, tag)):
        return NULL_64
    years = year - 1
    year_start = 365 * years + years // 4 - years // 100 + years // 400 - _DAYS_BEFORE_1970
    return int(year_start + month_start + day - 1) * _DAY_MS


@outlined
def read_time_ms(text: Array, tag: Record) -> int:
    """Return hours:minutes[:seconds] in milliseconds since midnight, or NO_NUMBER."""
    hours, position = read_integer(text, _first(text, tag))
    if not (0 <= hours < 24 and at(text, position) == COLON):
        return NO_NUMBER
    minutes, position = read_integer(text, position + 1)
    seconds = 0
    if at(text, position) == COLON:
        seconds, position = read_integer(text, position + 1)
    if not (0 <= minutes < 60 and 0 <= seconds < 60 and _ends(text, position, tag)):
        return NO_NUMBER
    return 1000 * (3600 * hours + 60 * minutes + seconds)
