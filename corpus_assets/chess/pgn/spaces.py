"""Pass the characters outside ASCII that only separate words, or that nobody can see."""

from corpus_assets.kernels.jit import inlined
from corpus_assets.kernels.lexing import FIRST_NON_ASCII, at, skip
from corpus_assets.kernels.unicode import length_among, packed
from corpus_assets.util.arrays import Array


def _span(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


# The soft hyphen, zero-width spaces and joiners, and the marks for the direction of writing.
INVISIBLE = "\u00ad" + _span(0x200B, 0x200F) + _span(0x202A, 0x202E) + _span(0x2060, 0x2069)
_SPACES = "\u0085\u00a0\ufeff\u2026\u2028\u2029\u202f\u205f\u3000" + _span(0x2000, 0x200A)
_PACKED_INVISIBLE, _PACKED_SPACES = packed(INVISIBLE), packed(_SPACES + INVISIBLE)


@inlined
def wide_space(text: Array, position: int) -> int:
    """Return the length of a non-ASCII space or an invisible character at a position, or 0."""
    is_wide = at(text, position) >= FIRST_NON_ASCII
    return length_among(_PACKED_SPACES, text, position) if is_wide else 0


@inlined
def invisible(text: Array, position: int) -> int:
    """Return the length of a character without width at a position, or 0."""
    return length_among(_PACKED_INVISIBLE, text, position)


@inlined
def skip_spaces(members: Array, text: Array, position: int) -> int:
    """Do as `skip`, and also pass non-ASCII spaces and invisible characters."""
    position = skip(members, text, position)
    while wide_space(text, position):
        position = skip(members, text, position + wide_space(text, position))
    return position
