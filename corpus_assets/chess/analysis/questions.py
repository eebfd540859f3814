"""Choose the positions that an engine is asked about, among games or among rows of positions."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.chess.analysis.uci import Game
from corpus_assets.chess.leaks.tables import ply_hashes
from corpus_assets.chess.options import AnalysisOptions
from corpus_assets.chess.positions.columns import BOARD_NAMES, COUNTERS
from corpus_assets.chess.tables.position_filters import kept_positions, kept_rows
from corpus_assets.util.arrays import Array, as_arrow, booleans, numbers_of, offsets_of
from corpus_assets.util.hashing import scrambled

_OF_A_GAME = ("game_id", "start_fen", "chess960", "moves")


class Questions(NamedTuple):
    """Hold the chosen positions of one batch."""

    rows: pa.Table  # with all columns of `analysis` but the labels
    offered: int  # how many positions there were to choose from
    ask: Callable[[Array], Iterator[tuple[Game, int]]]  # gives the games and plies of some rows


def key_columns(names: list[str]) -> list[str]:
    """Choose those columns of `analysis` that decide what the engine is sent."""
    return [*BOARD_NAMES, *COUNTERS] if "state" in names else ["game_id", "ply"]


def question_keys(rows: pa.Table) -> Array:
    """Hash what the engine is sent for each row: a game up to a ply, or else a whole FEN."""
    if "state" not in rows.column_names:
        return ply_hashes(rows)
    from corpus_assets.chess.positions.keys import board_keys

    columns = {name: rows[name].combine_chunks() for name in (*BOARD_NAMES, *COUNTERS)}
    keys = board_keys(columns)
    for name in (*COUNTERS, "castling", "chess960"):
        keys = scrambled(keys + numbers_of(columns[name]).astype(np.uint64))
    return keys


def of_games(options: AnalysisOptions, games: pa.RecordBatch, is_wanted: Array) -> Questions:
    """Choose among the plies of the flagged games."""
    plies, kept = numbers_of(games["plies"]), kept_positions(options, games)
    chosen = np.flatnonzero(np.repeat(is_wanted, plies) & (True if kept is None else kept))
    starts = offsets_of(plies)
    owners = np.searchsorted(starts, chosen, side="right") - 1
    ply = (chosen - starts[owners]).astype(np.int32)

    def ask(places: Array) -> Iterator[tuple[Game, int]]:
        last = None
        for row, own in zip(owners[places].tolist(), ply[places].tolist(), strict=True):
            if row != last:
                game, last = Game(*(games[name][row].as_py() for name in _OF_A_GAME)), row
            yield game, own

    rows = pa.table({"game_id": games["game_id"].take(as_arrow(owners)), "ply": as_arrow(ply)})
    return Questions(rows, int(starts[-1]), ask)


def of_positions(options: AnalysisOptions, given: pa.RecordBatch, is_wanted: Array) -> Questions:
    """Choose among the flagged positions. One without a legal move has no best move."""
    from corpus_assets.chess.encodings.positions import Positions, legal_masks
    from corpus_assets.chess.positions.rows import checked, fens_of

    def boards(rows: pa.RecordBatch) -> dict[str, pa.Array]:
        return {name: rows[name] for name in (*BOARD_NAMES, *COUNTERS)}

    rows = given.filter(booleans(is_wanted & kept_rows(options, pa.table(given))))
    checked(boards(rows))  # An impossible position could crash the engine.
    can_move = np.asarray(legal_masks(Positions.of(boards(rows)), "searchless").any(axis=1))
    rows = rows.filter(booleans(can_move))

    def ask(places: Array) -> Iterator[tuple[Game, int]]:
        own = rows.take(as_arrow(places))
        fields = own["game_id"], fens_of(boards(own)), own["chess960"], own["ply"]
        for game_id, fen, chess960, ply in zip(*(f.to_pylist() for f in fields), strict=True):
            yield Game(game_id, fen, chess960, (), ply), 0

    return Questions(pa.table(rows), len(given), ask)
