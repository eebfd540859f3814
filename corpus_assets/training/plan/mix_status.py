"""Describe each mix from the manifests: each table's share, and how often it repeats."""

from typing import Any

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.selection import budget_of
from corpus_assets.training.plan.shares import (
    largest_budget,
    near_one,
    refuse_overdrawn,
    rows_by_budget,
    rows_by_stop,
)


def mix_statuses(config: Config) -> dict[str, Any]:
    """Describe the train split of every mix, as `corpus status --json` prints it."""
    return {name: _described(config, name) for name in config.settings.mixes}


def _described(config: Config, name: str) -> dict[str, Any]:
    mix, budget = config.settings.mixes[name], budget_of(config, name)
    served = Served(config, Lake.of(config))
    published = {key: served.manifests(key).values() for key in mix.tables}
    is_known = all(published.values())
    length, weights = budget.seq_length if budget else None, list(mix.tables.values())
    lengths = [
        sum(_train_rows(served.lake, config.tables[key], m, length) for m in own)
        for key, own in published.items()
    ]
    error = largest = None
    if budget:
        taken = rows_by_budget(budget, weights)
    else:
        taken = rows_by_stop(lengths, near_one(weights), mix.stop)
    if budget and is_known:
        largest = largest_budget(budget, weights, lengths)
        try:
            refuse_overdrawn(budget, mix.tables, lengths)
        except ConfigError as refusal:
            error = str(refusal)
    tables = {
        key: {
            "weight": mix.tables[key],
            "share": rows / sum(taken) if budget or (is_known and any(taken)) else None,
            "rows": rows if budget or is_known else None,
            "epochs": rows / has if is_known and has else None,
        }
        for key, rows, has in zip(mix.tables, taken, lengths, strict=True)
    }
    return {"tokens": mix.tokens, "largest_budget": largest, "error": error, "tables": tables}


def _train_rows(lake: Lake, table: Table, manifest: Manifest, seq_length: int | None) -> int:
    """Count a partition's train rows. Under a budget, short sequences are left out."""
    parts = [part for part in manifest.row_parts if part.split == TRAIN]
    rows = sum(part.rows for part in parts)
    if seq_length and table.origin.is_custom and "is_short" in manifest.columns:
        read = (lake.batches(manifest, part, ["is_short"], is_verified=False) for part in parts)
        return sum(batch["is_short"].false_count for batches in read for batch in batches)
    if seq_length and rows and table.settings.get("pack") == "join":
        return rows - (manifest.counts.other["tokens"] < manifest.counts.rows * seq_length)
    return rows
