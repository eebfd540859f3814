"""Export games as SPLIT.pgn, with all their tags, clocks and evals."""

from corpus_assets.chess.encodings.pgn_text import as_pgn
from corpus_assets.exports.job import Export


def write_pgn(export: Export) -> None:
    for split in export.splits:
        with (export.folder / f"{split}.pgn").open("w", encoding="utf-8", newline="\n") as file:
            for batch in export.batches(split):
                file.writelines(as_pgn(batch))
