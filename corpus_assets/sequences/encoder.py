"""Define what a domain supplies to have its records packed: an encoder, and a way of packing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import Array


class Packing(NamedTuple):
    """A packing says how records are put into sequences."""

    length: int
    pack: Literal["join", "best_fit", "none"]
    noun: str  # what its records are called, in the plural
    # What becomes of a record that is longer than a sequence, unless the records are joined.
    too_long: Literal["split", "drop", "cut"] = "split"
    has_mask: bool = False


class Encoded(NamedTuple):
    """Hold the tokens of some records, end to end."""

    ids: Array
    lengths: Array  # by record, and 0 for one that is refused
    loss: Array | None = None  # a flag for each token, if the packing has a mask
    refusals: Mapping[int, tuple[str, str]] = {}  # a reason and a detail, by the record's place
    doubts: Mapping[str, int] = {}  # by warning, the number of records that it is about

    @classmethod
    def joined(cls, some: Sequence["Encoded"], dtype: np.dtype, has_mask: bool) -> "Encoded":
        """Put the tokens of several batches end to end."""
        refusals, doubts, before = dict[int, tuple[str, str]](), Counter[str](), 0
        for own in some:
            refusals |= {before + place: why for place, why in own.refusals.items()}
            doubts.update(own.doubts)
            before += len(own.lengths)
        nothing = cls(np.zeros(0, dtype), np.zeros(0, np.int64), np.zeros(0, np.bool_))
        ids, lengths, flags, *_ = zip(nothing, *some, strict=True)
        loss = np.concatenate(flags) if has_mask else None
        return cls(np.concatenate(ids), np.concatenate(lengths), loss, refusals, doubts)


class Encoder(Protocol):
    """An encoder turns records into tokens. Any thread may use it."""

    @property
    def dtype(self) -> np.dtype:
        """Give the smallest of uint8, uint16 and int32 that holds its ids."""

    @property
    def choices(self) -> Mapping[str, str | int | None]:
        """Give what the build prints and the manifest keeps.

        `bos_id` and `eos_id` are the tokens that it puts around each record, if any.
        """

    def encode(self, records: pa.RecordBatch) -> Encoded: ...
    def decode(self, ids: list[int]) -> str: ...
