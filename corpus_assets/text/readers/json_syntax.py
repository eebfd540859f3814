"""Read JSON inside kernels. Each function returns the position after what it read, or INVALID."""

from corpus_assets.kernels.jit import (
    eight_bytes,
    inlined,
    outlined,
    signed,
    trailing_zeros,
)
from corpus_assets.kernels.lexing import (
    BACKSLASH,
    COLON,
    COMMA,
    DOT,
    IS_DIGIT,
    LOWER_CASE_BIT,
    MINUS,
    PLUS,
    QUOTE,
    ZERO,
    append,
    at,
    byte_set,
    byte_values,
    literal,
    skip,
    starts_with,
    where_control,
)
from corpus_assets.kernels.unicode import append_code_point
from corpus_assets.kernels.vectors import WINDOW, copy_window, where_equal
from corpus_assets.util.arrays import Array

INVALID = -1
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
IS_JSON_SPACE = byte_set(" \t\r\n")
_EXPONENT, _UNICODE = b"eu"
_ESCAPED = byte_values(dict(zip('"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)), -1)
_HEX = byte_values({digit: int(digit, 16) for digit in "0123456789abcdefABCDEF"}, -1)
NULL = literal("null")
# NaN and Infinity are not JSON, but Python's json module writes them, so files have them.
_WORDS = NULL, literal("true"), literal("false"), literal("NaN")
_INFINITY = literal("Infinity")[0]
_REPLACEMENT = 0xFFFD


@inlined
def skip_space(text: Array, position: int, end: int) -> int:
    """Pass JSON's white space, but not beyond `end`."""
    return min(skip(IS_JSON_SPACE, text, position), end) if position < end else position


@outlined
def read_string(text: Array, position: int, out: Array, size: int) -> tuple[int, int]:
    """Append a string to out[:size], from behind its opening quote. Also return the new size."""
    while True:
        copy_window(text, position, out, size)
        hits = where_equal(text, position, QUOTE) | where_equal(text, position, BACKSLASH)
        hits |= where_control(text, position)
        if hits == 0:
            position, size = position + WINDOW, size + WINDOW
            continue
        step = trailing_zeros(hits)
        position, size = position + step, size + step
        if at(text, position) != BACKSLASH:
            return (position + 1 if at(text, position) == QUOTE else INVALID), size
        escape = at(text, position + 1)
        if _ESCAPED[escape] >= 0:
            position, size = position + 2, append(out, size, signed(_ESCAPED[escape]))
            continue
        code_point = _code_unit(text, position)
        if code_point < 0:
            return INVALID, size
        position += 6
        if 0xD800 <= code_point <= 0xDFFF:
            low = _code_unit(text, position)
            if code_point < 0xDC00 <= low <= 0xDFFF:
                code_point = 0x10000 + ((code_point & 0x3FF) << 10 | low & 0x3FF)
                position += 6
            else:
                code_point = _REPLACEMENT  # half a pair has no UTF-8
        size = append_code_point(out, size, code_point)


@inlined
def _code_unit(text: Array, position: int) -> int:
    """Return the value of \\uXXXX, or a negative number."""
    if at(text, position) != BACKSLASH or at(text, position + 1) != _UNICODE:
        return INVALID
    unit = 0
    for index in range(2, 6):
        unit = unit << 4 | signed(_HEX[at(text, position + index)])
    return unit


@outlined
def read_key(text: Array, position: int, end: int, out: Array) -> tuple[int, int]:
    """Read a key into `out`, and its colon, up to the value. Also return the key's length."""
    if position >= end or at(text, position) != QUOTE:
        return INVALID, 0
    position, length = read_string(text, position + 1, out, 0)
    if position == INVALID:
        return INVALID, 0
    position = skip_space(text, position, end)
    if position >= end or at(text, position) != COLON:
        return INVALID, 0
    return skip_space(text, position + 1, end), length


@outlined
def skip_value(text: Array, position: int, end: int, closers: Array, scratch: Array) -> int:
    """Check any value. `closers` is room for the brackets that are still to come.

    The last place of `closers` is filled only if the value is nested too deep.
    """
    depth = 0
    while position != INVALID and position < end:
        byte = at(text, position)
        if byte in (OPEN_OBJECT, OPEN_ARRAY):
            closers[depth] = byte + (CLOSE_OBJECT - OPEN_OBJECT)
            depth += 1
            if depth == len(closers):
                return INVALID
            position = skip_space(text, position + 1, end)
            is_complete = at(text, position) == closers[depth - 1]
        else:
            position, is_complete = _skip_scalar(text, position, scratch), True
        while is_complete:
            if depth == 0 or position == INVALID:
                return position
            position = skip_space(text, position, end)
            is_complete = at(text, position) == closers[depth - 1]
            if position >= end or not (is_complete or at(text, position) == COMMA):
                return INVALID
            depth -= is_complete
            position = position + 1 if is_complete else skip_space(text, position + 1, end)
        if closers[depth - 1] == CLOSE_OBJECT:
            position, _ = read_key(text, position, end, scratch)
    return INVALID


@outlined
def _skip_scalar(text: Array, position: int, scratch: Array) -> int:
    if at(text, position) == QUOTE:
        return read_string(text, position + 1, scratch, 0)[0]
    for word in _WORDS:
        if starts_with(text, position, word):
            return position + word[1]
    position += at(text, position) == MINUS
    if eight_bytes(text, position) == _INFINITY:
        return position + 8
    position = position + 1 if at(text, position) == ZERO else _skip_digits(text, position)
    if position != INVALID and at(text, position) == DOT:
        position = _skip_digits(text, position + 1)
    if position != INVALID and at(text, position) | LOWER_CASE_BIT == _EXPONENT:
        position = _skip_digits(text, position + 1 + (at(text, position + 1) in (PLUS, MINUS)))
    return position


@inlined
def _skip_digits(text: Array, position: int) -> int:
    end = skip(IS_DIGIT, text, position)
    return end if end > position else INVALID
