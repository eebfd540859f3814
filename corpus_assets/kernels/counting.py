"""A hash table that counts keys, which are hashes themselves."""

import numpy as np

from corpus_assets.kernels.jit import inlined, leading_zeros, unsigned
from corpus_assets.util.arrays import Array

SLOT = np.dtype([("key", np.int64), ("value", np.int64)])  # free while its value is 0


def slots_for(keys: int) -> int:
    return 2 << keys.bit_length()


@inlined
def emptied(slots: Array, keys: int) -> int:
    """Frees the first `slots_for(keys)` slots, and returns their mask."""
    count = 2 << 64 - leading_zeros(keys)
    for place in range(count):
        slots[unsigned(place)].value = 0
    return count - 1


@inlined
def place_of(slots: Array, mask: int, key: int) -> int:
    """Where the key is, or else where it belongs."""
    place = key >> 20 & mask
    while slots[unsigned(place)].value and slots[unsigned(place)].key != key:
        place = place + 1 & mask
    return place


@inlined
def count_once_more(slots: Array, mask: int, key: int) -> int:
    slot = slots[unsigned(place_of(slots, mask, key))]
    slot.key = key
    slot.value += 1
    return int(slot.value)


@inlined
def value_of(slots: Array, key: int) -> int:
    return int(slots[unsigned(place_of(slots, len(slots) - 1, key))].value)


@inlined
def raise_to(slots: Array, key: int, value: int) -> None:
    """Of all values given for a key, the greatest stays."""
    slot = slots[unsigned(place_of(slots, len(slots) - 1, key))]
    slot.key, slot.value = key, max(slot.value, value)
