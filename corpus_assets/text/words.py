"""Splitting text into words as `str.split` does, to count them or to turn them into ids."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.arrays import Array, allocate, read_only, string_buffers, strings
from corpus_assets.kernels.jit import (
    eight_bytes,
    inlined,
    kernel,
    signed,
    trailing_zeros,
    unsigned,
)
from corpus_assets.kernels.lexing import (
    IS_LINE_END,
    PADDING,
    SLACK,
    SPACE,
    at,
    copy_span,
    first_below,
    is_in,
)
from corpus_assets.kernels.records import pad
from corpus_assets.kernels.unicode import HIGH_BITS, space_length
from corpus_assets.kernels.xxh64 import xxh64
from corpus_assets.tables import Derived
from corpus_assets.text.vocabulary import UNKNOWN

# A word of under eight bytes is its own key. A longer one has a hash, and is compared as well.
_SLOT = np.dtype([("key", np.int64), ("word", np.int32), ("count", np.int32)])
_FREE = 0
_LONG_WORD = -(1 << 63)
_SCRAMBLE = 0x2545F4914F6CDD1D
_FIRST_CAPACITY = 1 << 15


class WordTable(NamedTuple):
    """A hash table with open addressing, and the spelling of its words by number."""

    slots: Array
    offsets: Array
    data: Array

    @classmethod
    def with_room_for(cls, words: int, size: int) -> "WordTable":
        slots = np.zeros(2 << words.bit_length(), _SLOT)
        return cls(slots, np.zeros(len(slots) // 2 + 1, np.int32), allocate(size + SLACK, np.uint8))


def count_words(documents: pa.Array) -> pa.Table:
    offsets, text = _padded_buffers(documents)
    table = WordTable.with_room_for(_FIRST_CAPACITY, len(text))
    row = position = words = 0
    while True:
        row, position, words = _count(offsets, text, table, row, position, words)
        if row == len(documents):
            break
        table = _grown(table, words)
    slots = table.slots[table.slots["key"] != _FREE]
    counts = np.empty(words, np.int64)
    counts[slots["word"]] = slots["count"]
    return pa.table({"word": strings(table.offsets[: words + 1], table.data), "count": counts})


def _grown(table: WordTable, words: int) -> WordTable:
    larger = WordTable.with_room_for(2 * words, 0)._replace(data=table.data)
    larger.offsets[: words + 1] = table.offsets[: words + 1]
    _rehash(table.slots, larger.slots)
    return larger


def index_words(words: pa.Array) -> WordTable:
    """Words are numbered in the order given. They have to be distinct."""
    offsets, text = _padded_buffers(words)
    table = WordTable.with_room_for(len(words), len(text))
    _count(offsets, text, table, 0, 0, 0)
    return table


def word_sequences(documents: pa.Array, index: WordTable) -> Derived:
    offsets, text = _padded_buffers(documents)
    room = (len(text) + len(documents)) // 2 + 1
    ids, bounds = allocate(room, np.int32), allocate(room // 2 + 1, np.int32)
    _, unknown = _padded_buffers(pa.array([UNKNOWN]))
    rows, filtered = _encode(offsets, text, index, unknown, len(UNKNOWN), ids, bounds)
    sequences = pa.ListArray.from_arrays(bounds[: rows + 1], ids[: bounds[rows]])
    return Derived(pa.table({"word_ids": sequences}), filtered)


def _padded_buffers(texts: pa.Array) -> tuple[Array, Array]:
    offsets, data = string_buffers(texts)
    size = offsets[-1] - offsets[0]
    buffer = allocate(size + len(PADDING), np.uint8)
    buffer[:size] = data[offsets[0] : offsets[-1]]
    return read_only(offsets - offsets[0]), pad(buffer, size)


@inlined
def _word_end(text: Array, start: int, end: int) -> int:
    """The first white space from `start` on, or `end`."""
    position = start
    while position < end:
        word = eight_bytes(text, position)
        doubtful = first_below(SPACE + 1, word) | word & HIGH_BITS
        position += trailing_zeros(doubtful) >> 3
        if doubtful:
            if at(text, position) == SPACE or space_length(text, position):
                break
            position += 1
    return min(position, end)


@inlined
def _home(slots: Array, key: int) -> int:
    return signed(unsigned(key) * unsigned(_SCRAMBLE) >> unsigned(32)) & (len(slots) - 1)


@inlined
def _find(table: WordTable, text: Array, start: int, end: int) -> tuple[int, int]:
    """The word's slot, or the free one where it belongs, and its key."""
    length = end - start
    if length < 8:
        key = eight_bytes(text, start) & ((1 << 8 * length) - 1) | length << 56
    else:
        key = _long_key(text, start, end)
    place = _home(table.slots, key)
    while True:
        slot = table.slots[unsigned(place)]
        if slot.key == key and (
            length < 8 or _is_spelt(table, signed(slot.word), text, start, end)
        ):
            return place, key
        if slot.key == _FREE:
            return place, key
        place = (place + 1) & (len(table.slots) - 1)


@inlined
def _long_key(text: Array, start: int, end: int) -> int:
    if end - start > 16:
        return xxh64(text[start:], end - start) | _LONG_WORD
    head = unsigned(eight_bytes(text, start)) * unsigned(_SCRAMBLE)
    return signed(head ^ head >> unsigned(29)) ^ eight_bytes(text, end - 8) | _LONG_WORD


@inlined
def _is_spelt(table: WordTable, word: int, text: Array, start: int, end: int) -> bool:
    """For eight bytes or more."""
    shift = table.offsets[unsigned(word)] - start
    if table.offsets[unsigned(word + 1)] - shift != end:
        return False
    while start + 8 < end and eight_bytes(text, start) == eight_bytes(table.data, start + shift):
        start += 8
    last = end - 8
    return start >= last and eight_bytes(text, last) == eight_bytes(table.data, last + shift)


@kernel
def _count(
    offsets: Array, text: Array, table: WordTable, row: int, position: int, words: int
) -> tuple[int, int, int]:
    """Go on from a position in a row until all is counted or the table is half full."""
    while row < len(offsets) - 1:
        end = signed(offsets[row + 1])
        while position < end:
            stop = _word_end(text, position, end)
            if stop > position:
                place, key = _find(table, text, position, stop)
                slot = table.slots[unsigned(place)]
                if slot.key == _FREE:
                    if words + 1 == len(table.offsets):
                        return row, position, words
                    size = signed(table.offsets[words])
                    table.offsets[words + 1] = copy_span(text, position, stop, table.data, size)
                    slot.key, slot.word = key, words
                    words += 1
                slot.count += 1
            position = stop + space_length(text, stop)
        row, position = row + 1, end
    return row, position, words


@kernel
def _rehash(slots: Array, larger: Array) -> None:
    for old in range(len(slots)):
        if slots[old].key != _FREE:
            place = _home(larger, slots[old].key)
            while larger[place].key != _FREE:
                place = (place + 1) & (len(larger) - 1)
            larger[place] = slots[old]


@kernel
def _encode(
    offsets: Array,
    text: Array,
    table: WordTable,
    unknown: Array,
    unknown_length: int,
    ids: Array,
    bounds: Array,
) -> tuple[int, int]:
    """Returns the numbers of lines kept and of lines left out for having under two words."""
    unknown_id = table.slots[_find(table, unknown, 0, unknown_length)[0]].word
    bounds[0] = rows = filtered = size = 0
    for row in range(len(offsets) - 1):
        position, end = signed(offsets[row]), signed(offsets[row + 1])
        while True:
            stop = _word_end(text, position, end)
            if stop > position:
                slot = table.slots[unsigned(_find(table, text, position, stop)[0])]
                ids[unsigned(size)] = unknown_id if slot.key == _FREE else slot.word
                size += 1
            if stop == end or is_in(IS_LINE_END, text, stop):
                if size - bounds[rows] > 1:
                    rows += 1
                    bounds[rows] = size
                else:
                    size, filtered = signed(bounds[rows]), filtered + 1
                if stop == end:
                    break
            position = stop + space_length(text, stop)
    return rows, filtered
