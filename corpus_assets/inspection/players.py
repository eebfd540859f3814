"""Count the players of each split, and how many of those players are in train too."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb

from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.util.scratch import spilling_database
from corpus_assets.util.sql import identifier, literal, reason_of, select_files
from corpus_assets.util.workers import available_cores


class SplitPlayers(NamedTuple):
    """Hold how many rows and players one split has."""

    split: str
    rows: int
    players: int
    also_in_train: int | None  # None for train itself


def players_by_split(lake: Lake, table: Table, manifests: Sequence[Manifest]) -> list[SplitPlayers]:
    """Describe each split that has rows, train first. A single split gives an empty list."""
    rows, sizes = Counter[str](), dict[str, int]()
    for manifest in manifests:
        for name, part in zip(lake.file_names(manifest)[0], manifest.parts, strict=True):
            if part.rows:
                rows[part.split] += part.rows
                sizes[name] = part.bytes
    named = dict.fromkeys([TRAIN, *table.partitioning.splits, *rows])
    splits = [split for split in named if rows[split]]
    if len(splits) < 2:
        return []
    query = _query(select_files(sizes), table.display.players, splits)
    try:
        # It spills outside the lake, which a report may not be allowed to write to.
        with (
            TemporaryDirectory() as spill,
            spilling_database(Path(spill), available_cores()) as database,
        ):
            lake.serve_to(database, sizes)
            (counts,) = database.sql(query).fetchall()
    except duckdb.Error as error:
        raise DataError(
            f"The players of {table.id} cannot be counted: {reason_of(error)}"
        ) from None
    return [
        SplitPlayers(split, rows[split], players, None if split == TRAIN else shared)
        for split, (players, shared) in zip(splits, counts, strict=True)
    ]


def _query(rows: str, columns: Sequence[str], splits: Sequence[str]) -> str:
    """Write a query with one group for each player, which DuckDB can spill."""
    flags = (f"bool_or(split = {literal(split)}) AS in_{n}" for n, split in enumerate(splits))
    counts = (
        f"[count(*) FILTER (in_{n}), count(*) FILTER (in_{n} AND in_train)]"
        for n in range(len(splits))
    )
    names = ", ".join(map(identifier, columns))
    return f"""
    SELECT {", ".join(counts)} FROM (
        SELECT bool_or(split = {literal(TRAIN)}) AS in_train, {", ".join(flags)}
        FROM (SELECT unnest([{names}]) AS player, split FROM ({rows}))
        WHERE player NOT IN ('', '?') GROUP BY player
    )"""
