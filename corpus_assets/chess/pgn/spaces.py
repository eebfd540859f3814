"""Pass the characters outside ASCII that only separate words, or that nobody can see."""

import numpy as np

from corpus_assets.kernels.jit import eight_bytes, inlined, outlined
from corpus_assets.kernels.lexing import FIRST_NON_ASCII, at, skip
from corpus_assets.util.arrays import Array


def _span(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


def _packed(characters: str) -> Array:
    return np.array([int.from_bytes(character.encode(), "little") for character in characters])


# The soft hyphen, zero-width spaces and joiners, and the marks for the direction of writing.
INVISIBLE = "\u00ad" + _span(0x200B, 0x200F) + _span(0x202A, 0x202E) + _span(0x2060, 0x2069)
_SPACES = "\u0085\u00a0\ufeff\u2026\u2028\u2029\u202f\u205f\u3000" + _span(0x2000, 0x200A)
_PACKED_INVISIBLE, _PACKED_SPACES = _packed(INVISIBLE), _packed(_SPACES + INVISIBLE)


@outlined
def _length_among(characters: Array, text: Array, position: int) -> int:
    length = 2 + (at(text, position) >= 0xE0)
    character = eight_bytes(text, position) & ((1 << 8 * length) - 1)
    for index in range(len(characters)):
        if character == characters[index]:
            return length
    return 0


@inlined
def wide_space(text: Array, position: int) -> int:
    """Return the length of such a character at a position, or 0."""
    is_wide = at(text, position) >= FIRST_NON_ASCII
    return _length_among(_PACKED_SPACES, text, position) if is_wide else 0


@inlined
def invisible(text: Array, position: int) -> int:
    """Return the length of a character without width at a position, or 0."""
    return _length_among(_PACKED_INVISIBLE, text, position)


@inlined
def skip_spaces(members: Array, text: Array, position: int) -> int:
    """Do as `skip`, and pass such characters too."""
    position = skip(members, text, position)
    while wide_space(text, position):
        position = skip(members, text, position + wide_space(text, position))
    return position
