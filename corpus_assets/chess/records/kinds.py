"""Declare the kinds `games` and `positions`. Kernels load only when a build needs them."""

import re
from dataclasses import replace
from functools import partial
from operator import itemgetter

import pyarrow as pa

from corpus_assets.chess.positions.tables import first_positions, tables_from_positions
from corpus_assets.chess.presets import lichess_parquet_files
from corpus_assets.chess.records import recognition
from corpus_assets.chess.records.layouts import (
    STARTS_FENS,
    STARTS_GAMES_LIST,
    STARTS_JSON,
)
from corpus_assets.chess.records.options import (
    GameFields,
    GameRecordsOptions,
    PositionFields,
    PositionRecordsOptions,
    RecordsOptions,
)
from corpus_assets.chess.tables.pgn_kind import PGN, game_tables, games_from
from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.spec.columns import Column, required
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import FromFiles, SideFile
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.text.kinds import CSV, JSONL, PARQUET
from corpus_assets.text.options import JsonlOptions
from corpus_assets.text.readers.boundaries import between_objects, is_parquet
from corpus_assets.util.imports import deferred

_read_games = deferred("chess.records.games:read_games")
_read_positions = deferred("chess.records.positions:read_positions")
_SUFFIXES = (*JSONL.suffixes, *PARQUET.suffixes, *CSV.suffixes)
_BEFORE_A_RECORD = re.compile(rb"\n(?=\{[^\0]|[1-8pnbrqkPNBRQK]{1,8}/)")
_OF_A_RECORD = (
    Column("depth", pa.int16(), "In a `positions` source: the depth of the search, in plies."),
    required(
        "tags",
        pa.string(),
        "In a `positions` source: an EPD's operations, or the record's other fields, as JSON.",
        "DICTIONARY",
    ),
)


def _reading(options: RecordsOptions, method: FromFiles) -> FromFiles:
    """Give a method what it needs to read any layout of records."""
    of_json = between_objects(JsonlOptions(field=options.field)).obstacle

    def obstacle(head: bytes) -> str | None:
        if options.reader or STARTS_GAMES_LIST.match(head):
            return "its reader needs the whole file"
        if STARTS_JSON.match(head):
            return of_json(head)
        return None if STARTS_FENS.match(head) else "it is a table, and not a record on each line"

    def seeks(head: bytes) -> bool:
        return is_parquet(head) and not options.reader

    boundaries = Boundaries(_BEFORE_A_RECORD, obstacle=obstacle, by_reader=seeks)
    return replace(
        method,
        seeks=seeks,
        boundaries=boundaries.in_encoding(options.encoding),
        prepare=itemgetter(options.reader) if options.reader else None,
    )


def _side_files(options: RecordsOptions) -> tuple[SideFile, ...]:
    return (SideFile(options.reader, "function"),) if options.reader else ()


def _game_tables(options: GameRecordsOptions) -> tuple[Table, ...]:
    method = _reading(options, replace(games_from(options), read=partial(_read_games, options)))
    first, *later = game_tables(options, method, **options.shaping(GameFields))
    return replace(first, side_files=_side_files(options)), *later


def _position_tables(options: PositionRecordsOptions) -> tuple[Table, ...]:
    first, extra = first_positions(options.positions)
    read = partial(_read_positions, options, extra)
    method = FromFiles(read, "game_id", rows_per_part=1 << 19, bytes_per_part=64 << 20)
    settings = options.shaping(PositionFields) | options.decoding_settings
    first = replace(
        first,
        method=_reading(options, method),
        settings={**first.settings, **settings},
        side_files=_side_files(options),
        storage=Storage(size_ratio=0.5),
        columns=(*first.columns, *_OF_A_RECORD),
    )
    return first, *tables_from_positions(options, first, lambda table: table)


def _is_records(head: bytes) -> bool:
    return JSONL.recognises(head) or PARQUET.recognises(head)


GAME_RECORDS = Kind(
    "games",
    _SUFFIXES,
    recognises=_is_records,
    claims=recognition.holds_games,
    tables=_game_tables,
    options=GameRecordsOptions,
    has_header=True,
    warm_up=PGN.warm_up,
    suggest=recognition.suggest_for_games,
    known_paths=lichess_parquet_files,
    unstored_if_large=("positions",),
)
POSITION_RECORDS = Kind(
    "positions",
    (".epd", ".fen", ".fens", *_SUFFIXES, ".txt"),
    recognises=lambda head: bool(STARTS_FENS.match(head)) or _is_records(head),
    claims=recognition.holds_positions,
    tables=_position_tables,
    options=PositionRecordsOptions,
    has_header=True,
    suggest=recognition.suggest_for_positions,
)
