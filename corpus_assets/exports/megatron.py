"""Export tokens as Megatron-LM's indexed dataset: SPLIT_text_document.bin and .idx.

Megatron packs by itself, so the sequences of `tokens` are cut at their documents' starts again.
It also mixes by itself, so a mix gives each table once, and its weights in a blend file.
"""

import os
import struct
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np

from corpus_assets.exports.job import Export, Format
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import Array, numbers_of

_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES = {"int32": 4, "uint16": 8}
_STARTS_AT_ONCE = 1 << 20


def _write(export: Export) -> None:
    is_wide = any(
        scan.stored_type("input_ids").value_type == "int32" for scan in export.splits.values()
    )
    dtype = np.dtype("<i4" if is_wide else "<u2")
    for split in export.splits:
        path, tokens = export.folder / f"{split}_text_document.bin", 0
        with path.open("wb") as file, TemporaryFile(dir=export.folder) as edges:
            for batch in export.batches(split):
                ids, starts = batch["input_ids"], batch["document_starts"]
                lengths = numbers_of(ids.value_lengths()).astype(np.int64)
                firsts = np.repeat(np.cumsum(lengths) - lengths, numbers_of(starts.value_lengths()))
                edges.write((tokens + firsts + numbers_of(starts.flatten())).tobytes())
                file.write(numbers_of(ids.flatten()).astype(dtype).tobytes())
                tokens += int(lengths.sum())
            edges.write(np.int64(tokens).tobytes())
            edges.flush()
            _write_index(path.with_suffix(".idx"), np.memmap(edges, np.int64, "r"), dtype)
    if export.is_mix:
        _write_blends(export)


def _write_blends(export: Export) -> None:
    mix, blends = export.config.settings.mixes[export.name], defaultdict[str, list[str]](list)
    for name, scan in export.splits.items():
        table = scan.manifests[0].address
        weight = np.format_float_positional(mix.tables[table.table_id], trim="-")
        split = name.removesuffix(f"_{table.source}")
        blends[split].append(f"{weight} {export.target / name}_text_document")
    for split, entries in blends.items():
        name = "blend.txt" if split == TRAIN else f"blend_{split}.txt"
        (export.folder / name).write_bytes(os.fsencode(" ".join(entries) + "\n"))
    if len(str(export.target).split()) > 1:
        export.notes.append(
            "Megatron splits a blend at white space, and this folder's path has some."
        )


def _write_index(path: Path, edges: Array, dtype: np.dtype) -> None:
    """Write the index, with each document as one sequence: lengths, byte offsets and numbers."""
    count = len(edges) - 1
    spans = [(at, min(at + _STARTS_AT_ONCE, count)) for at in range(0, count, _STARTS_AT_ONCE)]

    def put(file: BinaryIO, values: Array, kind: str) -> None:
        file.write(values.astype(kind).tobytes())

    with path.open("wb") as file:
        file.write(
            _MAGIC + struct.pack("<QBQQ", _VERSION, _TYPE_CODES[dtype.name], count, count + 1)
        )
        for start, end in spans:
            put(file, np.diff(edges[start : end + 1]), "<i4")
        for start, end in spans:
            put(file, edges[start:end] * dtype.itemsize, "<i8")
        for start, end in [*spans, (count, count + 1)]:
            put(file, np.arange(start, end), "<i8")


MEGATRON = Format(
    _write,
    "tokens",
    reads=("input_ids", "document_starts"),
    takes_where=False,
    mixes_by_itself=True,
)
