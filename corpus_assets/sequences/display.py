"""Show sequences to people: as text with the loss marked, and as charts."""

from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from corpus_assets.sequences.encoder import Encoder, Packing
from corpus_assets.sequences.segments import segment_lengths
from corpus_assets.spec.batches import INPUT_IDS
from corpus_assets.spec.display import Categories, Chart, Display, Doubling, Row, Tally
from corpus_assets.util.arrays import numbers_of

_MOST_IDS_SHOWN, _MOST_CHARACTERS = 40, 20_000


class _Lengths(Doubling):
    def tally(self, rows: pa.Table) -> Tally:
        batches = (batch for batch in rows.to_batches() if len(batch))
        found = [segment_lengths(b[INPUT_IDS], b["document_starts"]).flatten() for b in batches]
        return super().tally(pa.table({self.column: pa.chunked_array(found)}))


class _Loss(Categories):
    def tally(self, rows: pa.Table) -> Tally:
        flags = np.concatenate([numbers_of(own.flatten()) for own in rows["loss_mask"].chunks])
        count = int(np.count_nonzero(flags))
        return {"with loss": count, "without loss": len(flags) - count}


class Counted(Categories):
    """The rows do not tell what this chart shows, so the build gives its tally."""

    def tally(self, rows: pa.Table) -> Tally:
        return {}


FILL = Counted("fill", "How full the sequences are")
TOO_LONG_RECORDS = Counted("too_long_records", "What `too_long` cost, in records")
TOO_LONG_TOKENS = Counted("too_long_tokens", "What `too_long` cost, in tokens")


def display_of(packing: Packing) -> Display:
    """Return the display of a table that is packed in this way."""
    noun = packing.noun
    charts: list[Chart] = [
        Doubling("starts", f"{noun.capitalize()} that start in a sequence", "document_starts")
    ]
    if packing.pack != "join":
        lengths = _Lengths("lengths", f"Lengths of {noun} as packed, in tokens", "length")
        charts += [lengths, FILL, TOO_LONG_RECORDS, TOO_LONG_TOKENS]
    return Display(
        (*charts, *[_Loss("loss", "Tokens with loss")] * packing.has_mask),
        _decoded,
        records_read=f"{{{noun}:,}} {noun}, {{tokens:,}} tokens",
        totals={
            noun: f"{noun} read",
            "tokens": "tokens",
            f"{noun}_without_tokens": f"{noun} without a token",
            "too_long_dropped": "dropped as too long",
            "too_long_cut": "cut as too long",
            "too_long_tokens_lost": "tokens lost by that",
        },
        longest_value=_MOST_CHARACTERS if packing.has_mask else None,
    )


def _decoded(sequence: Row, encoder: Encoder | None) -> Row:
    ids, mask = sequence[INPUT_IDS] or [], sequence.get("loss_mask")
    if not isinstance(mask, list):
        return {"decoded": encoder.decode(ids)} if encoder else {}
    shown = {
        INPUT_IDS: ids[:_MOST_IDS_SHOWN] + ["…"] * (len(ids) > _MOST_IDS_SHOWN),
        "loss_mask": f"{sum(map(bool, mask)):,} of {len(ids):,} tokens have loss, marked ⟦ ⟧",
    }
    if encoder:
        runs = groupby(zip(ids, mask, strict=False), itemgetter(1))
        texts = ((flag, encoder.decode([id_ for id_, _ in run])) for flag, run in runs)
        shown["decoded"] = "".join(f"⟦{text}⟧" if flag else text for flag, text in texts)
    return shown
