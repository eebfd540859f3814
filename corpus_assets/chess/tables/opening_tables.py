"""Declare `opening_counts` and `openings`."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from corpus_assets.chess.options import OpeningsOptions
from corpus_assets.chess.tables import display
from corpus_assets.spec.batches import Combined, Database
from corpus_assets.spec.columns import partition_columns, required, schema_of
from corpus_assets.spec.methods import Dependency, FromAll, FromTable
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.util.arrays import numbers_of
from corpus_assets.util.imports import deferred

_count = deferred("chess.tables.openings:opening_counts")

_COLUMNS = (
    required("fen", pa.string(), "The position, without the move counters."),
    required("move", pa.string(), "A move played from it, in UCI.", "DICTIONARY"),
    required("games", pa.int64(), "How often, unfinished games included."),
    required("white_wins", pa.int64(), "How often White went on to win."),
    required("draws", pa.int64(), "How often the game was drawn."),
    required("black_wins", pa.int64(), "How often Black went on to win."),
)
_SUMMARY = schema_of((*_COLUMNS, *partition_columns(())))


def _early_plies(most_plies: int, games: pa.RecordBatch) -> int:
    return int(np.minimum(numbers_of(games["plies"]), most_plies).sum())


def _add_up(min_games: int, database: Database, files: Mapping[str, bytes]) -> Combined:
    """Add up the counts of all partitions. A record is a distinct split, position and move."""
    database.add_up("split", "fen", "move")
    sizes = f"SELECT count(*), count(*) FILTER (games < {min_games}) FROM totals"
    records, filtered = (column[0].as_py() for column in database.query(sizes).columns)
    rows = database.stream(
        f"FROM totals WHERE games >= {min_games} ORDER BY split, games DESC, fen, move"
    )
    return Combined(records, rows, filtered, [])


def opening_tables(given: OpeningsOptions | None) -> tuple[Table, Table]:
    """Declare `opening_counts` and `openings`. Giving options switches them on."""
    options = given or OpeningsOptions()
    counts = Table(
        name="opening_counts",
        display=display.OPENINGS,
        storage=Storage(size_ratio=0.1),
        description="As `openings`, for one part of `games`. It saves replaying old partitions.",
        version=1,
        settings={"plies": options.plies},
        built="on request",
        method=FromTable(
            (Dependency("games"),),
            reads=("start_fen", "chess960", "moves", "plies", "result"),
            transform=lambda games, _: _count(games, options.plies),
            count_records=partial(_early_plies, options.plies),
            upstream_rows_per_group=(1 << 20) // options.plies,
            spans_row_groups=True,
        ),
        columns=_COLUMNS,
    )
    openings = Table(
        name="openings",
        display=display.OPENINGS,
        storage=Storage(size_ratio=0.5),
        description="One row per split, early position and move; commonest first.",
        version=3,
        settings={"min_games": options.min_games},
        built="always" if given else "on request",
        method=FromAll(
            (Dependency(counts.name, partitions="all", ignores_order=True),),
            reads=tuple(_SUMMARY.names),
            summarise=lambda batch: pa.table(batch).cast(_SUMMARY),
            summary_schema=_SUMMARY,
            keeps_splits=True,
            combine=partial(_add_up, options.min_games),
        ),
        columns=_COLUMNS,
    )
    return counts, openings
