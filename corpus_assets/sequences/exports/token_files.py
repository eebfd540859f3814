"""Export tokens end to end, as nanoGPT and llm.c read them."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from corpus_assets.errors import ConfigError, DataError
from corpus_assets.exports.job import Export
from corpus_assets.sequences.exports.ids import bare_ids, is_wide, note_lost_mask, tokenized
from corpus_assets.sequences.segments import places_of_starts
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.util.arrays import Array

_VALIDATION = ("val", "validation", "valid", "dev")
_SHARD_TOKENS, _HEADER_NUMBERS = 100_000_000, 256
_MAGIC_AND_VERSION = {np.dtype("<u2"): (20240520, 1), np.dtype("<u4"): (20240801, 7)}


def _file_names(export: Export) -> dict[str, str]:
    """Give each split its name in files. Both trainers look for `val`."""
    own = next((name for name in _VALIDATION if name in export.splits), None)
    if own is None and export.choice.split is None:
        export.notes.append(
            "the trainer also needs `val`, and there is no split `validation`. Add a `holdout`."
        )
    return {split: "val" if split == own else split for split in export.splits}


def write_nanogpt(export: Export) -> None:
    if is_wide(export):
        raise ConfigError(
            f"nanoGPT reads ids of 16 bits, and the vocabulary of {export.name} needs more. "
            "--format llmc has room for them."
        )
    note_lost_mask(export)
    for split, name in _file_names(export).items():
        with (export.folder / f"{name}.bin").open("wb") as file:
            for batch in export.batches(split):
                file.write(bare_ids(batch, np.dtype("<u2")).data)


def write_llmc(export: Export) -> None:
    dtype, end = np.dtype("<u4" if is_wide(export) else "<u2"), _end_to_move(export)
    note_lost_mask(export)
    for split, name in _file_names(export).items():
        start = f"{export.name.partition('.')[0]}_{name}"
        paths = (export.folder / f"{start}_{number:06d}.bin" for number in count())
        _write_shards(paths, _delimited(export, split, dtype, end), dtype)


def _end_to_move(export: Export) -> int | None:
    """Return the end token that has to stand before each document, unless a start token does."""
    ends = set()
    for manifest in tokenized(export):
        if not manifest.choices:
            raise DataError(f"{manifest.address} does not know its end token. Run `corpus build`.")
        has_start = manifest.choices.get("bos_id") is not None
        ends.add(None if has_start else manifest.choices.get("eos_id"))
    if len(ends := ends - {None}) > 1:
        raise ConfigError(f"The tables of {export.name} differ in `eos`, and llm.c knows only one.")
    return int(str(ends.pop())) if ends else None


def _delimited(export: Export, split: str, dtype: np.dtype, end: int | None) -> Iterator[Array]:
    """Yield a split's tokens, with the end token before each document and not after the last."""
    held = np.zeros(0, dtype)  # the last token so far
    for batch in export.batches(split):
        ids = np.concatenate([held, bare_ids(batch, dtype)])
        if end is not None:
            starts = len(held) + places_of_starts(batch[INPUT_IDS], batch["document_starts"])
            ids = np.insert(ids, starts[(starts == 0) | (ids[starts - 1] != end)], end)
        held = ids[-1:]
        yield ids[:-1]
    yield held[held != end]


def _write_shards(paths: Iterator[Path], stretches: Iterator[Array], dtype: np.dtype) -> None:
    header, filled = np.zeros(_HEADER_NUMBERS, "<i4"), filter(len, stretches)
    ids = next(filled, None)
    while ids is not None:
        with next(paths).open("wb") as file:
            file.seek(header.nbytes)
            room = _SHARD_TOKENS
            while room and ids is not None:
                file.write((own := ids[:room]).data)
                room, ids = room - len(own), ids[room:] if len(ids) > room else next(filled, None)
            header[:3] = *_MAGIC_AND_VERSION[dtype], _SHARD_TOKENS - room
            file.seek(0)
            file.write(header.data)
