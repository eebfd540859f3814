"""Compute the checksums and digests that the lake records."""

import json
from collections.abc import Iterable

import numpy as np
import xxhash

from corpus_assets.util.arrays import Array


def checksum_of(chunks: Iterable[bytes | memoryview]) -> str:
    """Return the XXH3-128 of some chunks of bytes, in hexadecimal."""
    checksum = xxhash.xxh3_128()
    for chunk in chunks:
        checksum.update(chunk)
    return checksum.hexdigest()


def digest_of(value: object) -> str:
    """Return the checksum of a value written as JSON."""
    return checksum_of([json.dumps(value).encode()])


def scrambled(values: Array) -> Array:
    """Apply SplitMix64's last step. It is frozen, since it decides which rows a seed keeps."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ values >> np.uint64(31))


def seeded_hashes(ids: Array, seed: int) -> Array:
    """Hash 64-bit ids with a seed, to numbers that lie evenly over all of uint64."""
    return scrambled(ids.view(np.uint64) ^ scrambled(np.array([seed], np.uint64)))
