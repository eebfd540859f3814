"""Find the samples of a decoded text: lines, paragraphs, spans between separators, or the whole."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from corpus_assets.kernels.jit import inlined, kernel
from corpus_assets.kernels.lexing import (
    BYTE_ORDER_MARK,
    NEWLINE,
    PADDING,
    RETURN,
    SLACK,
    append,
    at,
    copy_span,
    find_either,
    literal,
    starts_with,
)
from corpus_assets.kernels.records import FindSpans, add_span, padded
from corpus_assets.kernels.unicode import space_length
from corpus_assets.text.options import TextOptions
from corpus_assets.util.arrays import Array
from corpus_assets.util.streams import Chunk, Stream

_CRLF = literal("\r\n")


def sample_stream(options: TextOptions, text: Stream) -> Stream:
    """Turn every line break into LF, unless the samples are lines without their breaks."""
    is_lines = options.separator is None and options.sample_by == "line"
    return text if is_lines and not options.keep_linebreaks else Stream(_with_line_feeds(text))


def sample_finder(options: TextOptions) -> FindSpans:
    """Return the `FindSpans` that divides a text as `separator` or `sample_by` asks."""
    if options.separator is not None:
        separator = options.separator.replace("\r\n", "\n").replace("\r", "\n").encode()
        return partial(_find_pieces, padded(separator)[: -len(PADDING)])
    if options.sample_by == "line":
        return partial(_find_lines, options.keep_linebreaks)
    return _find_paragraphs if options.sample_by == "paragraph" else _find_whole


def _find_whole(text: Array, length: int, is_last: bool, spans: Array) -> tuple[int, int]:
    spans[0] = 0, length
    return (1, length) if is_last else (0, 0)


@inlined
def _after_mark(text: Array, position: int) -> int:
    """Pass a byte order mark, which files that were joined keep at the start of a line."""
    return position + BYTE_ORDER_MARK[1] * starts_with(text, position, BYTE_ORDER_MARK)


@kernel
def _find_lines(
    keep_breaks: bool, text: Array, length: int, is_last: bool, spans: Array
) -> tuple[int, int]:
    count = start = 0
    while start < length:
        end = find_either(RETURN, NEWLINE, text, start)
        following = end + 1 + starts_with(text, end, _CRLF)
        if following > length and not is_last:  # the line break may lie in the padding
            break
        count = add_span(spans, count, _after_mark(text, start), min(end + keep_breaks, length))
        start = following
    return count, min(start, length)


@kernel
def _find_paragraphs(text: Array, length: int, is_last: bool, spans: Array) -> tuple[int, int]:
    count = line = consumed = 0
    start = end = -1
    while line < length:
        line_end = find_either(NEWLINE, NEWLINE, text, line)
        if line_end == length and not is_last:
            break
        position = first = _after_mark(text, line)
        while position < line_end and space_length(text, position):
            position += space_length(text, position)
        if position < line_end:
            start, end = first if start < 0 else start, line_end
        else:
            if start >= 0:
                count = add_span(spans, count, start, end)
            start, consumed = -1, line_end + 1
        line = line_end + 1
    if is_last and start >= 0:
        count = add_span(spans, count, start, end)
    return count, length if is_last else consumed


@kernel
def _find_pieces(
    separator: Array, text: Array, length: int, is_last: bool, spans: Array
) -> tuple[int, int]:
    count = start = position = 0
    while position + len(separator) <= length:
        matched = 0
        while matched < len(separator) and at(text, position + matched) == at(separator, matched):
            matched += 1
        if matched == len(separator):
            count = add_span(spans, count, start, position)
            start = position = position + matched
        else:
            position = find_either(at(separator, 0), NEWLINE, text, position + 1)
    if is_last and start < length:
        count, start = add_span(spans, count, start, length), length
    return count, start


def _with_line_feeds(stream: Stream) -> Iterator[Chunk]:
    """Replace CRLF and CR with LF. `bytes.replace` is ten times slower."""
    after_return = False
    for chunk in stream:
        start, after_return = int(after_return and chunk[0] == NEWLINE), chunk[-1] == RETURN
        if (np.frombuffer(chunk, np.uint8) == RETURN).any():
            text, out = padded(bytes(chunk[start:])), np.empty(len(chunk) + SLACK, np.uint8)
            yield out[: _replace_returns(text, len(chunk) - start, out)].data
        else:
            yield chunk[start:]


@kernel
def _replace_returns(text: Array, length: int, out: Array) -> int:
    size = start = 0
    while True:
        end = find_either(RETURN, NEWLINE, text, start)
        size = copy_span(text, start, end, out, size)
        if end == length:
            return size
        size = append(out, size, NEWLINE)
        start = end + 1 + (starts_with(text, end, _CRLF) & (end + 1 < length))
