"""Declare the `pgn` kind of source and its tables. Kernels load only when a build needs them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import pyarrow as pa
import tomlkit

from corpus_assets.chess.analysis.table import analysis_table
from corpus_assets.chess.leaks.tables import unique_games
from corpus_assets.chess.options import GameTablesOptions, PgnOptions
from corpus_assets.chess.pgn.boundaries import BETWEEN_GAMES
from corpus_assets.chess.presets import lichess_dumps
from corpus_assets.chess.tables import display
from corpus_assets.chess.tables.fen_kind import EVALUATED_GAMES, EVALUATIONS
from corpus_assets.chess.tables.inheritance import inherited
from corpus_assets.chess.tables.opening_tables import opening_tables
from corpus_assets.chess.tables.positions_table import CHESS960, positions_table, with_leak_tables
from corpus_assets.chess.tokens.table import tokens_table
from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.checks import Checks, Unique
from corpus_assets.spec.columns import PROVENANCE, Column, list_of, required
from corpus_assets.spec.kinds import Kind, Suggestion, WarmUp
from corpus_assets.spec.methods import Branched, Dependency, FromFiles, FromTable
from corpus_assets.spec.tables import Built, Storage, Table
from corpus_assets.util.decoding import decoded
from corpus_assets.util.imports import deferred
from corpus_assets.util.streams import Stream

_score = deferred("chess.tables.scored_games:scored_games")

_LICHESS_DUMP = re.compile(r"lichess_db_\w+_rated_\d{4}-\d\d\.pgn")
_TAG_OR_FIRST_MOVE = re.compile(
    rb'(?:^|[\r\n])\W{0,4}\[\w+ "(?!"[^]])[^\r\n]*"\]'  # A CSV of games doubles the quotes.
    rb"|^\W{0,4}0?1[.)]\W{0,4}N?[a-h][34]\s"
    rb"|^\W{0,4}(?:N|[a-h][12]-?)?[a-h][34] +(?:N|[a-h][78]-?)?[a-h][56]\s"
)


def _read(options: PgnOptions, stream: Stream, _: None) -> Iterator[Callable[[], Parsed]]:
    from corpus_assets.chess.pgn.blocks import cut_blocks
    from corpus_assets.chess.pgn.games import parse_games

    text = decoded(stream, options.encoding, options.encoding_errors, by_record=True)
    blocks = cut_blocks(text, options.max_record_bytes)
    return (partial(parse_games, block, options) for block in blocks)


def _recognises(head: bytes) -> bool:
    return bool(_TAG_OR_FIRST_MOVE.search(head))


def _tag(name: str, tag: str, repeats: bool = True) -> Column:
    return Column(name, pa.string(), f"The {tag} tag.", "DICTIONARY" if repeats else "PLAIN")


def _per_ply(name: str, entry: pa.DataType, description: str) -> Column:
    return Column(name, list_of(entry, nullable=True), description, "DICTIONARY")


def games_from(options: PgnOptions) -> FromFiles:
    """Return the method that reads `games` from PGN."""
    return FromFiles(
        partial(_read, options),
        id_column="game_id",
        rows_per_part=65_536,
        bytes_per_part=256 << 20,
        groups_per_part=32,  # A loader then shuffles a dozen row groups of positions at once.
        boundaries=BETWEEN_GAMES.in_encoding(options.encoding),
        harmless_rejects=frozenset({"unsupported_variant"}),
        where=options.games.where,
    )


def _version_of(built: Built) -> int:
    """Count Lichess's dumps as current: they are in UTF-8 and UTC, and have no rating of 0."""
    if built.version == 3 and (names := built.input_names()):
        return 4 if all(map(_LICHESS_DUMP.search, names)) else 3
    return built.version


GAMES = Table(
    name="games",
    display=display.GAMES,
    storage=Storage(size_ratio=0.8),
    description="One row per game, with every move checked to be legal.",
    version=4,
    version_of=_version_of,
    method=games_from(PgnOptions()),
    checks=Checks(Unique("games", "game_id", "played_at")),
    columns=(
        required("game_id", pa.int64(), "A hash of the site, players, time, start and moves."),
        _tag("event", "Event"),
        _tag("site", "Site", repeats=False),
        _tag("white", "White", repeats=False),
        _tag("black", "Black", repeats=False),
        Column("white_elo", pa.int16(), "White's rating.", indexed=True),
        Column("black_elo", pa.int16(), "Black's rating.", indexed=True),
        Column(
            "result",
            pa.int8(),
            "1 if White won, 0 for a draw, -1 if Black won; null if unknown.",
            "DICTIONARY",
        ),
        Column(
            "played_at",
            pa.timestamp("us"),
            "UTCDate and UTCTime, or else Date and Time, in UTC if they name a zone; null without "
            "a whole date.",
            indexed=True,
        ),
        Column(
            "speed",
            pa.string(),
            "ultrabullet, bullet, blitz, rapid, classical or correspondence, by Lichess's rule.",
            "DICTIONARY",
        ),
        Column(
            "rated",
            pa.bool_(),
            "By Event's first word, or true with a WhiteRatingDiff tag; else null.",
        ),
        required("white_is_bot", pa.bool_(), "Whether WhiteTitle is BOT."),
        required("black_is_bot", pa.bool_(), "Whether BlackTitle is BOT."),
        _tag("time_control", "TimeControl"),
        Column("eco", pa.string(), "The opening's code, A00 to E99.", "DICTIONARY"),
        _tag("opening", "Opening"),
        _tag("termination", "Termination"),
        Column("start_fen", pa.string(), "The starting position; null for the standard one."),
        CHESS960,
        required("plies", pa.int32(), "The number of moves, counting both sides'.", indexed=True),
        required(
            "moves",
            list_of(pa.uint16()),
            "Each move as `from + 64*to + 4096*promotion`. The SQL macro `uci(move)` spells one.",
            "DICTIONARY",
        ),
        _per_ply("clocks_ms", pa.int32(), "The mover's clock after each move; null if none."),
        _per_ply("evals_cp", pa.int32(), "Centipawns for White after each move; null if none."),
        _per_ply(
            "evals_mate",
            pa.int16(),
            "Moves to mate after each move, positive if White mates; null if none.",
        ),
        required(
            "tags",
            pa.string(),
            "Every tag that no column holds as text, as a JSON object. An engine game also gets "
            "BookPlies.",
        ),
    ),
)


_FIRST_PLY = required(
    "first_ply",
    pa.int32(),
    "The place in the game of the first of `moves`: 0, or an engine game's number of book moves. "
    "Only in a `pgn` source.",
)


def _evaluated_games(mate_score: int) -> Table:
    """Declare `evaluated_games` from `games`, with `first_ply` beside its usual columns."""
    game_id, *others = EVALUATED_GAMES.columns
    return Table(
        name=EVALUATED_GAMES.name,
        display=EVALUATED_GAMES.display,
        description=EVALUATED_GAMES.description,
        version=2,
        storage=Storage(size_ratio=0.15),
        settings={"mate_score": mate_score},
        built="on request",
        method=FromTable(
            (Dependency(GAMES.name),),
            reads=(
                *("game_id", "white_elo", "black_elo", "file", "record"),
                *("start_fen", "chess960", "moves", "evals_cp", "evals_mate", "tags"),
            ),
            transform=lambda games, _: _score(games, mate_score),
            upstream_rows_per_group=8192,  # Only 6% of Lichess's games have evals.
            spans_row_groups=True,
        ),
        columns=(
            replace(game_id, description="As in `games`, or in a `fen` source a hash of its own."),
            *others,
            _FIRST_PLY,
            *PROVENANCE,
        ),
    )


def _evaluations() -> Table:
    reads = (*(EVALUATIONS.method.reads or ()), _FIRST_PLY.name)
    return replace(EVALUATIONS, method=replace(EVALUATIONS.method, reads=reads))


def tables_from_games(options: GameTablesOptions, games: Table) -> tuple[Table, ...]:
    """Declare all that can be made from `games`, in a `pgn` source or in a branch."""
    lineage = games.method.lineage if isinstance(games.method, Branched) else (("", options),)
    chosen, sources = inherited(lineage), dict(lineage)
    positions = positions_table(chosen, games, [*sources.values()])
    return (
        *with_leak_tables(chosen, positions, games, sources.keys()),
        _evaluated_games(options.mate_score),
        _evaluations(),
        *opening_tables(options.openings),
        analysis_table(options.analysis),
        *([tokens_table(options.tokens)] if options.tokens else []),
    )


def game_tables(options: PgnOptions, method: FromFiles, **more: object) -> tuple[Table, ...]:
    """Declare the tables of a source whose files hold games, with any more settings that it has."""
    settings = options.model_dump(include={"date_order"}, exclude_defaults=True) | more
    settings |= {"games": {"where": options.games.where}} if options.games.where else {}
    games = replace(GAMES, method=method, settings=settings | options.decoding_settings)
    first = unique_games(games) if options.games.unique else (games,)
    return *first, *tables_from_games(options, first[-1])


def suggest_unique(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest keeping one copy of each game, since exports and collections often overlap."""
    section = tomlkit.inline_table()  # A key that a user appends then still is the source's.
    section["unique"] = True
    yield Suggestion("games", section)


# The scanner takes as long to compile as all later passes, and an empty block skips the scanner.
_COMPILE_LATER_PASSES = """
from corpus_assets.chess.pgn.blocks import PgnBlock
from corpus_assets.chess.pgn.games import parse_games
from corpus_assets.kernels.records import padded
parse_games(PgnBlock(padded(b"")))
"""
PGN = Kind(
    "pgn",
    (".pgn",),
    _recognises,
    lambda options: game_tables(options, games_from(options)),
    PgnOptions,
    published_names=r"lichess_db_[^/]+\.pgn\.\w+",
    warm_up=WarmUp(deferred("chess.pgn.scanner:scanner_awaits_compiling"), _COMPILE_LATER_PASSES),
    suggest=suggest_unique,
    known_paths=lichess_dumps,
    unstored_if_large=("positions",),
)
