"""Find the name and the value of each tag in a game's header."""

import string

from corpus_assets.chess.pgn.scan import CUT_IN_TAG
from corpus_assets.chess.pgn.spaces import skip_spaces, wide_space
from corpus_assets.kernels.jit import inlined, outlined, signed, unsigned
from corpus_assets.kernels.lexing import (
    BACKSLASH,
    CLOSE_TAG,
    CONTROL_CHARACTERS,
    IS_BLANK,
    IS_LINE_END,
    LOWER_CASE_BIT,
    NEWLINE,
    OPEN_TAG,
    PERCENT,
    QUOTE,
    RETURN,
    SEMICOLON,
    at,
    byte_set,
    find,
    is_in,
    plain_end,
    skip,
)
from corpus_assets.util.arrays import Array, Record

FULL = -1
_KEY_FACTOR = 251
_KEY_MASK = (1 << 55) - 1  # small enough for the product not to overflow
_REPEAT_WINDOW = 256  # only so many earlier tags are compared, to keep a huge header linear
_IS_NAME = byte_set(string.ascii_letters + string.digits + "_+#=:-.")
_ENDS_LONG_NAME = byte_set('"\\[]%' + CONTROL_CHARACTERS)
_ENDS_QUOTATION = byte_set('"\r\n')


def name_key(name: str) -> int:
    """Return the hash by which the kernel knows a name, whatever its case."""
    key = 0
    for byte in name.encode():
        key = (key * _KEY_FACTOR + (byte | LOWER_CASE_BIT)) & _KEY_MASK
    return key


_EVENT = name_key("Event")


@inlined
def extend_key(key: int, byte: int) -> int:
    """Add one byte to a name's hash, as `name_key` does."""
    return (key * _KEY_FACTOR + (byte | LOWER_CASE_BIT)) & _KEY_MASK


@inlined
def _read_name(text: Array, start: int) -> tuple[int, int]:
    key, end = 0, start
    while is_in(_IS_NAME, text, end):
        key = extend_key(key, at(text, end))
        end += 1
    return key, end


@outlined
def _read_long_name(text: Array, start: int) -> tuple[int, int, int]:
    """Read a name with spaces or accents. Return its key, its end, and where its value's quote is.

    Without a quoted value, as in [White Bare Name], the name ends where it starts.
    """
    quote = find(_ENDS_LONG_NAME, text, start)
    if at(text, quote) != QUOTE or at(text, find(_ENDS_QUOTATION, text, quote + 1)) != QUOTE:
        return 0, start, start
    key, end = 0, start
    while skip_spaces(IS_BLANK, text, end) < quote:
        for position in range(end, skip_spaces(IS_BLANK, text, end) + 1):
            key, end = extend_key(key, at(text, position)), position + 1
    return key, end, quote


@outlined
def opens_header(text: Array, position: int, length: int) -> bool:
    """Tell whether a tag starts here, and not just text in brackets. The tag may be cut off."""
    if at(text, position) != OPEN_TAG:
        return False
    name = skip_spaces(IS_BLANK, text, position + 1)
    key, name_end = _read_name(text, name)
    value = skip(IS_BLANK, text, name_end)
    if value >= length or key == _EVENT or (name_end > name and at(text, value) == QUOTE):
        return True
    if position and not is_in(IS_LINE_END, text, position - 1):
        return False
    _, name_end, quote = _read_long_name(text, name)
    return name_end > name and at(text, find(_ENDS_QUOTATION, text, quote + 1) + 1) == CLOSE_TAG


@outlined
def scan_header(text: Array, position: int, length: int, game: Record, tags: Array) -> int:
    """Read a game's tags. Return where they end, or FULL when `tags` has no room.

    Blank lines may lie among the tags. If a game has no movetext, the next game starts at a name
    that is repeated after a blank line, at a second Event, or at an Event after a blank line if
    the tags so far had no blank line between them.
    """
    paragraph, paragraph_tag = position, game.first_tag
    names_seen, unclosed_tag, is_single_spaced = 0, game.first_tag - 2, False
    while position < length and _continues_header(text, position):
        if game.end_tag == len(tags):
            return FULL
        tag = tags[unsigned(game.end_tag)]
        end, is_closed = _read_tag(text, position, tag)
        name_bit = 1 << (tag.key & 63)
        if names_seen & name_bit:
            earlier = _count_repeats(tags, game.first_tag, game.end_tag)
            if 0 <= earlier < paragraph_tag:
                game.end_tag, position = paragraph_tag, paragraph
                break
            if tag.key == _EVENT and 0 <= earlier < game.end_tag - 1:
                break
        if tag.key == _EVENT and (
            unclosed_tag == game.end_tag - 1 or (is_single_spaced and position == paragraph)
        ):
            break
        is_single_spaced |= position != paragraph
        unclosed_tag = unclosed_tag if is_closed else game.end_tag
        names_seen |= name_bit
        game.end_tag += 1
        position, line_breaks = _skip_gap(text, end, length)
        if line_breaks > 1:
            paragraph, paragraph_tag = position, game.end_tag
    if unclosed_tag == game.end_tag - 1 and (position >= length or at(text, position) == OPEN_TAG):
        game.fault = CUT_IN_TAG
    return position


@inlined
def _continues_header(text: Array, position: int) -> bool:
    """Tell whether a tag follows. This must be true where `opens_header` is, or scans stall."""
    return at(text, position) == OPEN_TAG and at(text, position + 1) != PERCENT  # not [%clk ...]


@inlined
def _skip_gap(text: Array, position: int, length: int) -> tuple[int, int]:
    """Pass white space and comment lines, and count the line breaks outside comment lines."""
    if at(text, position) == NEWLINE and at(text, position + 1) == OPEN_TAG:
        return position + 1, 1
    line_breaks = 0
    while position < length:
        byte = at(text, position)
        if byte == NEWLINE or (byte == RETURN and at(text, position + 1) != NEWLINE):
            line_breaks += 1
        elif byte in (SEMICOLON, PERCENT):
            position = find(IS_LINE_END, text, position) - 1
            line_breaks = max(line_breaks - 1, 0)
        elif wide_space(text, position):
            position += wide_space(text, position) - 1
        elif byte != RETURN and not is_in(IS_BLANK, text, position):
            break
        position += 1
    return position, line_breaks


@outlined
def _count_repeats(tags: Array, first: int, newest: int) -> int:
    """Set the newest tag's `repeats`. Return the index of its last namesake, or -1."""
    for index in range(newest - 1, max(first, newest - _REPEAT_WINDOW) - 1, -1):
        if tags[index].key == tags[newest].key:
            tags[newest].repeats = tags[index].repeats + 1
            return index
    return -1


@inlined
def _read_tag(text: Array, position: int, tag: Record) -> tuple[int, bool]:
    """Fill `tag`. Return the position after it, and whether it has its closing bracket."""
    name = skip_spaces(IS_BLANK, text, position + 1)
    key, name_end = _read_name(text, name)
    start = skip(IS_BLANK, text, name_end)
    if at(text, start) != QUOTE and _read_long_name(text, name)[1] > name:
        key, name_end, start = _read_long_name(text, name)
    is_quoted = at(text, start) == QUOTE
    start += is_quoted
    end = plain_end(text, start)
    tag.key, tag.name_start, tag.name_end, tag.start, tag.repeats = key, name, name_end, start, 0
    tag.is_plain = is_quoted and at(text, end) == QUOTE and at(text, end + 1) == CLOSE_TAG
    if tag.is_plain:
        tag.end = end
        return end + 2, True
    return _read_odd_value(text, tag, is_quoted)


@outlined
def _read_odd_value(text: Array, tag: Record, is_quoted: bool) -> tuple[int, bool]:
    """Read a value with escapes, bare quotes or accents, or with a quote or bracket missing."""
    position = signed(tag.start)
    while not is_in(IS_LINE_END, text, position):
        byte = at(text, position)
        if byte == BACKSLASH and at(text, position + 1) in (QUOTE, BACKSLASH):
            position += 1
        elif byte == (QUOTE if is_quoted else CLOSE_TAG):
            bracket = skip_spaces(IS_BLANK, text, position + is_quoted)
            if at(text, bracket) == CLOSE_TAG:
                tag.end = position
                return bracket + 1, True
        position += 1
    end = position
    while end > tag.start and is_in(IS_BLANK, text, end - 1):
        end -= 1
    is_closed = end > tag.start and at(text, end - 1) == CLOSE_TAG
    end -= is_closed
    tag.end = end - (end > tag.start and at(text, end - 1) == QUOTE)
    return position, is_closed
