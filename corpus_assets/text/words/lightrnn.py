"""Export a vocabulary as vocab.txt and word-0.location, which LightRNN's trainer starts from."""

import math

import numpy as np

from corpus_assets.exports.job import Export
from corpus_assets.text.words.vocabulary import EMPTY_CELL
from corpus_assets.util.arrays import numbers_of


def write_lightrnn(export: Export) -> None:
    ((split, scan),) = export.splits.items()
    side = math.isqrt(len(scan) - 1) + 1
    table = np.full((side, side), EMPTY_CELL)
    with (export.folder / "vocab.txt").open("w", encoding="utf-8", newline="\n") as file:
        for words in export.batches(split):  # stored in the order of their ids
            file.writelines(f"{word}\n" for word in words["word"].to_pylist())
            table[numbers_of(words["row"]), numbers_of(words["col"])] = numbers_of(words["word_id"])
    np.savetxt(export.folder / "word-0.location", table, "%d")
