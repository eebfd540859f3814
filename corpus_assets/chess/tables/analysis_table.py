"""Declare `analysis`: what a chess engine makes of chosen positions."""

from functools import partial

import pyarrow as pa

from corpus_assets.chess.options import AnalysisOptions
from corpus_assets.chess.tables.position_filters import filter_columns, kept_positions
from corpus_assets.spec.columns import Column, required
from corpus_assets.spec.display import Display, Histogram
from corpus_assets.spec.methods import Dependency, Program, Searched
from corpus_assets.spec.tables import Table

_START_SECONDS, _SEARCH_SECONDS = 20, 60
_SLOWEST_NODES_PER_SECOND = 10_000  # Stockfish does hundreds of thousands on one core
_GAME_COLUMNS = ("game_id", "start_fen", "chess960", "moves")
_SCORES = Histogram("scores", "Scores, in centipawns", ("cp",), range(-1000, 1100, 100))
_COLUMNS = (
    required("game_id", pa.int64(), "The game, as in `games`."),
    required("ply", pa.int32(), "How many plies had been played, as in `positions`."),
    required("best_move", pa.string(), "The engine's move, in UCI.", "DICTIONARY"),
    Column("cp", pa.int32(), "Its score in centipawns for the mover; null if it sees a mate."),
    Column("mate", pa.int16(), "Moves to mate, positive if the mover mates; null if it sees none."),
)


def analysis_table(given: AnalysisOptions | None) -> Table:
    """Declare `analysis`. Giving options switches it on."""
    options = given or AnalysisOptions()
    usual_timeout_s = _SEARCH_SECONDS + options.nodes // _SLOWEST_NODES_PER_SECOND
    return Table(
        name="analysis",
        display=Display((_SCORES,)),
        size_ratio=2 * options.sample,
        description="One row per chosen position: an engine's best move and score.",
        version=1,
        settings=options.model_dump(exclude_defaults=True)
        | options.model_dump(include={"engine", "nodes"}),
        program=Program(options.engine, options.timeout_s or _START_SECONDS),
        is_default=False,
        is_switched_on=given is not None,
        method=Searched(
            (Dependency("games"),),
            reads=tuple(dict.fromkeys([*_GAME_COLUMNS, *filter_columns(options.choice)])),
            kept=partial(kept_positions, options.choice),
            nodes=options.nodes,
            options=options.options,
            timeout_s=options.timeout_s or usual_timeout_s,
        ),
        where=options.where,
        columns=_COLUMNS,
    )
