"""Declare the `puzzles` kind of source: the CSV file of the Lichess puzzle database."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from corpus_assets.chess.analysis.table import positions_analysis_table
from corpus_assets.chess.options import AnyPositionsOptions, PositionTablesOptions
from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.positions_table import (
    BOARD_EXTRAS,
    COLUMNS,
    OWN,
    derived,
    optional_columns,
    row_bytes,
    with_leak_tables,
)
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.spec.checks import Checks, Unique
from corpus_assets.spec.columns import Column, list_of, required
from corpus_assets.spec.kinds import Kind, suggest_encoding
from corpus_assets.spec.methods import Dependency, FromFiles, FromTable
from corpus_assets.spec.replay import Replay
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.util.arrays import Array, numbers_of
from corpus_assets.util.imports import deferred

_read = deferred("chess.puzzles.reader:read_puzzles")
_positions = deferred("chess.puzzles.as_games:solver_positions")

_NEXT_CELL = rb'[" ]*[,;\t|][" ]*'
_HEADER = b"".join(  # A header has these three cells, in any order.
    rb'(?=(?:[^\r\n]*[,;\t|])?[" ]*%b[" ]*(?:[,;\t|\r\n]|$))' % name
    for name in (rb"puzzle[ _]?id", b"fen", b"moves")
)
_PUZZLE = _NEXT_CELL.join(
    [
        rb"\w+",
        rb"(?:[1-8pnbrqk]+/){7}[-\w ]+?",
        rb"(?:[a-h][1-8][a-h][1-8][nbrq]? ?){2,}",
        *[rb"-?[\d.]+"] * 4,
    ]
)
# A header or a puzzle may follow a few lines of title.
_START = re.compile(
    rb"(?:[^\r\n]*[\r\n]++){0,5}?\W{0,8}(?:%b|%b)" % (_HEADER, _PUZZLE), re.IGNORECASE
)
_WORDS = list_of(pa.string())
_COLUMNS = (
    required("game_id", pa.int64(), "A hash of `puzzle_id`, to join `positions` on."),
    required("puzzle_id", pa.string(), "Lichess's id, as in lichess.org/training/ID."),
    required("fen", pa.string(), "The position that the solver sees, with the solver to move."),
    required(
        "solution",
        _WORDS,
        "The solver's moves and the replies between them, in UCI.",
        "DICTIONARY",
    ),
    Column("rating", pa.int16(), "The puzzle's rating.", indexed=True),
    Column("rating_deviation", pa.int16(), "How uncertain that rating is."),
    Column("popularity", pa.int16(), "From -100 to 100, by the players' votes."),
    Column("plays", pa.int32(), "How often the puzzle was played."),
    required("themes", _WORDS, "Such as `fork` and `mateIn2`.", "DICTIONARY"),
    Column("game_url", pa.string(), "The game that the puzzle was taken from."),
    required("previous_fen", pa.string(), "The file's FEN: the position before `previous_move`."),
    required(
        "previous_move", pa.string(), "The opponent's move that led to `fen`, in UCI.", "DICTIONARY"
    ),
)


_READS = ("game_id", "fen", "solution")


def _solver_moves(puzzles: pa.RecordBatch) -> Array:
    moves: Array = (np.diff(numbers_of(puzzles["solution"].offsets)) + 1) // 2
    return moves


def _reads(names: Sequence[str]) -> tuple[str, ...]:
    return *_READS, *(name for name in names if name not in OWN)


class PuzzlesOptions(DelimitedOptions, PositionTablesOptions):
    """Hold the keys of a `puzzles` source."""


def _positions_table(options: AnyPositionsOptions, puzzles: Table) -> Table:
    columns = (*COLUMNS, *optional_columns(options, BOARD_EXTRAS, puzzles))
    names = [column.name for column in columns]
    replay = Replay(
        _positions,
        _reads,
        _solver_moves,
        choosing_reads=("solution",),
        row_bytes=row_bytes(columns),
    )
    return Table(
        name="positions",
        display=display.POSITIONS,
        description="One row per move of the solver: the moment before it, from the solver's side.",
        version=1,
        settings=options.model_dump(exclude={"against"}, exclude_defaults=True),
        method=FromTable(
            (Dependency(puzzles.name),),
            reads=_reads(names),
            transform=partial(derived, replay, names),
            count_records=lambda rows: int(_solver_moves(rows).sum()),
            upstream_rows_per_group=16_384,
        ),
        storage=Storage(replay=replay),
        columns=columns,
    )


def _tables(options: PuzzlesOptions) -> tuple[Table, ...]:
    splitting = options.model_dump(include={"delimiter", "quoted", "escape"}, exclude_defaults=True)
    puzzles = Table(
        name="puzzles",
        display=display.PUZZLES,
        storage=Storage(size_ratio=1.3),
        description="One row per puzzle, with every move checked to be legal.",
        version=1,
        settings=splitting | options.decoding_settings,
        method=FromFiles(
            lambda stream, _: _read(options, stream),
            id_column="game_id",
            rows_per_part=131_072,
            bytes_per_part=64 << 20,
            boundaries=Boundaries(
                re.compile(b""), obstacle=lambda head: "its header says how all rows are read"
            ),
        ),
        checks=Checks(Unique("puzzles", "game_id", "puzzle_id")),
        columns=_COLUMNS,
    )
    positions = _positions_table(options.positions, puzzles)
    labels = positions_analysis_table(options.analysis)
    return puzzles, *with_leak_tables(options.positions, positions, puzzles), labels


PUZZLES = Kind(
    "puzzles",
    (".csv", ".tsv"),
    recognises=lambda head: bool(_START.match(head)),
    tables=_tables,
    options=PuzzlesOptions,
    has_header=True,
    suggest=suggest_encoding,
)
