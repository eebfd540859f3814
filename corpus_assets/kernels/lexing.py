"""Read bytes inside kernels: character classes, literals and numbers.

Text reaches the kernels followed by PADDING. Every loop over it stops at a line break or a
zero byte, so none has to test for the end of the buffer.
"""

import string

import numpy as np

from corpus_assets.kernels.jit import (
    eight_bytes,
    inlined,
    outlined,
    signed,
    trailing_zeros,
    unsigned,
)
from corpus_assets.kernels.vectors import WINDOW, copy_window, where_below_or_wide, where_equal
from corpus_assets.util.arrays import Array

PADDING = b"\n" + bytes(WINDOW + 31)

NEWLINE, RETURN, SPACE, QUOTE, BACKSLASH = b'\n\r "\\'
OPEN_TAG, CLOSE_TAG, OPEN_COMMENT, CLOSE_COMMENT, OPEN_VARIATION, CLOSE_VARIATION = b"[]{}()"
DOT, COMMA, COLON, SEMICOLON, PERCENT, DOLLAR, HASH = b".,:;%$#"
PLUS, MINUS, STAR, SLASH, EQUALS, ZERO, NINE = b"+-*/=09"
FIRST_NON_ASCII = 0x80
LOWER_CASE_BIT = 0x20
NO_NUMBER = -1
SLACK = WINDOW  # bytes that an output needs after its end, since copies go in whole steps
_LARGEST_NUMBER = 10**10  # longer runs of digits stop here instead of overflowing


def byte_set(members: str) -> Array:
    """Make a table of 256 booleans, true for these Latin-1 characters."""
    table = np.zeros(256, np.bool_)
    table[list(members.encode("latin-1"))] = True
    return table


def byte_values(values: dict[str, int], default: int) -> Array:
    """Make a table of a small integer for each byte, with `default` for the bytes not given."""
    table = np.full(256, default, np.int8)
    table[[ord(character) for character in values]] = list(values.values())
    return table


def literal(text: str) -> tuple[int, int]:
    """Pack up to seven bytes and their count, for `starts_with` to compare in one step."""
    encoded = text.encode()
    return int.from_bytes(encoded, "little"), len(encoded)


CONTROL_CHARACTERS = "".join(map(chr, range(32)))
NON_ASCII = "".join(map(chr, range(FIRST_NON_ASCII, 256)))
IS_BLANK = byte_set(" \t")
IS_LINE_END = byte_set("\r\n")
IS_DIGIT = byte_set(string.digits)
IS_LETTER = byte_set(string.ascii_letters)
IS_ALPHANUMERIC = byte_set(string.ascii_letters + string.digits)
FILE_OF = byte_values({name: file for file, name in enumerate("abcdefgh")}, -1)
RANK_OF = byte_values({name: rank for rank, name in enumerate("12345678")}, -1)

BYTE_ORDER_MARK = literal("\ufeff")


@inlined
def at(text: Array, position: int) -> int:
    """Return the element at a position as a signed integer. The position may not be negative."""
    return signed(text[unsigned(position)])


@inlined
def is_in(members: Array, text: Array, position: int) -> bool:
    """Tell whether the byte at a position is in a `byte_set`."""
    return bool(members[text[unsigned(position)]])


@inlined
def skip(members: Array, text: Array, position: int) -> int:
    """Return the position of the next byte that is not in a `byte_set`."""
    while is_in(members, text, position):
        position += 1
    return position


@inlined
def find(members: Array, text: Array, position: int) -> int:
    """Return the position of the next byte that is in a `byte_set`. Such a byte must follow."""
    while not is_in(members, text, position):
        position += 1
    return position


@inlined
def find_soon(members: Array, text: Array, position: int) -> int:
    """Do as `find`, eight bytes at a time, which is quicker over short and changing distances."""
    while True:
        hits = 0
        for index in range(8):
            hits |= signed(is_in(members, text, position + index)) << index
        if hits:
            return position + trailing_zeros(hits)
        position += 8


@inlined
def starts_with(text: Array, position: int, expected: tuple[int, int]) -> bool:
    """Tell whether the text at a position starts with a `literal`."""
    value, length = expected
    return eight_bytes(text, position) & ((1 << 8 * length) - 1) == value


@inlined
def read_integer(text: Array, position: int) -> tuple[int, int]:
    """Return the digits at a position as a number, or NO_NUMBER, and the position after them."""
    value, end = 0, position
    while is_in(IS_DIGIT, text, end):
        value = min(10 * value + at(text, end) - ZERO, _LARGEST_NUMBER)
        end += 1
    return (value if end > position else NO_NUMBER), end


@inlined
def read_fraction(text: Array, position: int, point: int) -> tuple[int, int]:
    """Return a decimal point's digits in thousandths, or 0, and the position after them."""
    thousandths, weight = 0, 100
    if at(text, position) == point:
        position += 1
        while is_in(IS_DIGIT, text, position):
            thousandths += weight * (at(text, position) - ZERO)
            weight //= 10
            position += 1
    return thousandths, position


@inlined
def find_either(one: int, other: int, text: Array, position: int) -> int:
    """Return the position of the next byte that is `one` or `other`. Such a byte must follow."""
    while True:
        hits = where_equal(text, position, one) | where_equal(text, position, other)
        if hits:
            return position + trailing_zeros(hits)
        position += WINDOW


@inlined
def plain_end(text: Array, position: int) -> int:
    """Find the next quote, backslash, control character or byte that is not ASCII."""
    while True:
        hits = where_equal(text, position, QUOTE) | where_equal(text, position, BACKSLASH)
        hits |= where_below_or_wide(text, position, SPACE)
        if hits:
            return position + trailing_zeros(hits)
        position += WINDOW


@inlined
def where_control(text: Array, position: int) -> int:
    """Return a bit mask of the bytes below a space, among the WINDOW bytes from a position."""
    return where_below_or_wide(text, position, SPACE) & ~where_below_or_wide(text, position, 0)


@inlined
def append(out: Array, size: int, byte: int) -> int:
    """Append one element to out[:size], and return the new size."""
    out[unsigned(size)] = byte
    return size + 1


@inlined
def copy_span(text: Array, start: int, end: int, out: Array, size: int) -> int:
    """Append text[start:end] to out[:size], and return the new size.

    It copies in whole steps, which is faster for short spans, so `out` needs SLACK.
    """
    for step in range(0, end - start, WINDOW):
        copy_window(text, start + step, out, size + step)
    return size + end - start


@outlined
def skip_blank_lines(text: Array, position: int, end: int) -> int:
    """Pass ASCII white space, and the byte order marks of files that were joined."""
    while position < end:
        if starts_with(text, position, BYTE_ORDER_MARK):
            position += BYTE_ORDER_MARK[1]
        elif is_in(IS_BLANK, text, position) or is_in(IS_LINE_END, text, position):
            position += 1
        else:
            break
    return min(position, end)
