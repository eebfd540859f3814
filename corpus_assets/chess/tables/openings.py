"""Count the moves played from each early position in rows of `games`."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.rules.board import new_board, play
from corpus_assets.chess.rules.formatting import (
    LONGEST_FEN,
    LONGEST_MOVE,
    write_position,
    write_uci,
)
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.kernels.jit import kernel, signed
from corpus_assets.spec.batches import Derived
from corpus_assets.util.arrays import Array, allocate, as_arrow, strings, with_null_markers

_RESULTS = {"white_wins": 1, "draws": 0, "black_wins": -1}


def opening_counts(games: pa.RecordBatch, most_plies: int) -> Derived:
    """Count the games and their results for each position and move in the first plies.

    A move that is merged with an equal one counts as filtered.
    """
    replayed = Games.of(games)
    plies = np.minimum(np.diff(replayed.offsets), most_plies)
    count = int(plies.sum())
    offsets = np.zeros((2, count + 1), np.int32)
    fens, moves = (allocate(count * size, np.uint8) for size in (LONGEST_FEN, LONGEST_MOVE))
    check_replayed(_write_openings(replayed, plies, new_board(), offsets, fens, moves))
    results = np.repeat(with_null_markers(games["result"]), plies)
    tallies = {"games": np.ones(count, np.bool_)} | {n: results == r for n, r in _RESULTS.items()}
    played = pa.table(
        {"fen": strings(offsets[0], fens), "move": strings(offsets[1], moves)}
        | {name: as_arrow(flags.view(np.int8)) for name, flags in tallies.items()}
    )
    sums = played.group_by(["fen", "move"], use_threads=False).aggregate(
        [(n, "sum") for n in tallies]
    )
    rows = sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])
    return Derived(rows.sort_by([("fen", "ascending"), ("move", "ascending")]), count - len(rows))


@kernel
def _write_openings(
    games: Games, plies: Array, boards: Array, offsets: Array, fens: Array, moves: Array
) -> int:
    board, row = boards[0], 0
    for game in range(len(plies)):
        if not start_game(board, games, game):
            return game
        for ply in range(plies[game]):
            move = signed(games.moves[games.offsets[game] + ply])
            if not is_playable(board, move):
                return game
            offsets[0, row + 1] = write_position(board, fens, signed(offsets[0, row]))
            offsets[1, row + 1] = write_uci(move, moves, signed(offsets[1, row]))
            play(board, move)
            row += 1
    return ALL_REPLAYED
