"""Read a partition of sequences back, for the check `counts`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.parquet as pq

from corpus_assets.lake.paths import LakePath
from corpus_assets.pipeline.checks.context import CheckContext
from corpus_assets.pipeline.checks.read_back import reading
from corpus_assets.sequences.encoder import Packing
from corpus_assets.sequences.segments import places_of_starts
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.util.arrays import numbers_of


def miscounted_tokens(packing: Packing, subject: CheckContext) -> Iterator[str]:
    """Yield a problem if the files lack tokens or records, or a record has no token with loss."""
    paths = (path for path, _ in subject.folders.row_files(subject.manifest))
    found = sum(subject.workers.map(_read_back, paths), Counter[str]())
    counts, noun = subject.manifest.counts, packing.noun
    read = Counter(counts.other)
    left_out = read[f"{noun}_without_tokens"] + read["too_long_dropped"] + counts.rejects
    records, starts = read[noun] - left_out, found["starts"] - read["extra_pieces"]
    if (found["tokens"], starts) != (read["tokens"], records):
        yield (
            f"{records:,} {noun} gave {read['tokens']:,} tokens, but the files hold "
            f"{starts:,} {noun} and {found['tokens']:,} tokens."
        )
    if packing.has_mask and (idle := found["starts"] - found["with loss"]):
        yield f"{idle:,} of its {noun} have no token with loss, and so nothing to learn from."


def _read_back(path: LakePath) -> Counter[str]:
    found = Counter[str]()
    with reading(path) as file:
        for batch in pq.ParquetFile(file).iter_batches(256, use_threads=False):
            ids, starts = batch[INPUT_IDS], batch["document_starts"]
            found.update(tokens=len(ids.flatten()), starts=len(starts.flatten()))
            if "loss_mask" in batch.schema.names:
                flags = numbers_of(batch["loss_mask"].flatten())
                has_loss = np.logical_or.reduceat(flags, places_of_starts(ids, starts))
                found["with loss"] += int(np.count_nonzero(has_loss))
    return found
