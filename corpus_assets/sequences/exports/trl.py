"""Export sequences as TRL's SFTTrainer takes them when they are packed already."""

import numpy as np
import pyarrow as pa

from corpus_assets.exports.huggingface import write_huggingface
from corpus_assets.exports.job import Export
from corpus_assets.sequences.batches import NO_LOSS
from corpus_assets.sequences.exports.ids import bare_ids
from corpus_assets.sequences.segments import check_mask, lengths_of, segment_lengths
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.util.arrays import lists, numbers_of, offsets_of

_DESCRIPTIONS = {
    INPUT_IDS: "The tokens, without padding.",
    "labels": f"The same, not shifted, with {NO_LOSS} where there is no loss.",
    "seq_lengths": "The lengths of the documents that the sequence is packed from.",
}


def write_trl(export: Export) -> None:
    write_huggingface(export.converted(_with_labels, _DESCRIPTIONS))


def _with_labels(batch: pa.RecordBatch) -> pa.RecordBatch:
    lengths = lengths_of(batch[INPUT_IDS])
    labels = ids = bare_ids(batch, np.dtype(np.int32))
    if "loss_mask" in batch.schema.names:
        check_mask(batch[INPUT_IDS], batch["loss_mask"])
        labels = np.where(numbers_of(batch["loss_mask"].flatten()), ids, np.int32(NO_LOSS))
    return pa.record_batch(
        {
            INPUT_IDS: lists(offsets_of(lengths), ids),
            "labels": lists(offsets_of(lengths), labels),
            "seq_lengths": segment_lengths(batch[INPUT_IDS], batch["document_starts"]),
        }
    )
