"""Find the records of a JSON file: one on each line, or the elements of one array."""

from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import kernel, outlined
from corpus_assets.kernels.lexing import (
    BACKSLASH,
    COMMA,
    NEWLINE,
    QUOTE,
    RETURN,
    at,
    byte_set,
    find_either,
    find_soon,
    is_in,
    skip_blank_lines,
)
from corpus_assets.kernels.records import FindSpans, add_span
from corpus_assets.text.readers.boundaries import STARTS_ARRAY
from corpus_assets.text.readers.json_syntax import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    IS_JSON_SPACE,
    OPEN_ARRAY,
    OPEN_OBJECT,
)
from corpus_assets.util.arrays import Array

_ENDS_STRING = byte_set('"\\\n')


def record_finder(head: bytes) -> FindSpans:
    """Return the `FindSpans` for a file that starts like this: by array element or by line."""
    return _ArrayElements() if STARTS_ARRAY.match(head) else _find_lines


@kernel
def _find_lines(text: Array, length: int, is_last: bool, spans: Array) -> tuple[int, int]:
    count, start = 0, skip_blank_lines(text, 0, length)
    while start < length:
        end = find_either(NEWLINE, RETURN, text, start)
        if end == length and not is_last:
            break
        count = add_span(spans, count, start, end)
        start = skip_blank_lines(text, end, length)
    return count, start


class _ArrayElements:
    """Find an array's elements as a `FindSpans`, and remember between blocks whether it is open."""

    _is_open = False

    def __call__(self, text: Array, length: int, is_last: bool, spans: Array) -> tuple[int, int]:
        count, consumed, is_open = _find_elements(text, length, is_last, spans, self._is_open)
        if is_last and is_open:
            raise DataError("the file is cut off: its JSON array is never closed.")
        if count <= len(spans):  # otherwise this block comes again, with more room
            self._is_open = is_open
        return count, consumed


@kernel
def _find_elements(
    text: Array, length: int, is_last: bool, spans: Array, is_open: bool
) -> tuple[int, int, bool]:
    """Add a span for each element. What follows a closed array is another array, or else lines."""
    count, start = 0, skip_blank_lines(text, 0, length)
    while start < length:
        byte, end = at(text, start), start + 1
        if byte == (CLOSE_ARRAY if is_open else OPEN_ARRAY):
            is_open = not is_open
        elif not (is_open and byte == COMMA):
            end = (
                _element_end(text, start, length)
                if is_open
                else find_either(NEWLINE, RETURN, text, start)
            )
            if end >= length and (is_open or not is_last):
                break
            count = add_span(spans, count, start, end)
        start = skip_blank_lines(text, end, length)
    return count, start, is_open


@outlined
def _element_end(text: Array, position: int, length: int) -> int:
    """Find the next comma or bracket outside the element. A line break ends a broken string."""
    depth = 0
    while position < length:
        byte = at(text, position)
        if depth == 0 and byte in (COMMA, CLOSE_ARRAY):
            break
        if byte == QUOTE:
            position = find_soon(_ENDS_STRING, text, position + 1)
            while at(text, position) == BACKSLASH:
                is_escape = not is_in(IS_JSON_SPACE, text, position + 1)
                position = find_soon(_ENDS_STRING, text, position + 1 + is_escape)
        elif byte in (OPEN_OBJECT, OPEN_ARRAY):
            depth += 1
        elif byte in (CLOSE_OBJECT, CLOSE_ARRAY):
            depth = max(depth - 1, 0)
        position += 1
    return position
