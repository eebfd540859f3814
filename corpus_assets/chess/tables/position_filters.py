"""Choose which of a game's positions `[sources.NAME.positions]` keeps. No board is needed."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.options import PositionChoice
from corpus_assets.util.arrays import Array, is_present, numbers_of
from corpus_assets.util.hashing import scrambled, seeded_hashes

_FILTERS = {*PositionChoice.model_fields} - {"where", "seed"}


def filter_columns(options: PositionChoice) -> tuple[str, ...]:
    """Name the columns of `games` that `kept_positions` reads."""
    return (
        "plies",
        *(["clocks_ms"] if options.min_clock_s is not None else []),
        *(["evals_cp", "evals_mate"] if options.with_eval else []),
        *(["game_id"] if options.sample < 1 else []),
    )


def kept_positions(options: PositionChoice, games: pa.RecordBatch) -> Array | None:
    """Flag each ply of each game that is kept, or return None if there is no filter."""
    if not options.model_dump(include=_FILTERS, exclude_defaults=True):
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
        kept &= _is_drawn(options, np.repeat(ids, plies), ply)
    return kept


def kept_rows(options: PositionChoice, positions: pa.Table) -> Array:
    """Flag the rows of a table of positions that `kept_positions` would keep of their games."""

    def column(name: str) -> pa.Array:
        return positions[name].combine_chunks()

    ply = numbers_of(column("ply"))
    kept: Array = ply >= options.skip_plies
    if options.max_ply is not None:
        kept &= ply <= options.max_ply
    if options.min_clock_s is not None:
        clocks = column("clock_ms")
        kept &= is_present(clocks) & (numbers_of(clocks) >= round(1000 * options.min_clock_s))
    if options.with_eval:
        kept &= is_present(column("eval_cp")) | is_present(column("eval_mate"))
    if options.sample < 1:
        kept &= _is_drawn(options, seeded_hashes(numbers_of(column("game_id")), options.seed), ply)
    return kept


def _is_drawn(options: PositionChoice, game_hashes: Array, ply: Array) -> Array:
    return scrambled(game_hashes + ply.astype(np.uint64)) < np.uint64(options.sample * 2.0**64)


def _noted_earlier(lists: pa.Array, flags: Array, plies: Array, ply: Array, distance: int) -> Array:
    """Give each position the flag of the list entry that lies `distance` plies before it."""
    by_ply = np.zeros(len(ply), np.bool_)
    by_ply[np.repeat(is_present(lists), plies)] = flags
    return np.roll(by_ply, distance) & (ply >= distance)
