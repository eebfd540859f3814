"""Put records into sequences whole, but for those that are longer than a sequence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.sequences.encoder import Encoded, Packing
from corpus_assets.sequences.fitting import best_fit
from corpus_assets.spec.batches import INPUT_IDS, UPSTREAM_ROWS
from corpus_assets.util.arrays import Array, as_arrow, lists, offsets_of


class Pieces(NamedTuple):
    """A piece is a stretch of one record's tokens that goes into one sequence."""

    records: Array
    starts: Array  # among the tokens of all records
    sizes: Array

    @classmethod
    def of(cls, lengths: Array, packing: Packing) -> "Pieces":
        """Make a piece of each record that fits, and treat the others as `too_long` says."""
        counts = -(-lengths // packing.length)
        if packing.too_long != "split":
            counts[counts > 1] = packing.too_long == "cut"
        records = np.repeat(np.arange(len(lengths)), counts)
        before = (np.arange(len(records)) - offsets_of(counts)[records]) * packing.length
        sizes = np.minimum(lengths[records] - before, packing.length)
        return cls(records, (np.cumsum(lengths) - lengths)[records] + before, sizes)

    def chosen(self, which: Array | slice) -> "Pieces":
        return Pieces(*(values[which] for values in self))

    def have_any(self, flags: Array) -> Array:
        """Tell for each piece whether any of its tokens is flagged."""
        edges = np.stack([self.starts, self.starts + self.sizes], axis=1).ravel()
        return np.asarray(np.logical_or.reduceat(np.append(flags, False), edges)[::2])


class Arranged(NamedTuple):
    """Hold pieces in the order of their sequences."""

    encoded: Encoded
    first_row: int  # of the records, in the upstream
    pieces: Pieces
    firsts: Array  # each sequence's first piece, and then the number of pieces

    @classmethod
    def of(cls, encoded: Encoded, first_row: int, pieces: Pieces, packing: Packing) -> "Arranged":
        """Sort the pieces into sequences. Those come in the order of their first records."""
        leaders = np.arange(len(pieces.sizes))
        if packing.pack == "best_fit":
            numbers = best_fit(pieces.sizes, packing.length)
            _, first, own = np.unique(numbers, return_index=True, return_inverse=True)
            leaders = first[own]
        order = np.argsort(leaders, kind="stable")
        firsts = np.append(np.flatnonzero(leaders[order] == order), len(order))
        return cls(encoded, first_row, pieces.chosen(order), firsts)

    def groups(self, rows: int) -> Iterator[pa.Table]:
        """Yield the sequences, so many at a time."""
        for start in range(0, len(self.firsts) - 1, rows):
            firsts = self.firsts[start : start + rows + 1]
            pieces, firsts = self.pieces.chosen(slice(firsts[0], firsts[-1])), firsts - firsts[0]
            edges = offsets_of(pieces.sizes)
            places = np.repeat(pieces.starts - edges[:-1], pieces.sizes) + np.arange(edges[-1])
            bounds = edges[firsts]
            starts = edges[:-1] - np.repeat(bounds[:-1], np.diff(firsts))
            columns = {
                INPUT_IDS: lists(bounds, self.encoded.ids[places]),
                "document_starts": lists(firsts, starts),
                "is_short": as_arrow(np.zeros(len(firsts) - 1, np.bool_)),
                UPSTREAM_ROWS: lists(firsts, (self.first_row + pieces.records).astype(np.int32)),
            }
            if self.encoded.loss is not None:
                columns["loss_mask"] = lists(bounds, self.encoded.loss[places])
            yield pa.table(columns)
