"""Find the records of a JSON file: lines, indented objects, or the elements of an array."""

from functools import partial

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.kernels.jit import inlined, kernel, outlined
from corpus_assets.kernels.lexing import (
    BACKSLASH,
    COLON,
    COMMA,
    IS_BLANK,
    IS_LINE_END,
    NEWLINE,
    QUOTE,
    RETURN,
    SLACK,
    at,
    byte_set,
    find_either,
    find_soon,
    is_in,
    skip_blank_lines,
)
from corpus_assets.kernels.records import FindSpans, add_span
from corpus_assets.text.readers.boundaries import STARTS_ARRAY, STARTS_INDENTED
from corpus_assets.text.readers.json_syntax import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    IS_JSON_SPACE,
    OPEN_ARRAY,
    OPEN_OBJECT,
    read_string,
)
from corpus_assets.util.arrays import Array, Record

_ENDS_STRING = byte_set('"\\\n')
_LONGEST_ESCAPE = len("\\u0041")
# Where the search for `field` stands between two blocks, and what it has found wrong.
_SEARCH = np.dtype([("depth", np.int64), ("phase", np.int64), ("has_field", np.bool_)])
_OUTSIDE, _AFTER_KEY, _IN_LIST, _NO_OBJECT, _NO_KEY, _NO_LIST = range(6)
_PROBLEMS = {
    _NO_OBJECT: "`field` is set, but the file is no JSON object with a key {!r}.",
    _NO_KEY: "its JSON object has no key {!r}, which `field` names.",
    _NO_LIST: "its key {!r}, which `field` names, holds no list of records.",
}


def record_finder(head: bytes, field: str | None) -> FindSpans:
    """Choose the `FindSpans` for a file, given its first bytes."""
    if field or STARTS_ARRAY.match(head):
        return partial(_elements_under, field or "", np.zeros(1, _SEARCH))
    return _find_objects if STARTS_INDENTED.match(head) else _find_lines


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


@kernel
def _find_objects(text: Array, length: int, is_last: bool, spans: Array) -> tuple[int, int]:
    """Add a span for each object, however many lines it has, and for each other line."""
    count, start = 0, skip_blank_lines(text, 0, length)
    while start < length:
        end = start + 1
        if at(text, start) != COMMA:
            is_object = at(text, start) == OPEN_OBJECT
            end = (
                _object_end(text, start, length)
                if is_object
                else find_either(NEWLINE, RETURN, text, start)
            )
            if end >= length and not is_last:
                break
            count = add_span(spans, count, start, min(end, length))
        start = skip_blank_lines(text, end, length)
    return count, start


@outlined
def _object_end(text: Array, position: int, length: int) -> int:
    """Find an object's end. A broken, indented object ends at the next line that starts with {."""
    depth, is_indented = 0, False
    while position < length:
        byte = at(text, position)
        if byte == QUOTE:
            position = _string_end(text, position)
        if is_in(IS_LINE_END, text, position):
            is_indented |= is_in(IS_BLANK, text, position + 1)
            if is_indented and at(text, position + 1) == OPEN_OBJECT:
                break
        depth += _depth_change(byte)
        position += 1
        if depth == 0:
            break
    return position


def _elements_under(
    field: str, search: Array, text: Array, length: int, is_last: bool, spans: Array
) -> tuple[int, int]:
    """Find the elements of the list under a key, without holding the other keys' values.

    Without a key, the file is the list. After it may come another list, or else lines.
    """
    key, after = np.frombuffer(field.encode(), np.uint8), search.copy()
    scratch = np.empty(_LONGEST_ESCAPE * len(key) + 2 * SLACK, np.uint8)
    count, consumed = _find_under_key(text, length, is_last, spans, key, scratch, after)
    if problem := _PROBLEMS.get(after["phase"][0]):
        raise DataError(problem.format(field))
    if is_last and (after["depth"][0] or after["phase"][0] == _IN_LIST):
        outermost = "object" if field else "array"
        raise DataError(f"the file is cut off: its JSON {outermost} is never closed.")
    if count <= len(spans):  # otherwise this block comes again, with more room
        search[:] = after
    return count, consumed


@kernel
def _find_under_key(
    text: Array,
    length: int,
    is_last: bool,
    spans: Array,
    key: Array,
    scratch: Array,
    searches: Array,
) -> tuple[int, int]:
    search, count, start = searches[0], 0, skip_blank_lines(text, 0, length)
    while start < length and search.phase <= _IN_LIST:
        byte, end = at(text, start), start + 1
        if search.phase == _IN_LIST and byte not in (COMMA, CLOSE_ARRAY):
            end = _element_end(text, start, length)
            if end >= length:
                break
            count = add_span(spans, count, start, end)
        elif len(key) == 0 and search.phase == _OUTSIDE and byte == OPEN_ARRAY:
            search.phase = _IN_LIST
        elif len(key) == 0 and search.phase == _OUTSIDE:
            end = find_either(NEWLINE, RETURN, text, start)
            if end >= length and not is_last:
                break
            count = add_span(spans, count, start, end)
        elif byte == QUOTE and search.depth and search.phase == _OUTSIDE:
            end = _string_end(text, start) + 1
            colon = skip_blank_lines(text, end, length)
            if colon >= length:
                break
            is_key = search.depth == 1 and at(text, colon) == COLON
            if is_key and _spells(text, start, end, key, scratch):
                search.phase, search.has_field, end = _AFTER_KEY, True, colon + 1
        else:
            _follow_brackets(search, byte)
        start = skip_blank_lines(text, end, length)
    return count, start


@inlined
def _follow_brackets(search: Record, byte: int) -> None:
    if search.phase == _AFTER_KEY:
        search.phase = _IN_LIST if byte == OPEN_ARRAY else _NO_LIST
    elif search.phase == _IN_LIST:
        search.phase = _IN_LIST if byte == COMMA else _OUTSIDE
    elif search.depth == 0:
        search.depth, search.has_field = 1, False
        search.phase = _OUTSIDE if byte == OPEN_OBJECT else _NO_OBJECT
    else:
        search.depth += _depth_change(byte)
        search.phase = _OUTSIDE if search.depth or search.has_field else _NO_KEY


@outlined
def _spells(text: Array, start: int, end: int, key: Array, scratch: Array) -> bool:
    if end - start > len(scratch) - SLACK or read_string(text, start + 1, scratch, 0)[1] != len(
        key
    ):
        return False
    matched = 0
    while matched < len(key) and scratch[matched] == key[matched]:
        matched += 1
    return matched == len(key)


@outlined
def _element_end(text: Array, position: int, length: int) -> int:
    """Find the next comma or bracket outside the element. A line break ends a broken string."""
    depth = 0
    while position < length:
        byte = at(text, position)
        if depth == 0 and byte in (COMMA, CLOSE_ARRAY):
            break
        if byte == QUOTE:
            position = _string_end(text, position)
        depth = max(depth + _depth_change(byte), 0)
        position += 1
    return position


@inlined
def _string_end(text: Array, position: int) -> int:
    position = find_soon(_ENDS_STRING, text, position + 1)
    while at(text, position) == BACKSLASH:
        is_escape = not is_in(IS_JSON_SPACE, text, position + 1)
        position = find_soon(_ENDS_STRING, text, position + 1 + is_escape)
    return position


@inlined
def _depth_change(byte: int) -> int:
    return int(byte in (OPEN_OBJECT, OPEN_ARRAY)) - int(byte in (CLOSE_OBJECT, CLOSE_ARRAY))
