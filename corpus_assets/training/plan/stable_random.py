"""Draw random numbers that no NumPy release will change, since a saved state depends on them."""

import numpy as np

from corpus_assets.util.arrays import Array
from corpus_assets.util.hashing import digest_of

_MOST_SORTED = 1 << 16
_ROUNDS = 5


class StableRandom:
    """Draw numbers from PCG64's raw stream alone, which NumPy freezes, unlike its Generator."""

    def __init__(self, seed: object) -> None:
        self._bits = np.random.PCG64(int(digest_of(seed), 16))

    def fractions(self, count: int) -> Array:
        """Draw `count` uniform numbers from 0 up to 1."""
        return (self._bits.random_raw(count) >> np.uint64(11)) / (1 << 53)

    def permutation(self, count: int) -> Array:
        """Return the numbers below `count` in random order.

        A large permutation is a keyed scramble of all numbers of so many bits, without those too
        high. That is several times quicker than swapping or sorting.
        """
        if count <= _MOST_SORTED:
            return np.argsort(self._bits.random_raw(count), kind="stable")
        bits, keys = (count - 1).bit_length(), self._bits.random_raw((_ROUNDS, 2)).astype(np.uint32)
        chunks = []
        for start in range(0, 1 << bits, _MOST_SORTED):
            numbers = np.arange(start, start + _MOST_SORTED, dtype=np.uint32)
            for factor, summand in keys:  # each step can be undone, so none merges two numbers
                numbers *= factor | 1
                numbers += summand
                numbers &= (1 << bits) - 1
                numbers ^= numbers >> bits // 2
            chunks.append(numbers.compress(numbers < count))
        return np.concatenate(chunks)
