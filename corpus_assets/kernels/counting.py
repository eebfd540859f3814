"""Count keys, which are hashes themselves, in a hash table that kernels can use."""

import numpy as np

from corpus_assets.kernels.jit import inlined, leading_zeros, unsigned
from corpus_assets.util.arrays import Array

SLOT = np.dtype([("key", np.int64), ("value", np.int64)])  # free while its value is 0


def slots_for(keys: int) -> int:
    """Return how many slots a table needs for so many keys: a power of two, over twice as many."""
    return 2 << keys.bit_length()


@inlined
def emptied(slots: Array, keys: int) -> int:
    """Free the first `slots_for(keys)` slots, and return their mask."""
    count = 2 << 64 - leading_zeros(keys)
    for place in range(count):
        slots[unsigned(place)].value = 0
    return count - 1


@inlined
def place_of(slots: Array, mask: int, key: int) -> int:
    """Return the index of the slot that holds a key, or else of the free slot where it belongs."""
    place = key >> 20 & mask
    while slots[unsigned(place)].value and slots[unsigned(place)].key != key:
        place = place + 1 & mask
    return place


@inlined
def count_once_more(slots: Array, mask: int, key: int) -> int:
    """Add one to a key's count, and return the new count."""
    slot = slots[unsigned(place_of(slots, mask, key))]
    slot.key = key
    slot.value += 1
    return int(slot.value)


@inlined
def value_of(slots: Array, key: int) -> int:
    """Return a key's value, or 0 if the table lacks it."""
    return int(slots[unsigned(place_of(slots, len(slots) - 1, key))].value)


@inlined
def raise_to(slots: Array, key: int, value: int) -> None:
    """Store a value for a key, unless the key has a greater value already."""
    slot = slots[unsigned(place_of(slots, len(slots) - 1, key))]
    slot.key, slot.value = key, max(slot.value, value)
