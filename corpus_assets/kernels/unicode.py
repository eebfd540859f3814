"""Handle UTF-8 inside kernels: check it, find its white space, and write code points."""

import numpy as np

from corpus_assets.kernels.jit import eight_bytes, inlined, outlined, trailing_zeros
from corpus_assets.kernels.lexing import FIRST_NON_ASCII, append, at, byte_set, is_in
from corpus_assets.kernels.vectors import WINDOW, where_below_or_wide
from corpus_assets.util.arrays import Array

_LAST_CODE_POINT = 0x10FFFF
# The characters that `str.split` splits on. The last is the ideographic space, U+3000.
_SPACES = [character for character in map(chr, range(0x3001)) if character.isspace()]
IS_ASCII_SPACE = byte_set("".join(filter(str.isascii, _SPACES)))
STARTS_SPACE = byte_set("".join(chr(space.encode()[0]) for space in _SPACES))


def packed(characters: str) -> Array:
    """Pack the UTF-8 of each character into one integer, for `length_among`."""
    return np.array([int.from_bytes(character.encode(), "little") for character in characters])


_WIDE_SPACES = packed("".join(space for space in _SPACES if not space.isascii()))


@inlined
def space_length(text: Array, position: int) -> int:
    """Return the length of the white space character at a position, or 0."""
    if is_in(IS_ASCII_SPACE, text, position):
        return 1
    return length_among(_WIDE_SPACES, text, position) if is_in(STARTS_SPACE, text, position) else 0


@outlined
def length_among(characters: Array, text: Array, position: int) -> int:
    """Return the length of the character at a position if it is in `characters`, or else 0."""
    length = 2 + (at(text, position) >= 0xE0)
    character = eight_bytes(text, position) & ((1 << 8 * length) - 1)
    for index in range(len(characters)):
        if character == characters[index]:
            return length
    return 0


@outlined
def append_code_point(out: Array, size: int, code_point: int) -> int:
    """Append a code point to out[:size] as UTF-8, and return the new size."""
    if code_point < FIRST_NON_ASCII:
        return append(out, size, code_point)
    followers = 1 + (code_point >= 0x800) + (code_point >= 0x10000)
    size = append(out, size, 0xFF80 >> followers & 0xFF | code_point >> 6 * followers)
    for shift in range(6 * followers - 6, -1, -6):
        size = append(out, size, 0x80 | code_point >> shift & 0x3F)
    return size


@outlined
def is_ascii(text: Array, start: int, end: int) -> bool:
    """Tell whether text[start:end] is all ASCII."""
    return _next_wide(text, start, end) >= end


@inlined
def _next_wide(text: Array, position: int, end: int) -> int:
    """Return the position of the next byte that is not ASCII, or some position from `end` on."""
    while position < end:
        wide = where_below_or_wide(text, position, 0)
        if wide:
            return position + trailing_zeros(wide)
        position += WINDOW
    return position


@outlined
def is_utf8(text: Array, position: int, end: int) -> bool:
    """Tell whether text[position:end] is valid UTF-8."""
    while position < end:
        if at(text, position) < FIRST_NON_ASCII:
            position = _next_wide(text, position, end)
            continue
        lead = at(text, position)
        position += 1
        followers = 1 + (lead >= 0xE0) + (lead >= 0xF0)
        if not 0xC2 <= lead <= 0xF4 or position + followers > end:
            return False
        code_point = lead & (0x3F >> followers)
        for _ in range(followers):
            if at(text, position) & 0xC0 != 0x80:
                return False
            code_point = code_point << 6 | at(text, position) & 0x3F
            position += 1
        is_overlong = code_point < (0x80, 0x800, 0x10000)[followers - 1]
        if is_overlong or 0xD800 <= code_point <= 0xDFFF or code_point > _LAST_CODE_POINT:
            return False
    return True
