"""Put centipawns and mates on the one scale of 16 bits that NNUE trainers read."""

import numpy as np

from corpus_assets.util.arrays import Array

MATE = 32_000  # A mate in N moves scores MATE - N.
_LONGEST_MATE = 1000


def on_one_scale(cp: Array, mate: Array, has_mate: Array) -> Array:
    """Give each score for the side that it is given for."""
    most, mate = MATE - 1, mate.astype(np.int64).clip(-_LONGEST_MATE, _LONGEST_MATE)
    return np.where(has_mate, np.sign(mate) * MATE - mate, cp.clip(-most, most)).astype(np.int16)
