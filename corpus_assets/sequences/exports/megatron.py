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
import pyarrow as pa

from corpus_assets.exports.job import Export, label_of
from corpus_assets.sequences.exports.ids import bare_ids, is_wide, note_lost_mask
from corpus_assets.sequences.segments import lengths_of, places_of_starts
from corpus_assets.spec.batches import INPUT_IDS, UPSTREAM_ROWS
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import Array, numbers_of, offsets_of

_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES = {"int32": 4, "uint16": 8}
_STARTS_AT_ONCE = 1 << 20


def write_megatron(export: Export) -> None:
    dtype = np.dtype("<i4" if is_wide(export) else "<u2")
    note_lost_mask(export)
    for split in export.splits:
        path, tokens, last = export.folder / f"{split}_text_document.bin", 0, None
        with path.open("wb") as file, TemporaryFile(dir=export.folder) as edges:
            for batch in export.batches(split):
                starts, last = _starts(batch, last)
                edges.write((tokens + starts).tobytes())
                file.write((ids := bare_ids(batch, dtype)).data)
                tokens += len(ids)
            edges.write(np.int64(tokens).tobytes())
            edges.flush()
            _write_index(path.with_suffix(".idx"), np.memmap(edges, np.int64, "r"), dtype)
    if export.is_mix:
        _write_blends(export)


def _starts(batch: pa.RecordBatch, last: int | None) -> tuple[Array, int]:
    """Return where documents start, and the upstream row of the last. `last` is the one before.

    If a user's table has left out the sequence with a document's start, the rest starts anew.
    """
    ids, firsts = batch[INPUT_IDS], np.zeros(len(batch), np.bool_)
    lengths, rows = lengths_of(ids), np.zeros(1, np.int64)
    if UPSTREAM_ROWS in batch.schema.names and (counts := lengths_of(batch[UPSTREAM_ROWS])).all():
        rows, edges = numbers_of(batch[UPSTREAM_ROWS].flatten()), offsets_of(counts)[:-1]
        firsts = rows[edges] != np.append(last or 0, rows)[edges]
    firsts[0] |= last is None
    anew = offsets_of(lengths)[:-1][firsts & (lengths > 0)]
    return np.union1d(places_of_starts(ids, batch["document_starts"]), anew), int(rows[-1])


def _write_blends(export: Export) -> None:
    mix, blends = export.config.settings.mixes[export.name], defaultdict[str, list[str]](list)
    for name, scan in export.splits.items():
        table = export.config.tables[scan.manifests[0].address.table_id]
        weight = np.format_float_positional(mix.tables[table.id], trim="-")
        split = name.removesuffix(f"_{label_of(table, export.tables)}")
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
