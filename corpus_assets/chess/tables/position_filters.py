"""Choose which of a game's positions `[sources.NAME.positions]` keeps. That needs no board."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.options import PositionsOptions
from corpus_assets.util.arrays import Array, is_present, numbers_of
from corpus_assets.util.hashing import scrambled, seeded_hashes


def filter_columns(options: PositionsOptions) -> tuple[str, ...]:
    """Name the columns of `games` that `kept_positions` reads."""
    return (
        "plies",
        *(["clocks_ms"] if options.min_clock_s is not None else []),
        *(["evals_cp", "evals_mate"] if options.with_eval else []),
        *(["game_id"] if options.sample < 1 else []),
    )


def kept_positions(options: PositionsOptions, games: pa.RecordBatch) -> Array | None:
    """Flag each ply of each game that is kept, or return None if there is no filter."""
    if not options.model_dump(exclude={"where", "key", "extra", "seed"}, exclude_defaults=True):
        return None
    plies = numbers_of(games["plies"])
    ply = np.arange(plies.sum()) - np.repeat(np.cumsum(plies) - plies, plies)
    kept: Array = ply >= options.skip_plies
    if options.max_ply is not None:
        kept &= ply <= options.max_ply
    if options.min_clock_s is not None:
        clocks = games["clocks_ms"].flatten()
        has_time = is_present(clocks) & (numbers_of(clocks) >= round(1000 * options.min_clock_s))
        kept &= _noted_earlier(games["clocks_ms"], has_time, plies, ply, 2)
    if options.with_eval:
        cp, mate = (
            _noted_earlier(lists, is_present(lists.flatten()), plies, ply, 1)
            for lists in (games["evals_cp"], games["evals_mate"])
        )
        kept &= cp | mate
    if options.sample < 1:
        ids = seeded_hashes(numbers_of(games["game_id"]), options.seed)
        draws = scrambled(np.repeat(ids, plies) + ply.astype(np.uint64))
        kept &= draws < np.uint64(options.sample * 2.0**64)
    return kept


def _noted_earlier(lists: pa.Array, flags: Array, plies: Array, ply: Array, distance: int) -> Array:
    """Give each position the flag of `distance` plies before. `flags` are of the lists' entries."""
    by_ply = np.zeros(len(ply), np.bool_)
    by_ply[np.repeat(is_present(lists), plies)] = flags
    return np.roll(by_ply, distance) & (ply >= distance)
