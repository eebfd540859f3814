"""Derive rows of `evaluations` from rows of `evaluated_games`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TERMINALS = pa.array(["C", "S", "I"])


def evaluations_of(games: pa.RecordBatch) -> pa.Table:
    """Flatten evaluated games into one row for each scored position."""
    fens, moves, scores = (games[name].flatten() for name in ("fens", "moves", "scores"))
    lengths = pc.list_value_length(games["fens"]).to_numpy()
    game, row = np.repeat(np.arange(len(games)), lengths), np.arange(len(fens))
    entry = row - (np.cumsum(lengths) - lengths)[game]
    first_ply = games["first_ply"].to_numpy()[game] if "first_ply" in games.schema.names else 0
    is_terminal, null = pc.is_in(scores, _TERMINALS), pa.scalar(None, pa.string())
    return pa.table(
        {
            **{name: games[name].take(game) for name in ("game_id", "white_elo", "black_elo")},
            "ply": (first_ply + entry).astype(np.int32),
            "fen": fens,
            "move": moves,
            "next_move": moves.take(pa.array(row + 1, mask=entry == lengths[game] - 1)),
            "score": pc.if_else(is_terminal, null, scores).cast(pa.int32()),
            "terminal": pc.if_else(is_terminal, scores, null),
        }
    )
