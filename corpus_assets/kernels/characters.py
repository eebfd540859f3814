"""Handle text as characters: integers that hold a code point, its lower case and its classes."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.jit import inlined, outlined, signed, trailing_zeros, unsigned
from corpus_assets.kernels.lexing import FIRST_NON_ASCII, append, at
from corpus_assets.kernels.scripts import HAN, SCRIPTS
from corpus_assets.kernels.unicode import append_code_point
from corpus_assets.kernels.vectors import WINDOW, where_below_or_wide, where_masked
from corpus_assets.util.arrays import Array, allocate, read_only, string_buffers

_CODE_BITS = 21
_CODE_MASK = (1 << _CODE_BITS) - 1
LETTER, DIGIT, UPPER, WHITE, LINE_BREAK, UNSPACED, TERMINAL, CLOSER = (
    1 << 2 * _CODE_BITS + bit for bit in range(8)
)
# In a script without spaces, these classes mark the characters that start or end a word.
STARTS_WORD, ENDS_WORD = CLOSER << 1, CLOSER << 2
_SCRIPT_SHIFT = ENDS_WORD.bit_length()
ALPHANUMERIC = LETTER | DIGIT

_CODE_POINTS = 0x110000
_LAST_VARIED = 0x1FFFF  # later planes hold ideographs, tags and private use
_CATEGORIES = {"Lu": UPPER, "Lt": UPPER, "Mn": LETTER, "Mc": LETTER, "Me": LETTER}
_LISTED = {
    LINE_BREAK: "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029",  # as for `str.splitlines`
    TERMINAL: ".!?\u037e\u0589\u061f\u06d4\u0964\u0965\u0f0d\u104b\u1362\u1367\u17d4\u17d5\u203c"
    "\u3002\uff01\uff0e\uff1f\uff61",
    CLOSER: "\"')]\u00ab\u00bb\u2018\u2019\u201c\u201d\u300d\u300f\uff09",
}
# Scripts without spaces between words: Thai and Lao, Myanmar, Khmer, kana and Han, full width.
_UNSPACED_RANGES = [
    *((0xE00, 0xF00), (0x1000, 0x10A0), (0x1780, 0x1800)),
    *((0x3001, 0x3100), (0x3400, 0xA000), (0xFF00, 0xFFA0), (0x20000, 0x32400)),
]
_FINAL_SIGMA, _SIGMA = 0x3C2, 0x3C3


@cache
def character_table() -> Array:
    """Return the character for each code point.

    Combining marks count as letters, so that they do not cut words.
    """
    codes = np.arange(_CODE_POINTS, dtype=np.int64)
    readable, lower = codes.astype(np.uint32).view("U1"), codes.copy()
    classes = LETTER * np.strings.isalpha(readable) | WHITE * np.strings.isspace(readable)
    classes |= DIGIT * (np.strings.isalnum(readable) & ~np.strings.isalpha(readable))
    for code in range(_LAST_VARIED):
        if found := _CATEGORIES.get(unicodedata.category(chr(code))):
            classes[code] |= found
            lower[code] = ord(chr(code).lower()[0])
    lower[_FINAL_SIGMA] = _SIGMA
    for found, members in _LISTED.items():
        classes[[ord(member) for member in members]] |= found
    for first, end in _UNSPACED_RANGES:
        classes[first:end] |= UNSPACED
    scripts = np.zeros_like(codes)
    for number, script in enumerate(SCRIPTS):
        for first, end in script.ranges:
            scripts[first:end], own = number, classes[first:end]
            if number == HAN:
                own[own & LETTER != 0] |= STARTS_WORD | ENDS_WORD
            elif script.letters_per_word > 1:  # a word ends at a vowel sign or tone mark
                own[(own & LETTER != 0) & ~np.strings.isalpha(readable[first:end])] |= ENDS_WORD
    return read_only(codes | lower << _CODE_BITS | classes | scripts << _SCRIPT_SHIFT)


def code_points(text: str) -> Array:
    """Return the code points of a string as an array."""
    return np.array([ord(character) for character in text], np.int64)


def lower_case(text: str) -> str:
    """Put a text in lower case character by character, as the kernels do."""
    return "".join(map(chr, character_table()[code_points(text)] >> _CODE_BITS & _CODE_MASK))


def room_for_longest(texts: pa.Array, dtype: np.dtype | type = np.int64) -> Array:
    """Allocate an array with an entry for each byte of the longest text, and a window more."""
    return allocate(int(np.diff(string_buffers(texts)[0]).max(initial=0)) + 2 + WINDOW, dtype)


class Texts(NamedTuple):
    """Hold a batch of texts as arrays for a kernel, with room to work on any one of them."""

    table: Array
    offsets: Array
    text: Array
    room: Array

    @classmethod
    def of(cls, texts: pa.Array) -> "Texts":
        return cls(character_table(), *string_buffers(texts), room_for_longest(texts))


@inlined
def code_of(character: int) -> int:
    return character & _CODE_MASK


@inlined
def lower_of(character: int) -> int:
    """Return the code point of a character's lower case."""
    return character >> _CODE_BITS & _CODE_MASK


@inlined
def script_of(character: int) -> int:
    """Return the place of a letter's script in `SCRIPTS`."""
    return character >> _SCRIPT_SHIFT


@inlined
def is_a(classes: int, characters: Array, position: int) -> bool:
    """Tell whether the character at a position is in any of these classes."""
    return at(characters, position) & classes != 0


@inlined
def code_at(characters: Array, position: int) -> int:
    """Return the code point of the character at a position."""
    return code_of(at(characters, position))


@inlined
def next_character(table: Array, text: Array, position: int) -> tuple[int, int]:
    """Decode one character of valid UTF-8, and return it and the position after it."""
    code = at(text, position)
    position += 1
    if code >= FIRST_NON_ASCII:
        followers = 1 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x3F >> followers
        for _ in range(followers):
            code = code << 6 | at(text, position) & 0x3F
            position += 1
    return at(table, code), position


@outlined
def decode(texts: Texts, row: int) -> int:
    """Decode a text into `texts.room`, and return its length. A final line break stops loops."""
    table, offsets, text, characters = texts
    position, end, length = at(offsets, row), at(offsets, row + 1), 0
    while position < end:
        if position + WINDOW <= end and at(text, position) < FIRST_NON_ASCII:
            run = trailing_zeros(where_below_or_wide(text, position, 0))
            for index in range(run):
                characters[unsigned(length + index)] = table[text[unsigned(position + index)]]
            position, length = position + run, length + run
            continue
        character, position = next_character(table, text, position)
        length = append(characters, length, character)
    append(characters, length, at(table, 0x0A))
    return length


@outlined
def encode(characters: Array, length: int, out: Array, size: int) -> int:
    """Append the first `length` characters to out[:size] as UTF-8, and return the new size."""
    position = 0
    while position < length:
        code = code_at(characters, position)
        if code >= FIRST_NON_ASCII:
            size, position = append_code_point(out, size, code), position + 1
            continue
        is_ascii = where_masked(characters, position, _CODE_MASK & -FIRST_NON_ASCII, 0)
        run = min(trailing_zeros(~is_ascii), length - position)
        for index in range(run):
            out[unsigned(size + index)] = characters[unsigned(position + index)]
        size, position = size + run, position + run
    return size


@inlined
def _before(end: int, position: int) -> int:
    return -1 if end - position >= WINDOW else (1 << end - position) - 1


@inlined
def where_none(classes: int, characters: Array, position: int, end: int) -> int:
    """Return a bit for each of the next WINDOW characters before `end` outside `classes`."""
    return where_masked(characters, position, classes, 0) & _before(end, position)


@inlined
def where_code(code: int, characters: Array, position: int, end: int) -> int:
    """Return a bit for each of the next WINDOW characters before `end` that has this code."""
    return where_masked(characters, position, _CODE_MASK, code) & _before(end, position)


@inlined
def find_far(classes: int, characters: Array, position: int, end: int) -> int:
    """Do as `find_any`, a window at a time, which pays off over a line but not over a word."""
    while position < end:
        hits = ~where_masked(characters, position, classes, 0)
        if hits:
            return min(position + trailing_zeros(hits), end)
        position += WINDOW
    return end


@inlined
def find_code(code: int, characters: Array, position: int, end: int) -> int:
    """Return the position of the next character that has this code, or `end`."""
    while position < end:
        hits = where_code(code, characters, position, end)
        if hits:
            return position + trailing_zeros(hits)
        position += WINDOW
    return end


@inlined
def skip_all(classes: int, characters: Array, position: int, end: int) -> int:
    """Return the position of the next character that is in none of these classes, or `end`."""
    while position < end and is_a(classes, characters, position):
        position += 1
    return position


@inlined
def find_any(classes: int, characters: Array, position: int, end: int) -> int:
    """Return the position of the next character that is in one of these classes, or `end`."""
    while position < end and not is_a(classes, characters, position):
        position += 1
    return position


@inlined
def trimmed(characters: Array, start: int, end: int) -> tuple[int, int]:
    """Return the start and end of a span without the white space around it."""
    start = skip_all(WHITE, characters, start, end)
    while end > start and is_a(WHITE, characters, end - 1):
        end -= 1
    return start, end


_SCRAMBLE = 0x2545F4914F6CDD1D


@inlined
def mixed(state: int, value: int) -> int:
    """Mix one value into a sequence's hash. Signatures are stored, so this may never change."""
    product = unsigned(state ^ value) * unsigned(_SCRAMBLE)
    return signed(product ^ product >> unsigned(29))
