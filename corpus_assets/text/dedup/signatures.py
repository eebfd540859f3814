"""Compute MinHash signatures, keeping 16 bits of each minimum."""

from functools import cache

import numpy as np
import pyarrow as pa
import xxhash

from corpus_assets.kernels.characters import Texts
from corpus_assets.kernels.jit import inlined, kernel, unsigned
from corpus_assets.spec.batches import Derived
from corpus_assets.text.dedup.compared import compared_texts
from corpus_assets.text.dedup.keys import ROW_KEY
from corpus_assets.text.dedup.overlaps import Benchmarks
from corpus_assets.text.dedup.shingles import hash_words, shingle
from corpus_assets.text.documents import spans_of
from corpus_assets.text.options import DedupOptions
from corpus_assets.util.arrays import Array, allocate, as_arrow

_SPREAD = 0x9E3779B1


@cache
def _multipliers(count: int) -> Array:
    return np.array([xxhash.xxh32_intdigest(b"", seed) | 1 for seed in range(count)], np.uint32)


def signatures(
    options: DedupOptions, documents: pa.RecordBatch, benchmarks: Benchmarks | None
) -> Derived:
    """Return each document's text hash, signature and, with `against`, benchmark overlap.

    The text, or the messages, must be the first column of `documents`.
    """
    texts, length = compared_texts(documents, 0), options.bands * options.band_size
    spans = spans_of(texts)
    hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, spans), np.uint64, len(texts)).view(np.int64)
    out, minima = allocate(len(texts) * length, np.uint16), np.empty(length, np.uint32)
    _sign(Texts.of(texts), hashes, options.shingle_words, _multipliers(length), minima, out)
    kind = pa.binary(out.itemsize * length)
    rows = pa.table(documents.select(["file", "record"]))
    rows = rows.append_column("text_hash", as_arrow(hashes))
    rows = rows.append_column(
        "signature", pa.Array.from_buffers(kind, len(texts), [None, pa.py_buffer(out)])
    )
    if not options.against:
        return Derived(rows)
    overlaps = benchmarks.overlaps(documents, texts) if benchmarks else pa.nulls(len(rows), ROW_KEY)
    counters = {"overlapping": len(rows) - overlaps.null_count}
    return Derived(rows.append_column("overlaps", overlaps), counters=counters)


@kernel
def _sign(
    texts: Texts, hashes: Array, size: int, multipliers: Array, minima: Array, out: Array
) -> None:
    for row in range(len(hashes)):
        words = hash_words(texts, row)
        for place in range(len(minima)):
            minima[place] = 0xFFFFFFFF
        for first in range(max(words - size + 1, 1)):
            # Texts without words would all be alike, so such a text's own hash is its shingle.
            key = shingle(texts.room, first, min(size, words)) if words else hashes[row]
            _lower(minima, multipliers, np.uint32(key), np.uint32(key >> 32))
        for place in range(len(minima)):
            out[unsigned(row * len(minima) + place)] = minima[place] * _SPREAD >> 16


@inlined
def _lower(minima: Array, multipliers: Array, low: np.uint32, high: np.uint32) -> None:
    """Lower each minimum to the shingle's hash where that is less.

    The hashes have 32 bits, so that a vector holds twice as many, but use all the shingle's bits.
    """
    for place in range(len(minima)):
        minima[place] = min(minima[place], np.uint32(multipliers[place] * low + high))
