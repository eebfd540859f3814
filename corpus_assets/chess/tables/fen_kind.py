"""Declare the `fen` kind of source: games with a position and an engine's score after each move."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.tables import display
from corpus_assets.spec.batches import Derived, Parsed
from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.spec.columns import Column, list_of, required
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import Dependency, FromFiles, FromTable
from corpus_assets.spec.options import ReadingOptions
from corpus_assets.spec.tables import Built, Storage, Table
from corpus_assets.util.decoding import decoded
from corpus_assets.util.imports import deferred
from corpus_assets.util.streams import Stream

_evaluations = deferred("chess.tables.evaluations:evaluations_of")

_RATINGS_THEN_FEN = re.compile(rb"(?:^|[\r\n])\W*\d+\s+\d+\s+(?:[1-8pnbrqkPNBRQK]+/){7}")
_PUBLISHED_FILE = re.compile(r"2023/\d\d/\d_fen\.zst")
_BEFORE_RATINGS = Boundaries(re.compile(rb"\n(?=\d{1,4} \d{1,4}\r?\n)"))


def _read(options: ReadingOptions, stream: Stream, _: None) -> Iterator[Callable[[], Parsed]]:
    from corpus_assets.chess.tables.fen_reader import find_games, parse_evaluated_games
    from corpus_assets.kernels.records import cut_records

    text = decoded(stream, options.encoding, options.encoding_errors, by_record=True)
    blocks = cut_records(text, find_games, options.max_record_bytes)
    return (partial(parse_evaluated_games, block) for block in blocks)


def _games_from(options: ReadingOptions) -> FromFiles:
    read = partial(_read, options)
    return FromFiles(
        read,
        id_column="game_id",
        rows_per_part=8192,
        bytes_per_part=64 << 20,
        boundaries=_BEFORE_RATINGS.in_encoding(options.encoding),
    )


def _version_of(built: Built) -> int:
    """Count the files of mauricett/lichess_sf as current, since they have no rating of 0."""
    if built.version == 1 and (names := built.input_names()):
        return 2 if all(map(_PUBLISHED_FILE.search, names)) else 1
    return built.version


_RATINGS = (
    Column("white_elo", pa.int16(), "White's rating."),
    Column("black_elo", pa.int16(), "Black's rating."),
)
_STRINGS = list_of(pa.string())

EVALUATED_GAMES = Table(
    name="evaluated_games",
    display=display.EVALUATED_GAMES,
    storage=Storage(size_ratio=1.3),
    description="One row per game, with the position and its score after every move.",
    version=2,
    version_of=_version_of,
    method=_games_from(ReadingOptions()),
    columns=(
        required("game_id", pa.int64(), "A hash of the ratings, the first position and the moves."),
        *_RATINGS,
        required("fens", _STRINGS, "The position after each move, without the move counters."),
        required("moves", _STRINGS, "The moves, in UCI.", "DICTIONARY"),
        required(
            "scores",
            _STRINGS,
            "Centipawns for the side to move in each of `fens`. The last may be C, S or I.",
            "DICTIONARY",
        ),
    ),
)

EVALUATIONS = Table(
    name="evaluations",
    display=display.EVALUATIONS,
    storage=Storage(size_ratio=1.2),
    description="One row per evaluated position.",
    version=1,
    built="on request",
    method=FromTable(
        (Dependency(EVALUATED_GAMES.name),),
        reads=tuple(column.name for column in EVALUATED_GAMES.columns),
        transform=lambda games, _: Derived(_evaluations(games)),
        count_records=lambda games: pc.sum(pc.list_value_length(games["scores"])).as_py(),
        upstream_rows_per_group=2048,
    ),
    columns=(
        required("game_id", pa.int64(), "The game, as in `evaluated_games`."),
        required("ply", pa.int32(), "The place of `move` in the game, from 0."),
        required("fen", pa.string(), "The position, without the move counters."),
        required("move", pa.string(), "The move that led to `fen`, in UCI.", "DICTIONARY"),
        Column(
            "next_move",
            pa.string(),
            "The move played from `fen`; null on a game's last position.",
            "DICTIONARY",
        ),
        Column(
            "score", pa.int32(), "Centipawns for the side to move; null where `terminal` is set."
        ),
        Column(
            "terminal",
            pa.string(),
            "C for checkmate, S for stalemate, I for insufficient material; else null.",
            "DICTIONARY",
        ),
        *_RATINGS,
    ),
)


def _tables(options: ReadingOptions) -> tuple[Table, ...]:
    games = replace(
        EVALUATED_GAMES, method=_games_from(options), settings=options.decoding_settings
    )
    return games, EVALUATIONS


FEN = Kind(
    "fen",
    ("_fen", ".fen"),
    recognises=lambda head: bool(_RATINGS_THEN_FEN.search(head)),
    tables=_tables,
)
