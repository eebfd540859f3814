"""Split text into words as `str.split` does, to count them or to turn them into ids."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.counting import slots_for
from corpus_assets.kernels.jit import eight_bytes, inlined, kernel, signed, trailing_zeros, unsigned
from corpus_assets.kernels.lexing import (
    IS_LINE_END,
    NEWLINE,
    PADDING,
    RETURN,
    SLACK,
    SPACE,
    append,
    at,
    copy_span,
    is_in,
)
from corpus_assets.kernels.records import pad
from corpus_assets.kernels.unicode import space_length
from corpus_assets.kernels.vectors import WINDOW, where_below_or_wide
from corpus_assets.kernels.xxh64 import xxh64
from corpus_assets.spec.batches import Derived
from corpus_assets.text.words.vocabulary import UNKNOWN
from corpus_assets.util.arrays import Array, Record, allocate, string_buffers, strings

# A word of under 16 bytes is its own key, with its length in the last byte of `tail`.
# A longer word's key is its hash, so its spelling is compared as well.
_SLOT = np.dtype([("head", np.int64), ("tail", np.int64), ("word", np.int32), ("count", np.int32)])
# The span between two white space characters, which may be empty.
_WORD = np.dtype(
    [
        *((name, np.int64) for name in ("head", "tail")),
        *((name, np.int32) for name in ("start", "end", "place")),
    ],
    align=True,
)
_WORDS_AT_ONCE = 256
_KEY_BYTES = 16
_FREE, _LONG_WORD = 0, -1  # special values of `tail`
_KEY_MASKS = np.where(np.tri(_KEY_BYTES, k=-1), 0xFF, 0).astype(np.uint8).view(np.int64)
_SCRAMBLE = 0x2545F4914F6CDD1D
_PADDING_BYTES = len(PADDING)
_FIRST_CAPACITY = 1 << 14


class WordTable(NamedTuple):
    """A word table numbers words by open addressing, and keeps their spellings by number."""

    slots: Array
    offsets: Array
    data: Array

    @classmethod
    def with_room_for(cls, words: int, size: int) -> "WordTable":
        """Allocate an empty table for so many words, with `size` bytes for their spellings."""
        slots = np.zeros(slots_for(words), _SLOT)
        return cls(slots, np.zeros(len(slots) // 2 + 1, np.int32), allocate(size + SLACK, np.uint8))


def count_words(documents: pa.Array) -> pa.Table:
    """Return each distinct word of the documents with its count."""
    text = _as_lines(documents)
    table = WordTable.with_room_for(_FIRST_CAPACITY, len(text))
    position = words = 0
    while True:
        position, words = _count(text, table, _room_for_words(), position, words)
        if position == len(text) - _PADDING_BYTES:
            break
        table = _grown(table, words)
    slots = table.slots[table.slots["tail"] != _FREE]
    counts = np.empty(words, np.int64)
    counts[slots["word"]] = slots["count"]
    return pa.table({"word": strings(table.offsets[: words + 1], table.data), "count": counts})


def _grown(table: WordTable, words: int) -> WordTable:
    larger = WordTable.with_room_for(2 * words, 0)._replace(data=table.data)
    larger.offsets[: words + 1] = table.offsets[: words + 1]
    _rehash(table.slots, larger.slots)
    return larger


def index_words(words: pa.Array) -> WordTable:
    """Make a table that numbers words in the order given. They have to be distinct."""
    text = _as_lines(words)
    table = WordTable.with_room_for(len(words), len(text))
    _count(text, table, _room_for_words(), 0, 0)
    return table


def word_sequences(documents: pa.Array, index: WordTable) -> Derived:
    """Turn each line into a list of word ids. A line of under two words counts as filtered."""
    text, unknown = _as_lines(documents), _as_lines(pa.array([UNKNOWN]))
    room = len(text) // 2 + 1
    ids, bounds = allocate(room, np.int32), allocate(room // 2 + 1, np.int32)
    rows, filtered = _encode(text, index, _room_for_words(), unknown, ids, bounds)
    sequences = pa.ListArray.from_arrays(bounds[: rows + 1], ids[: bounds[rows]])
    counters = {"filtered/under_two_words": filtered} if filtered else {}
    return Derived(pa.table({"word_ids": sequences}), filtered, counters)


def count_lines(documents: pa.Array) -> int:
    """Count the lines of all documents: one for each document and for each CR or LF."""
    offsets, data = string_buffers(documents)
    return len(documents) + _count_breaks(data[offsets[0] : offsets[-1]])


@kernel
def _count_breaks(text: Array) -> int:
    breaks = 0
    for position in range(len(text)):
        breaks += (text[position] == NEWLINE) | (text[position] == RETURN)
    return breaks


def _room_for_words() -> Array:
    return np.empty(_WORDS_AT_ONCE, _WORD)


def _as_lines(texts: pa.Array) -> Array:
    """Join the texts into one buffer, with a line break after each and padding at the end."""
    offsets, data = string_buffers(texts)
    size = offsets[-1] - offsets[0] + len(texts)
    buffer = allocate(size + _PADDING_BYTES, np.uint8)
    _join(offsets, data, buffer)
    return pad(buffer, size)


@kernel
def _join(offsets: Array, data: Array, out: Array) -> None:
    size = 0
    for row in range(len(offsets) - 1):
        start, end = signed(offsets[row]), signed(offsets[row + 1])
        if end + WINDOW <= len(data):
            size = copy_span(data, start, end, out, size)
        else:  # Arrow's buffer has no slack
            for position in range(start, end):
                size = append(out, size, at(data, position))
        size = append(out, size, NEWLINE)


@inlined
def _read_words(text: Array, position: int, slots: Array, words: Array) -> tuple[int, int]:
    """Fill `words` from a position on. Return their number and where to go on.

    Reading some hundreds of words before any lookup lets the CPU fetch their slots side by side.
    """
    count, window = 0, position
    while position < len(text) - _PADDING_BYTES and count + WINDOW <= len(words):
        doubtful = where_below_or_wide(text, window, SPACE + 1)
        while doubtful:
            stop = window + trailing_zeros(doubtful)
            doubtful &= signed(unsigned(doubtful) - unsigned(1))
            space = 1 if at(text, stop) == SPACE else space_length(text, stop)
            if space and stop < len(text) - _PADDING_BYTES:
                word = words[unsigned(count)]
                _set_key(word, text, position, stop)
                word.place = _home(slots, word.head, word.tail)
                count, position = count + 1, stop + space
        window += WINDOW
    return count, position


@inlined
def _set_key(word: Record, text: Array, start: int, end: int) -> None:
    word.start, word.end, length = start, end, end - start
    if length < _KEY_BYTES:
        word.head = eight_bytes(text, start) & _KEY_MASKS[unsigned(length), 0]
        word.tail = eight_bytes(text, start + 8) & _KEY_MASKS[unsigned(length), 1] | length << 56
    else:
        word.head, word.tail = xxh64(text[start:], length), _LONG_WORD


@inlined
def _home(slots: Array, head: int, tail: int) -> int:
    mixed = (unsigned(head) ^ unsigned(tail) >> unsigned(7)) * unsigned(_SCRAMBLE)
    mixed = (mixed ^ mixed >> unsigned(32)) * unsigned(_SCRAMBLE)
    return signed(mixed >> unsigned(32)) & (len(slots) - 1)


@inlined
def _slot_of(table: WordTable, text: Array, word: Record) -> Record:
    """Return the word's slot, or the free slot where it belongs."""
    place = signed(word.place)
    while True:
        slot = table.slots[unsigned(place)]
        if (slot.head ^ word.head) | (slot.tail ^ word.tail) == 0 and (
            word.tail != _LONG_WORD
            or _is_spelt(table, signed(slot.word), text, signed(word.start), signed(word.end))
        ):
            return slot
        if slot.tail == _FREE:
            return slot
        place = (place + 1) & (len(table.slots) - 1)


@inlined
def _is_spelt(table: WordTable, word: int, text: Array, start: int, end: int) -> bool:
    """Tell whether a word of the table is text[start:end], which must be eight bytes or more."""
    shift = table.offsets[unsigned(word)] - start
    if table.offsets[unsigned(word + 1)] - shift != end:
        return False
    while start + 8 < end and eight_bytes(text, start) == eight_bytes(table.data, start + shift):
        start += 8
    last = end - 8
    return start >= last and eight_bytes(text, last) == eight_bytes(table.data, last + shift)


@kernel
def _count(
    text: Array, table: WordTable, words: Array, position: int, known: int
) -> tuple[int, int]:
    """Count words from a position until the text ends or the table is half full."""
    while position < len(text) - _PADDING_BYTES:
        count, position = _read_words(text, position, table.slots, words)
        for index in range(count):
            word = words[index]
            if word.start == word.end:
                continue
            slot = _slot_of(table, text, word)
            if slot.tail == _FREE:
                start, end = signed(word.start), signed(word.end)
                if known + 1 == len(table.offsets):
                    return start, known
                size = signed(table.offsets[known])
                table.offsets[known + 1] = copy_span(text, start, end, table.data, size)
                slot.head, slot.tail, slot.word = word.head, word.tail, known
                known += 1
            slot.count += 1
    return position, known


@kernel
def _rehash(slots: Array, larger: Array) -> None:
    for old in range(len(slots)):
        if slots[old].tail != _FREE:
            place = _home(larger, slots[old].head, slots[old].tail)
            while larger[place].tail != _FREE:
                place = (place + 1) & (len(larger) - 1)
            larger[place] = slots[old]


@kernel
def _encode(
    text: Array, table: WordTable, words: Array, unknown: Array, ids: Array, bounds: Array
) -> tuple[int, int]:
    """Write word ids. Return how many lines are kept, and how many have under two words."""
    _read_words(unknown, 0, table.slots, words)
    unknown_id = _slot_of(table, unknown, words[0]).word
    bounds[0] = rows = filtered = size = position = 0
    while position < len(text) - _PADDING_BYTES:
        count, position = _read_words(text, position, table.slots, words)
        for index in range(count):
            word = words[index]
            if word.start < word.end:
                slot = _slot_of(table, text, word)
                ids[unsigned(size)] = unknown_id if slot.tail == _FREE else slot.word
                size += 1
            if not is_in(IS_LINE_END, text, word.end):
                continue
            if size - bounds[rows] > 1:
                rows += 1
                bounds[rows] = size
            else:
                size, filtered = signed(bounds[rows]), filtered + 1
    return rows, filtered
