"""Make LightRNN's minibatches: pairs of neighbouring words, each word as its row and its column."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from math import isqrt
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.training.read.feed import Feed
from corpus_assets.util.arrays import Array

_BLOCK_LINES = 4096


@dataclass(frozen=True)
class WordBatches:
    """Yield LightRNN's minibatches, sweep after sweep without end unless `sweeps` is set.

    `Corpus.word_batches` makes one.
    """

    _lines: Feed
    _cells: Array  # by word id: its row and its column
    _seq_length: int
    _batch_size: int
    _rank: int
    _world_size: int
    _one_hot: bool
    _sweeps: int | None

    @property
    def side(self) -> int:
        """Return the number of rows, and of columns, of the square table of words."""
        return isqrt(len(self._cells) - 1) + 1

    def __repr__(self) -> str:
        return f"<WordBatches of {len(self._cells):,} words>"

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for _ in count() if self._sweeps is None else range(self._sweeps):
            yield from self._sweep()

    def _sweep(self) -> Iterator[dict[str, Any]]:
        size, pairs = self._seq_length * self._batch_size, np.empty((0, 2), np.int32)
        rows = self._lines.rows
        with closing(self._lines.reader.blocks(rows, 0, len(rows), _BLOCK_LINES)) as blocks:
            for block in blocks:
                pairs = np.concatenate([pairs, _pairs_of(block["word_ids"])])
                while len(pairs) > size:  # so that the last minibatch is never an empty one
                    yield self._minibatch(pairs[:size], sweep_end=False)
                    pairs = pairs[size:]
        yield self._minibatch(pairs, sweep_end=True)

    def _minibatch(self, pairs: Array, sweep_end: bool) -> dict[str, Any]:
        length = self._seq_length
        sequences = -(-len(pairs) // length)
        share, extra = divmod(sequences, self._world_size)
        first, last = (rank * share + min(rank, extra) for rank in (self._rank, self._rank + 1))
        own = pairs[first * length : last * length]
        mask = (np.arange((last - first) * length) < len(own)).reshape(-1, length)
        cells, next_cells = self._cells[own[:, 0]], self._cells[own[:, 1]]
        places = {
            "input1": cells[:, 0],
            "input2": cells[:, 1],
            "label1": cells[:, 1],
            "label2": next_cells[:, 0],
        }
        batch: dict[str, Any] = {}
        for name, values in (places | {"word1": own[:, 0], "word2": own[:, 1]}).items():
            if self._one_hot and name in places:
                batch[name] = np.zeros((*mask.shape, self.side), np.float32)
                batch[name].reshape(-1, self.side)[np.arange(len(values)), values] = 1
            else:
                batch[name] = np.zeros((*mask.shape, 1) if self._one_hot else mask.shape, np.int64)
                batch[name].reshape(-1)[: len(values)] = values
        return batch | {"mask": mask, "sweep_end": sweep_end}


def cells_for(lines: Feed, vocabulary: Feed) -> Array:
    """Return each word's row and column, after checking that the lines use this vocabulary."""
    (table,), ((words,),) = lines.reader.tables, (t.manifests for t in vocabulary.reader.tables)
    if len(table) == 0:
        raise DataError(
            f"{table.name} has no line of two or more words in the split {table.split!r}."
        )
    for manifest in table.manifests:
        if manifest.recipe.upstream[words.table] != words.column_digests["word"]:
            raise DataError(
                f"{manifest.address} has the ids of an older vocabulary. Run `corpus build`."
            )
    size = len(vocabulary.rows)
    (columns,) = vocabulary.reader.blocks(vocabulary.rows, 0, size, size)
    return np.stack([columns["row"].to_numpy(), columns["col"].to_numpy()], axis=1)


def _pairs_of(lines: pa.Array) -> Array:
    words = lines.flatten().to_numpy()
    has_next = np.ones(len(words), np.bool_)
    has_next[np.cumsum(lines.value_lengths().to_numpy()) - 1] = False
    firsts = np.flatnonzero(has_next)
    return np.stack([words[firsts], words[firsts + 1]], axis=1)
