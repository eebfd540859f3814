"""Build `vocabulary`: choose the words, and give each a cell of LightRNN's square table."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Combined, Database
from corpus_assets.text.options import WordsOptions
from corpus_assets.util.arrays import Array
from corpus_assets.util.decoding import lines_of

UNKNOWN = "<unk>"
SUMMARY_SCHEMA = pa.schema([("word", pa.string()), ("count", pa.int64())])
EMPTY_CELL = -1
_UNSEEN = f"""
INSERT INTO totals SELECT word, 0 FROM (SELECT word FROM supplied UNION SELECT '{UNKNOWN}')
ANTI JOIN totals USING (word)"""
_COMMONEST = f"""
SELECT word, count FROM totals WHERE word <> '{UNKNOWN}' ORDER BY count DESC, word LIMIT {{}}"""


def build_vocabulary(
    options: WordsOptions, database: Database, files: Mapping[str, bytes]
) -> Combined:
    """Choose the words from the partitions' counts or a supplied list, with ids and cells.

    A record is a distinct word, and a word that gets no id of its own counts as filtered.
    """
    query, warnings = database.query, []
    supplied = _supplied_words(options.vocab, files[options.vocab]) if options.vocab else []
    is_unknown_added = bool(supplied) and UNKNOWN not in supplied
    if is_unknown_added:
        supplied.append(UNKNOWN)
        warnings.append(f"{options.vocab} lacks {UNKNOWN}, which was added as the last word.")
    given = pa.table({"word": pa.array(supplied, pa.string()), "id": np.arange(len(supplied))})
    database.add_up("word")
    query(_UNSEEN, supplied=given)
    (totals,) = query("SELECT count(*) AS words, sum(count)::BIGINT AS all FROM totals").to_pylist()
    if supplied:
        words = query(
            "SELECT word, count FROM supplied JOIN totals USING (word) ORDER BY id", supplied=given
        )
    else:
        commonest = query(_COMMONEST.format((options.size or totals["words"]) - 1))
        words = pa.concat_tables([commonest, pa.table({"word": [UNKNOWN], "count": [0]})])
    counts, unknown = words["count"].to_numpy().copy(), pc.index(words["word"], UNKNOWN).as_py()
    counts[unknown] += totals["all"] - counts.sum()
    words = pa.table({"word": words["word"], "count": counts})
    if not supplied:
        words = words.sort_by([("count", "descending"), ("word", "ascending")])

    side = math.isqrt(len(words) - 1) + 1
    if options.locations:
        cells = _supplied_cells(
            options.locations, files[options.locations], len(words), side, is_unknown_added
        )
    else:
        # The legacy generator, because NumPy promises never to change its numbers.
        cells = np.random.RandomState(options.seed).permutation(side * side)[: len(words)]
    numbers = {"word_id": np.arange(len(words)), "row": cells // side, "col": cells % side}
    for name, values in numbers.items():
        words = words.append_column(name, pa.array(values, pa.int32()))
    left_out = query("SELECT count(*) FROM totals ANTI JOIN kept USING (word)", kept=words)
    return Combined(totals["words"], [words], left_out.column(0)[0].as_py(), warnings)


def _supplied_words(name: str, content: bytes) -> list[str]:
    line_of: dict[str, int] = {}
    for number, line in enumerate(lines_of(name, content), 1):
        if len(line.split()) != 1:
            raise DataError(f"{name}, line {number:,}: expected one word, not {line[:60]!r}.")
        if (first := line_of.setdefault(line.strip(), number)) != number:
            raise DataError(f"{name}, line {number:,}: {line.strip()!r} is on line {first:,} too.")
    return list(line_of)


def _supplied_cells(name: str, content: bytes, words: int, side: int, is_last_added: bool) -> Array:
    """Read each word's cell, counted row by row. An added `<unk>` may take the first free cell."""
    lines, cells = lines_of(name, content), np.full(words, EMPTY_CELL)
    shape = f"{words:,} words need {side} lines of {side} ids"
    if len(lines) != side:
        raise DataError(f"{name} has {len(lines):,} lines, and {shape}.")
    for row, line in enumerate(lines):
        place, entries = f"{name}, line {row + 1:,}", line.split()
        if len(entries) != side:
            raise DataError(f"{place} has {len(entries):,} ids, and {shape}.")
        for col, entry in enumerate(entries):
            if entry == str(EMPTY_CELL):
                continue
            if not (entry.isascii() and entry.isdigit() and len(entry) < 12 and int(entry) < words):
                raise DataError(f"{place}: {entry[:60]!r} is not -1 or an id below {words:,}.")
            if cells[int(entry)] != EMPTY_CELL:
                raise DataError(f"{place}: the id {entry} has a cell already.")
            cells[int(entry)] = row * side + col
    if is_last_added and cells[-1] == EMPTY_CELL:
        cells[-1] = np.setdiff1d(np.arange(side * side), cells)[0]
    if len(unplaced := np.flatnonzero(cells == EMPTY_CELL)):
        raise DataError(f"{name} has no cell for the id {unplaced[0]}.")
    return cells
