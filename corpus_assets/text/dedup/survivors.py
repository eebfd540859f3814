"""Decide which documents are candidates for being alike, and which of them survives."""

import math

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import mixed
from corpus_assets.kernels.jit import kernel
from corpus_assets.text.options import DedupOptions
from corpus_assets.util.arrays import Array, numbers_of, read_only


def bucket_keys(options: DedupOptions, signatures: pa.RecordBatch) -> dict[str, Array]:
    """Hash each band of the signatures. Documents that share a band's key are candidates."""
    keys = np.empty((options.bands, len(signatures)), np.int64)
    values = numbers_of(signatures["signature"]).view(np.uint16)
    _hash_bands(read_only(values.reshape(-1, options.bands, options.band_size)), keys)
    return {f"band_{band}": of_band for band, of_band in enumerate(keys)}


@kernel
def _hash_bands(signatures: Array, keys: Array) -> None:
    for row in range(len(signatures)):
        for band in range(len(keys)):
            key = 0
            for place in range(signatures.shape[2]):
                key = mixed(key, np.int64(signatures[row, band, place]))  # type: ignore[arg-type]
            keys[band, row] = key


def choose_survivors(
    options: DedupOptions, signatures: Array, documents: Array, candidates: Array, survivors: Array
) -> None:
    """Point each document in `survivors` at its candidate's survivor, if the two agree enough."""
    least = math.ceil(round(options.min_agreement * signatures.shape[1], 6))
    _choose(signatures, least, documents, candidates, survivors)


@kernel
def _choose(
    signatures: Array, least: int, documents: Array, candidates: Array, survivors: Array
) -> None:
    """Compare a document with its candidate's survivor, so that likeness never runs in chains."""
    for pair in range(len(documents)):
        document, survivor = documents[pair], survivors[candidates[pair]]
        if survivors[document] == document:
            agreeing = 0
            for place in range(signatures.shape[1]):
                agreeing += signatures[document, place] == signatures[survivor, place]
            if agreeing >= least:
                survivors[document] = survivor
