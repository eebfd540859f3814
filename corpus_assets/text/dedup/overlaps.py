"""Find the runs of words that train documents share with a benchmark."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.kernels.characters import Texts
from corpus_assets.kernels.counting import SLOT, place_of, raise_to, slots_for, value_of
from corpus_assets.kernels.jit import inlined, kernel, unsigned
from corpus_assets.kernels.lexing import append, at
from corpus_assets.spec.columns import list_of
from corpus_assets.text.dedup.compared import compared_texts
from corpus_assets.text.dedup.keys import ROW_KEY
from corpus_assets.text.dedup.shingles import hash_words, shingle
from corpus_assets.text.documents import TEXT
from corpus_assets.util.arrays import Array, allocate, numbers_of, read_only, string_buffers
from corpus_assets.util.scratch import ArrowFiles

_SCHEMA = pa.schema([("document", ROW_KEY), ("ngrams", list_of(pa.int64()))])
_MOST_SIEVE_BYTES = 64 << 20
_UNMATCHED = 1  # a slot's value until a benchmark has its key, since 0 would free it


def ngrams_of(size: int, documents: pa.RecordBatch) -> pa.Table:
    """Return each benchmark document's key, with the hashes of its runs of `size` words."""
    texts = compared_texts(documents, TEXT)
    if texts.type != pa.string():
        raise DataError(f"{documents['source'][0]} holds no text, so `against` cannot name it.")
    keys, offsets = _ngrams_through(np.full(1, 0xFF, np.uint8), size, texts)
    fields = [
        documents[f.name].cast(f.type)
        if f.name in documents.schema.names
        else pa.nulls(len(texts), f.type)
        for f in ROW_KEY
    ]
    return pa.table(
        {
            "document": pa.StructArray.from_arrays(fields, fields=list(ROW_KEY)),
            "ngrams": pa.ListArray.from_arrays(offsets, keys, list_of(pa.int64())),
        }
    )


class Benchmarks:
    """Search documents for the benchmarks' runs of words, of which only a sieve stays in memory.

    The few runs of a batch that pass the sieve are compared with the benchmarks' runs on disk.
    """

    def __init__(self, size: int, batches: Iterator[pa.RecordBatch], scratch: str) -> None:
        self._size, self._batches, count = size, ArrowFiles([scratch], _SCHEMA), 0
        with pa.ipc.new_file(scratch, _SCHEMA) as writer:
            for batch in batches:
                writer.write(batch.cast(_SCHEMA))
                count += len(batch["ngrams"].flatten())
        self._sieve = _sieve_for(count)
        for batch in self._batches:
            _open(self._sieve, _keys_and_offsets(batch)[0])

    def overlaps(self, documents: pa.RecordBatch, texts: pa.Array) -> pa.Array:
        """Return for each document the key of a benchmark's document that it overlaps, or null.

        The key is that of the last benchmark document with the document's first shared run. A batch
        is of one split, and only `train` is searched.
        """
        if not len(documents) or documents["split"][0].as_py() != "train":
            return pa.nulls(len(documents), ROW_KEY)
        keys, offsets = _ngrams_through(self._sieve, self._size, texts)
        slots, sieve = np.zeros(slots_for(len(keys)), SLOT), _sieve_for(len(keys))
        _open(sieve, read_only(keys))
        _enter(slots, keys)
        matched, count = [pa.nulls(0, ROW_KEY)], 0
        for batch in self._batches:
            rows = np.zeros(len(batch), np.int64)
            found = _match(*_keys_and_offsets(batch), sieve, slots, count, rows)
            matched.append(batch["document"].take(rows[:found]))
            count += found
        owners = np.full(len(documents), -1)
        _first_matches(keys, offsets, slots, owners)
        return pa.concat_arrays(matched).take(pa.array(owners, mask=owners < 0))


def _sieve_for(keys: int) -> Array:
    """Make a set of bits that says which keys may be present, and that suits the CPU's cache."""
    return np.zeros(min(2 * slots_for(keys), _MOST_SIEVE_BYTES), np.uint8)


def _ngrams_through(sieve: Array, size: int, texts: pa.Array) -> tuple[Array, Array]:
    """Hash the runs of words that pass a sieve. Return the hashes and each text's offset."""
    bounds = string_buffers(texts)[0]
    room = int(bounds[-1] - bounds[0]) // 2 + len(texts)
    keys, offsets = allocate(room, np.int64), np.zeros(len(texts) + 1, np.int32)
    _list_ngrams(Texts.of(texts), size, sieve, keys, offsets)
    return keys[: offsets[-1]], offsets


def _keys_and_offsets(batch: pa.RecordBatch) -> tuple[Array, Array]:
    offsets = numbers_of(batch["ngrams"].offsets)
    return read_only(numbers_of(batch["ngrams"].flatten())), offsets - offsets[0]


@inlined
def _bit_of(sieve: Array, key: int) -> tuple[int, int]:
    return key >> 3 & len(sieve) - 1, 1 << (key & 7)


@inlined
def _passes(sieve: Array, key: int) -> bool:
    byte, bit = _bit_of(sieve, key)
    return at(sieve, byte) & bit != 0


@kernel
def _open(sieve: Array, keys: Array) -> None:
    for key in keys:
        byte, bit = _bit_of(sieve, key)
        sieve[unsigned(byte)] |= bit


@kernel
def _list_ngrams(texts: Texts, size: int, sieve: Array, keys: Array, offsets: Array) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        for first in range(hash_words(texts, row) - size + 1):
            key = shingle(texts.room, first, size)
            if _passes(sieve, key):
                count = append(keys, count, key)
        offsets[row + 1] = count


@kernel
def _enter(slots: Array, keys: Array) -> None:
    for key in keys:
        raise_to(slots, key, _UNMATCHED)


@kernel
def _match(
    keys: Array, offsets: Array, sieve: Array, slots: Array, before: int, rows: Array
) -> int:
    """List and count the benchmark rows with a key in `slots`, and note each row in its slots."""
    count = 0
    for row in range(len(rows)):
        is_match = False
        for key in keys[offsets[row] : offsets[row + 1]]:
            if _passes(sieve, key):
                slot = slots[unsigned(place_of(slots, len(slots) - 1, key))]
                if slot.value:
                    slot.value, is_match = _UNMATCHED + 1 + before + count, True
        if is_match:
            count = append(rows, count, row)
    return count


@kernel
def _first_matches(keys: Array, offsets: Array, slots: Array, owners: Array) -> None:
    for row in range(len(owners)):
        for key in keys[offsets[row] : offsets[row + 1]]:
            if owners[row] < 0:
                owners[row] = value_of(slots, key) - _UNMATCHED - 1
