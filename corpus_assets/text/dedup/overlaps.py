"""Find the runs of words that train documents share with a benchmark."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.kernels.counting import SLOT, raise_to, slots_for, value_of
from corpus_assets.kernels.jit import inlined, kernel, unsigned
from corpus_assets.kernels.lexing import append, at
from corpus_assets.spec.columns import ROW_KEY, list_of
from corpus_assets.text.dedup.shingles import Texts, hash_words, shingle
from corpus_assets.text.documents import TEXT
from corpus_assets.util.arrays import Array, allocate, numbers_of, read_only, string_buffers

_BITS_PER_SLOT = 8


def ngrams_of(size: int, documents: pa.RecordBatch) -> pa.Table:
    """Return each benchmark document's key, with the hashes of its runs of `size` words."""
    texts = documents.column(TEXT)
    if texts.type != pa.string():
        raise DataError(f"{documents['source'][0]} holds no text, so `against` cannot name it.")
    bounds = string_buffers(texts)[0]
    room = int(bounds[-1] - bounds[0]) // 2 + len(texts)
    keys, offsets = allocate(room, np.int64), np.zeros(len(texts) + 1, np.int32)
    _list_ngrams(Texts.of(texts), size, keys, offsets)
    fields = [
        documents[f.name].cast(f.type)
        if f.name in documents.schema.names
        else pa.nulls(len(texts), f.type)
        for f in ROW_KEY
    ]
    return pa.table(
        {
            "document": pa.StructArray.from_arrays(fields, fields=list(ROW_KEY)),
            "ngrams": pa.ListArray.from_arrays(offsets, keys[: offsets[-1]], list_of(pa.int64())),
        }
    )


class Benchmarks:
    """Index the benchmarks' documents, so that any of its runs of words finds a document."""

    def __init__(self, size: int, documents: pa.Array, ngrams: pa.Array) -> None:
        self._size, self._documents = size, documents
        keys = read_only(numbers_of(ngrams.flatten()))
        self._slots = np.zeros(slots_for(len(keys)), SLOT)
        self._sieve = np.zeros(len(self._slots) * _BITS_PER_SLOT // 8, np.uint8)
        _enter(self._slots, self._sieve, keys, numbers_of(pc.list_parent_indices(ngrams)))

    def overlaps(self, documents: pa.RecordBatch) -> pa.Array:
        """Return for each document the key of a benchmark's document that it overlaps, or null.

        A batch is of one split, and only `train` is searched.
        """
        found = np.zeros(len(documents), np.int64)
        if len(documents) and documents["split"][0].as_py() == "train":
            _search(Texts.of(documents.column(0)), self._size, self._slots, self._sieve, found)
        return self._documents.take(pa.array(found - 1, mask=found == 0))


@kernel
def _list_ngrams(texts: Texts, size: int, keys: Array, offsets: Array) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        for first in range(hash_words(texts, row) - size + 1):
            count = append(keys, count, shingle(texts.words, first, size))
        offsets[row + 1] = count


@inlined
def _bit_of(sieve: Array, key: int) -> tuple[int, int]:
    """Return a key's byte and bit in the sieve, which fits the CPU's cache where slots do not."""
    return key >> 3 & len(sieve) - 1, 1 << (key & 7)


@kernel
def _enter(slots: Array, sieve: Array, keys: Array, owners: Array) -> None:
    for index in range(len(keys)):
        raise_to(slots, keys[index], owners[index] + 1)
        byte, bit = _bit_of(sieve, keys[index])
        sieve[unsigned(byte)] |= bit


@kernel
def _search(texts: Texts, size: int, slots: Array, sieve: Array, found: Array) -> None:
    for row in range(len(found)):
        for first in range(hash_words(texts, row) - size + 1):
            key = shingle(texts.words, first, size)
            byte, bit = _bit_of(sieve, key)
            if at(sieve, byte) & bit and not found[row]:
                found[row] = value_of(slots, key)
