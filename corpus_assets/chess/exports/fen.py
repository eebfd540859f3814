"""Export evaluated games as SPLIT_fen.zst, with two lines for each game."""

import pyarrow as pa
import pyarrow.compute as pc
import zstandard

from corpus_assets.exports.job import Export
from corpus_assets.util.arrays import string_buffers

_RATINGS, _LISTS = ("white_elo", "black_elo"), ("fens", "moves", "scores")


def write_fen(export: Export) -> None:
    unrated = 0
    for split in export.splits:
        with zstandard.open(export.folder / f"{split}_fen.zst", "wb") as file:
            for games in export.batches(split):
                unrated += sum(games[name].null_count for name in _RATINGS)
                ratings = (games[name].fill_null(0).cast(pa.string()) for name in _RATINGS)
                lists = (
                    pc.binary_join(games[name].cast(pa.list_(pa.string())), ",") for name in _LISTS
                )
                lines = (
                    pc.binary_join_element_wise(*ratings, " "),
                    pc.binary_join_element_wise(*lists, ";"),
                )
                offsets, data = string_buffers(pc.binary_join_element_wise(*lines, "", "\n"))
                file.write(data[offsets[0] : offsets[-1]].data)
    if unrated:
        export.notes.append(
            f"{unrated:,} unknown ratings are written as 0: the format has no null."
        )
