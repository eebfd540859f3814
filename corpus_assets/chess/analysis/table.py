"""Declare `analysis`: what a chess engine makes of chosen positions."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from corpus_assets.chess.options import AnalysisOptions
from corpus_assets.chess.positions.columns import BOARD_NAMES, COUNTERS, LONE_COLUMNS
from corpus_assets.chess.tables.display import LABELLED
from corpus_assets.chess.tables.position_filters import filter_columns
from corpus_assets.spec.columns import Column, list_of, required
from corpus_assets.spec.display import Display, Histogram
from corpus_assets.spec.methods import Dependency, FromJob, Program
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.util.imports import deferred

_engine_version = deferred("chess.analysis.uci:engine_version")
_GAME_COLUMNS = ("game_id", "start_fen", "chess960", "moves")
_SCORES = Histogram("scores", "Scores, in centipawns", ("cp",), range(-1000, 1100, 100))
_PLACE = (
    required("game_id", pa.int64(), "The game, as in `games`."),
    required("ply", pa.int32(), "How many plies had been played, as in `positions`."),
)
LABEL_COLUMNS = (
    required("best_move", pa.string(), "The engine's move, in UCI.", "DICTIONARY"),
    Column("cp", pa.int32(), "Its score in centipawns for the mover; null if it sees a mate."),
    Column("mate", pa.int16(), "Moves to mate, positive if the mover mates; null if it sees none."),
    Column("best_is_capture", pa.bool_(), "Whether its move takes a piece; null in an old table."),
    Column(
        "wdl",
        list_of(pa.int16()),
        "The mover's wins, draws and losses in a thousand games; null if the engine does not say.",
        "DICTIONARY",
    ),
)
_CARRIED = tuple(
    replace(column, description="As in `positions`, if the table is made from that.")
    for column in LONE_COLUMNS
    if column.name in (*BOARD_NAMES, *COUNTERS, "result")
)


def analysis_table(given: AnalysisOptions | None) -> Table:
    """Declare `analysis` from `games`. Giving options switches it on."""
    reads = [*_GAME_COLUMNS, *filter_columns(given or AnalysisOptions())]
    return _table(given, "games", reads, _PLACE)


def positions_analysis_table(given: AnalysisOptions | None) -> Table:
    """Declare `analysis` from `positions`, with each board and its result beside the labels."""
    columns = (*_PLACE, *_CARRIED)
    reads = [*(column.name for column in columns), "clock_ms", "eval_cp", "eval_mate"]
    table = _table(given, "positions", reads, columns)
    return replace(table, display=replace(LABELLED, charts=table.display.charts))


def _table(
    given: AnalysisOptions | None, upstream: str, reads: list[str], columns: tuple[Column, ...]
) -> Table:
    options = given or AnalysisOptions()
    return Table(
        name="analysis",
        display=Display((_SCORES,)),
        storage=Storage(size_ratio=2 * options.sample),
        description="One row per chosen position: an engine's best move and score.",
        version=3,
        settings=options.model_dump(exclude_defaults=True)
        | options.model_dump(include={"engine", "nodes"}),
        built="always" if given else "on request",
        method=FromJob(
            (Dependency(upstream),),
            partial(deferred("chess.analysis.searches:build_analysis"), options),
            reads=tuple(dict.fromkeys(reads)),
            where=options.where,
            program=Program("engine", "engine_version", partial(_engine_version, options)),
        ),
        columns=(*columns, *LABEL_COLUMNS),
    )
