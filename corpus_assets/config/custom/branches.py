"""Declare a branch: a source whose first table is some rows of another table."""

from dataclasses import replace

import pyarrow as pa

from corpus_assets.chess.options import PgnOptions
from corpus_assets.chess.tables.pgn_kind import GAMES, PGN, tables_from_games
from corpus_assets.config.sources import BranchSettings
from corpus_assets.errors import ConfigError
from corpus_assets.spec.batches import Derived
from corpus_assets.spec.columns import (
    PROVENANCE,
    RESERVED_NAMES,
    Column,
    schema_of,
    without_clashes,
)
from corpus_assets.spec.methods import Branched, BuildMethod, Dependency
from corpus_assets.spec.partitions import ANY_SPLIT, TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.text.documents import ROWS_PER_GROUP, with_text_and_ids
from corpus_assets.text.stages import documents_table, with_stages
from corpus_assets.util.arrow_types import is_text
from corpus_assets.util.messages import listed

_TEXT_KEYS = {"language", "clean", "dedup", "tokens", "words"}
_CHESS_KEYS = {"positions", "openings", "analysis", "mate_score"}
_CHESS_TABLES = {table.name for table in PGN.tables(PgnOptions())}
_GAME_COLUMNS = [column.name for column in GAMES.columns]


def is_of_games(settings: BranchSettings, upstream: Table, comes_from_pgn: bool) -> bool:
    """Decide between `games` and `documents` from corpus.toml alone, so that it never changes."""
    keys, tables = settings.model_fields_set, set(settings.tables or ())
    wants_games = bool(keys & _CHESS_KEYS or tables & _CHESS_TABLES)
    if keys & _TEXT_KEYS or tables - _CHESS_TABLES:
        if wants_games:
            raise ConfigError("it has keys or `tables` both for games and for documents.")
        return False
    if wants_games or not upstream.has_columns:
        return wants_games or comes_from_pgn
    names = {column.name for column in upstream.stored_columns}
    return names >= {*_GAME_COLUMNS} or ("text" not in names and comes_from_pgn)


def first_table(source: str, settings: BranchSettings, upstream: Table, has_games: bool) -> Table:
    """Declare `games` or `documents`, with the upstream's other columns if those are known."""
    dependency = Dependency(upstream.name, upstream.source, alias=upstream.id)
    base = GAMES if has_games else documents_table(BuildMethod(()))
    given = {c.name: c for c in upstream.stored_columns} if upstream.has_columns else {}
    if upstream.has_columns:
        _refuse_lacking(upstream, given, has_games)
    _check_holdout(settings, upstream)
    ours = (*base.columns, *PROVENANCE)
    names = {c.name: c.name for c in ours if c.name in given and _fits(given[c.name], c, has_games)}
    others = [c for c in given.values() if c.name not in (*names, "split", *upstream.dimensions)]
    taken = {*RESERVED_NAMES, *(c.name for c in ours)} - (
        {"month", "shard"} - {*upstream.dimensions}
    )
    renamed = dict(zip(without_clashes((c.name for c in others), taken), others, strict=True))
    held_out = sum(upstream.splits.values())
    method = Branched(
        (dependency,),
        schema_of(given.values()),
        names | {name: column.name for name, column in renamed.items()},
        complete=Derived if has_games else with_text_and_ids,
        id_column=base.columns[0].name,
        has_unique_keys=not upstream.is_custom and upstream.partitioned_by is not None,
        held_out=held_out,
        rows_per_group=2048 if has_games else ROWS_PER_GROUP,  # as in a `pgn` source
    )
    shaping = settings.model_dump(include={"where", "sample", "seed", "holdout_by"})
    shaping["holdout"] = [[name, claim] for name, claim in settings.holdout.items()]
    return Table(
        name=base.name,
        description=f"One row per {'game' if has_games else 'document'} taken from {upstream.id}.",
        version=1,
        columns=(
            *base.columns,
            *(replace(column, name=name, is_label=False) for name, column in renamed.items()),
            *PROVENANCE,
        ),
        method=method,
        settings=shaping | {"held_out": held_out if settings.draws_holdout else None},
        where=settings.where,
        display=base.display,
        size_ratio=settings.sample,
        is_custom=True,
        has_columns=upstream.has_columns,
        source=source,
        partitioned_by=upstream.partitioned_by,
        dimensions=upstream.dimensions,
        splits={**upstream.splits, **settings.holdout_shares},
    )


def with_later_tables(settings: BranchSettings, first: Table) -> list[Table]:
    """Declare all that can follow a branch's first table."""
    if first.name == GAMES.name:
        return [first, *tables_from_games(settings, first)]
    return list(with_stages(settings, first))


def _fits(given: Column, ours: Column, has_games: bool) -> bool:
    """Tell whether an upstream column can fill ours of the same name, or has to stand beside it."""
    if pa.types.is_null(given.type) or (has_games and ours not in PROVENANCE):
        return True
    if ours.type == pa.int64():
        return bool(pa.types.is_signed_integer(given.type))
    return is_text(given.type) or (ours.name == "timestamp" and pa.types.is_temporal(given.type))


def _refuse_lacking(upstream: Table, given: dict[str, Column], has_games: bool) -> None:
    if has_games and (lacking := [name for name in _GAME_COLUMNS if name not in given]):
        cure = ' For a branch of its `text`, set tables = ["documents"].' * ("text" in given)
        raise ConfigError(
            f"a branch needs a `text` column or all columns of `games`, and {upstream.id} lacks "
            f"{listed(lacking)}.{cure}"
        )
    kind = given["text"].type if "text" in given else None
    if not (has_games or (kind and (is_text(kind) or pa.types.is_null(kind)))):
        raise ConfigError(
            f"a branch needs a `text` column of strings or all columns of `games`, and "
            f"{upstream.id} has {listed(given)}."
        )
    if not upstream.has_splits:
        raise ConfigError(
            f"{upstream.id} has no `split` column, so its splits would be mixed. Keep that column."
        )


def _check_holdout(settings: BranchSettings, upstream: Table) -> None:
    for split in set(settings.holdout).intersection(upstream.splits):
        raise ConfigError(f"`holdout` cannot make the split {split!r}: {upstream.id} has it.")
    if settings.holdout and not {TRAIN, ANY_SPLIT}.intersection(upstream.splits):
        raise ConfigError(f"`holdout` takes its rows from `train`, and {upstream.id} has none.")
    shares = [*upstream.splits.values(), *settings.holdout_shares.values()]
    if settings.draws_holdout and sum(shares) >= 1:
        raise ConfigError(f"the fractions in `holdout` and {upstream.id}'s leave no train rows.")
