"""Copy a tag's value out, plain or as a member of a JSON object."""

import numpy as np

from corpus_assets.chess.rules.formatting import write_number
from corpus_assets.kernels.jit import inlined, outlined, signed
from corpus_assets.kernels.lexing import (
    BACKSLASH,
    COLON,
    HASH,
    QUOTE,
    SPACE,
    append,
    at,
    copy_span,
)
from corpus_assets.util.arrays import Array, Record

# One byte of PGN becomes at most this many in the output: a control character, as \u0001.
MOST_GROWTH = 6

_JSON_ESCAPES = np.array([list(b"\\u%04x" % byte) for byte in range(SPACE)], np.uint8)


@inlined
def copy_value(text: Array, tag: Record, out: Array, size: int, as_json: bool) -> int:
    """Append a value to out[:size] and return the new size."""
    if tag.is_plain:
        return copy_span(text, signed(tag.start), signed(tag.end), out, size)
    return _copy_odd_value(text, signed(tag.start), signed(tag.end), out, size, as_json)


@inlined
def copy_json_member(text: Array, tag: Record, out: Array, size: int) -> int:
    """Append "Name":"value". The second tag of one name is called Name#2, and so on."""
    size = append(out, size, QUOTE)
    size = copy_span(text, signed(tag.name_start), signed(tag.name_end), out, size)
    if tag.repeats:
        size = write_number(tag.repeats + 1, out, append(out, size, HASH))
    size = append(out, append(out, append(out, size, QUOTE), COLON), QUOTE)
    return append(out, copy_value(text, tag, out, size, True), QUOTE)


@outlined
def _copy_odd_value(text: Array, start: int, end: int, out: Array, size: int, as_json: bool) -> int:
    position = start
    while position < end:
        byte = at(text, position)
        position += 1
        if byte == BACKSLASH and position < end and at(text, position) in (QUOTE, BACKSLASH):
            byte = at(text, position)
            position += 1
        if as_json and byte < SPACE:
            for index in range(MOST_GROWTH):
                size = append(out, size, _JSON_ESCAPES[byte, index])
        elif as_json and byte in (QUOTE, BACKSLASH):
            size = append(out, append(out, size, BACKSLASH), byte)
        else:
            size = append(out, size, byte)
    return size
