"""Declare what every table of sequences gets, whichever domain's tokens it holds."""

from corpus_assets.sequences.batches import labels, loss_everywhere, segments
from corpus_assets.sequences.table import sequence_columns
from corpus_assets.spec.batches import INPUT_IDS, UPSTREAM_ROWS
from corpus_assets.spec.domain import Domain, Format, StandIn
from corpus_assets.spec.methods import BuildMethod
from corpus_assets.spec.tables import Table
from corpus_assets.util.imports import deferred

_LIKE = Table("tokens", "", 1, sequence_columns(None, has_mask=True), BuildMethod(()))


def _format(writer: str) -> Format:
    write = deferred(f"sequences.exports.{writer}")
    return Format(write, _LIKE.name, _LIKE, reads=(INPUT_IDS, "document_starts"))


DOMAIN = Domain(
    batch_arrays={"segments": segments, "labels": labels},
    stand_ins={"loss_mask": StandIn(INPUT_IDS, loss_everywhere)},
    formats={
        "megatron": _format("megatron:write_megatron")._replace(
            may_read=(UPSTREAM_ROWS,), takes_where=False, mixes_by_itself=True
        ),
        "nanogpt": _format("token_files:write_nanogpt"),
        "llmc": _format("token_files:write_llmc"),
        "trl": _format("trl:write_trl")._replace(may_read=("loss_mask",)),
    },
)
