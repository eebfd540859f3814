"""Declare the `puzzles` kind of source: the CSV file of the Lichess puzzle database."""

import re

import numpy as np
import pyarrow as pa

from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.positions_table import COLUMNS, row_bytes
from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.spec.batches import Derived
from corpus_assets.spec.columns import Column, list_of, required
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import Dependency, FromFiles, FromTable
from corpus_assets.spec.replay import Replay
from corpus_assets.spec.tables import Boundaries, Table, Unique
from corpus_assets.util.arrays import Array, numbers_of
from corpus_assets.util.imports import deferred

_read = deferred("chess.puzzles.reader:read_puzzles")
_positions = deferred("chess.puzzles.as_games:solver_positions")

_NEXT_CELL = rb'[" ]*[,;\t|][" ]*'
_HEADER = b"".join(  # these cells in any order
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
# Either may follow a few lines of title.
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


_POSITIONS = Table(
    name="positions",
    display=display.POSITIONS,
    description="One row per move of the solver: the moment before it, from the solver's side.",
    version=1,
    method=FromTable(
        (Dependency("puzzles"),),
        reads=_READS,
        transform=lambda rows, _: Derived(pa.table(_positions(rows, [c.name for c in COLUMNS]))),
        count_records=lambda puzzles: int(_solver_moves(puzzles).sum()),
        upstream_rows_per_group=16_384,
    ),
    replay=Replay(
        _positions,
        reads=lambda names: _READS,
        lengths=_solver_moves,
        choosing_reads=("solution",),
        row_bytes=row_bytes(COLUMNS),
    ),
    columns=COLUMNS,
)


def _tables(options: DelimitedOptions) -> tuple[Table, ...]:
    splitting = options.model_dump(include={"delimiter", "quoted"}, exclude_defaults=True)
    puzzles = Table(
        name="puzzles",
        display=display.PUZZLES,
        size_ratio=1.3,
        description="One row per puzzle, with every move checked to be legal.",
        version=1,
        settings=splitting | options.decoding_settings,
        method=FromFiles(
            lambda stream, _: _read(options, stream),
            id_column="game_id",
            rows_per_part=131_072,
            bytes_per_part=64 << 20,
        ),
        boundaries=Boundaries(
            re.compile(b""), obstacle=lambda head: "its header says how all rows are read"
        ),
        unique=Unique("puzzles", "game_id", "puzzle_id"),
        columns=_COLUMNS,
    )
    return puzzles, _POSITIONS


PUZZLES = Kind(
    "puzzles",
    (".csv", ".tsv"),
    recognises=lambda head: bool(_START.match(head)),
    tables=_tables,
    options=DelimitedOptions,
    has_header=True,
)
