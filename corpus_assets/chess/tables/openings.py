"""Count the moves played from each early position in rows of `games`."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.encodings.games import written
from corpus_assets.chess.rules.replay import Games
from corpus_assets.spec.batches import Derived
from corpus_assets.util.arrays import as_arrow, offsets_of, read_only, with_null_markers

_RESULTS = {"white_wins": 1, "draws": 0, "black_wins": -1}


def opening_counts(games: pa.RecordBatch, most_plies: int) -> Derived:
    """Count the games and their results for each position and move in the first plies.

    A move that is merged with an equal one counts as filtered.
    """
    whole = Games.of(games)
    plies = np.minimum(np.diff(whole.offsets), most_plies)
    offsets, count = offsets_of(plies), int(plies.sum())
    places = np.arange(count) + np.repeat(whole.offsets[:-1] - offsets[:-1], plies)
    early = whole._replace(moves=read_only(whole.moves[places]), offsets=read_only(offsets))
    fens, moves = (written(early, form, is_by_game=False) for form in ("position", "uci"))
    results = np.repeat(with_null_markers(games["result"]), plies)
    tallies = {"games": np.ones(count, np.bool_)} | {n: results == r for n, r in _RESULTS.items()}
    played = pa.table(
        {"fen": fens, "move": moves}
        | {name: as_arrow(flags.view(np.int8)) for name, flags in tallies.items()}
    )
    sums = played.group_by(["fen", "move"], use_threads=False).aggregate(
        [(n, "sum") for n in tallies]
    )
    rows = sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])
    return Derived(rows.sort_by([("fen", "ascending"), ("move", "ascending")]), count - len(rows))
