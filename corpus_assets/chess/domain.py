"""Declare all that chess adds to the core."""

from dataclasses import replace

from corpus_assets.chess.options import GameTablesOptions
from corpus_assets.chess.players import PLAYER
from corpus_assets.chess.positions.columns import BOARD_NAMES, COUNTERS, OF_EVALUATIONS, SCORE_NAMES
from corpus_assets.chess.positions.tables import SHAPE as POSITIONS
from corpus_assets.chess.presets import PRESETS
from corpus_assets.chess.records.kinds import GAME_RECORDS, POSITION_RECORDS
from corpus_assets.chess.tables.board_columns import BOARD
from corpus_assets.chess.tables.fen_kind import EVALUATED_GAMES, FEN
from corpus_assets.chess.tables.macros import FUNCTIONS, MACROS
from corpus_assets.chess.tables.pgn_kind import GAMES, PGN, tables_from_games
from corpus_assets.chess.tables.positions_table import EXTRA_COLUMNS, KEY
from corpus_assets.chess.tables.puzzles_kind import PUZZLES
from corpus_assets.spec.domain import Domain, Format, Grid, Shape
from corpus_assets.util.imports import deferred

_GAME_COLUMNS = tuple(column.name for column in GAMES.columns)
_GAMES = Shape(
    first=GAMES,
    needs=_GAME_COLUMNS,
    needs_in_words="all columns of `games`",
    options=GameTablesOptions,
    later=lambda options, games, completed: tables_from_games(options, completed(games)),
    rows_per_group=2048,  # as in a `pgn` source
    converts=lambda given: given.name in _GAME_COLUMNS,
)
_ENCODING = deferred("chess.encodings.batches:chess_encoding")
DOMAIN = Domain(
    kinds={kind.name: kind for kind in (FEN, PGN, PUZZLES, GAME_RECORDS, POSITION_RECORDS)},
    shapes={GAMES.name: _GAMES, POSITIONS.first.name: POSITIONS},
    ids={"game_id": ("ply",)},
    matchers={"player": PLAYER},
    macros=MACROS,
    functions=FUNCTIONS,
    grids={"state": Grid(BOARD, (8, 8), "8 x 8 int8, as [rank][file]")},
    encodings=dict.fromkeys(["board", "move", "legal_mask", "history", "pad_to"], _ENCODING),
    column_hints={
        KEY.name: "`positions` has it with key = true.",
        **{c.name: f'`positions` has it with extra = ["{c.name}"].' for c in EXTRA_COLUMNS},
    },
    formats={
        "pgn": Format(deferred("chess.exports.pgn:write_pgn"), GAMES.name, GAMES),
        "fen": Format(
            deferred("chess.exports.fen:write_fen"),
            EVALUATED_GAMES.name,
            EVALUATED_GAMES,
            reads=("white_elo", "black_elo", "fens", "moves", "scores"),
        ),
        "bullet": Format(
            deferred("chess.exports.bullet:write_bullet"),
            POSITIONS.first.name,
            replace(POSITIONS.first, columns=()),  # The writer says which columns are lacking.
            may_read=(*BOARD_NAMES, *COUNTERS, "fen", "result", *SCORE_NAMES, *OF_EVALUATIONS),
        ),
        "viriformat": Format(
            deferred("chess.exports.viriformat:write_viriformat"),
            GAMES.name,
            GAMES,
            reads=("start_fen", "chess960", "moves", "result", "evals_cp", "evals_mate"),
        ),
    },
    presets=PRESETS,
)
