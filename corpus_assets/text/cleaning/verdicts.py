"""Define what a set of rules returns for a batch of texts, and the helpers that rules share."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import character_table, room_for_longest
from corpus_assets.spec.options import Section
from corpus_assets.util.arrays import Array, Record, allocate, string_buffers, strings

KEPT = -1


class Verdicts(NamedTuple):
    """Verdicts say which texts are kept, why the others are dropped, and any rewritten text."""

    codes: Array  # for each text KEPT, or the place of its reason
    reasons: Sequence[str]
    texts: pa.Array | None = None  # all of them, if the rules rewrite them
    columns: Mapping[str, pa.Array] = {}  # others to add or to replace

    @classmethod
    def keeping(cls, texts: pa.Array | None, count: int = 0) -> "Verdicts":
        """Make verdicts that keep all: these new texts, or else so many unchanged ones."""
        return cls(np.full(count if texts is None else len(texts), KEPT), (), texts)

    @classmethod
    def dropping(cls, is_dropped: Array, reason: str) -> "Verdicts":
        """Make verdicts that drop the flagged texts, all for one reason."""
        return cls(np.where(is_dropped, 0, KEPT), [reason])


class Rewriting(NamedTuple):
    """Hold the inputs and outputs of a kernel that makes texts shorter."""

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
    """Run a kernel that shortens texts, and return its verdicts with the new texts."""
    offsets, text = string_buffers(texts)
    codes, out_offsets = np.empty(len(texts), np.int8), np.zeros(len(texts) + 1, np.int32)
    out = allocate(int(offsets[-1] - offsets[0]), np.uint8)
    room = room_for_longest(texts)
    rewrite(Rewriting(character_table(), text, offsets, room, codes, out, out_offsets))
    return Verdicts(codes, reasons, strings(out_offsets, out))


def limits_of(options: Section) -> Record:
    """Pack a section's numbers and switches into one record for a kernel."""
    numbers = {name: value for name, value in options if isinstance(value, int | float)}
    return np.array(tuple(numbers.values()), [(name, np.float64) for name in numbers])[()]
