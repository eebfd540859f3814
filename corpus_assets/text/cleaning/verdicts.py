"""What a set of rules makes of some texts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import character_table, room_for_longest
from corpus_assets.spec.options import Section
from corpus_assets.util.arrays import Array, Record, allocate, string_buffers, strings

KEPT = -1


class Verdicts(NamedTuple):
    codes: Array  # for each text KEPT, or the place of its reason
    reasons: Sequence[str]
    texts: pa.Array | None = None  # all of them, if the rules rewrite them

    @classmethod
    def dropping(cls, is_dropped: Array, reason: str) -> "Verdicts":
        return cls(np.where(is_dropped, 0, KEPT), [reason])


class Rewriting(NamedTuple):
    """What a kernel needs to make texts shorter."""

    table: Array
    text: Array
    offsets: Array
    characters: Array
    codes: Array
    out: Array
    out_offsets: Array


def rewritten(
    texts: pa.Array, reasons: Sequence[str], rewrite: Callable[[Rewriting], None]
) -> Verdicts:
    offsets, text = string_buffers(texts)
    codes, out_offsets = np.empty(len(texts), np.int8), np.zeros(len(texts) + 1, np.int32)
    out = allocate(int(offsets[-1] - offsets[0]), np.uint8)
    room = room_for_longest(texts)
    rewrite(Rewriting(character_table(), text, offsets, room, codes, out, out_offsets))
    return Verdicts(codes, reasons, strings(out_offsets, out))


def limits_of(options: Section) -> Record:
    """Its numbers and switches, as one record for a kernel."""
    numbers = {name: value for name, value in options if isinstance(value, int | float)}
    return np.array(tuple(numbers.values()), [(name, np.float64) for name in numbers])[()]
