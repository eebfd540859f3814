"""Which partitions are fresh, decided from the manifests alone."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import JsonValue

from corpus_assets.config import TRAIN, Source
from corpus_assets.storage.inputs import Inputs
from corpus_assets.storage.lake import Lake
from corpus_assets.storage.listing import Partition
from corpus_assets.storage.manifest import Address, Manifest, Recipe
from corpus_assets.tables import RAW, FromFiles, Table

RAW_RECIPE = Recipe(code_version=1)


class State(StrEnum):
    FRESH = "fresh"
    STALE = "stale"
    MISSING = "missing"
    FAILED = "failed"


@dataclass(frozen=True)
class Condition:
    state: State
    manifest: Manifest | None  # what is published, whatever the state
    failure: str | None


def holdout_of(source: Source, partition: Partition) -> dict[str, float]:
    return source.settings.holdout if partition.split == TRAIN else {}


def recipe_for(source: Source, table: Table, partition: Partition, upstream: Manifest) -> Recipe:
    settings: dict[str, JsonValue] = {}
    if isinstance(table.origin, FromFiles):
        # A list, because the order of the splits decides which ids they get.
        holdout: JsonValue = [
            [name, share] for name, share in holdout_of(source, partition).items()
        ]
        settings = {"kind": source.kind.name, "split": partition.split, "holdout": holdout}
    return Recipe(
        code_version=table.version, settings=settings, upstream={upstream.table: upstream.digest}
    )


def raw_is_current(inputs: Inputs, partition: Partition, manifest: Manifest) -> bool:
    has_same_files = tuple(known.name for known in manifest.inputs) == partition.files
    return has_same_files and not any(map(inputs.has_changed, manifest.inputs))


def conditions(
    inputs: Inputs, lake: Lake, source: Source, partition: Partition
) -> dict[str, Condition]:
    """By asset. What follows an asset that is not fresh is stale, until a build shows otherwise."""
    found: dict[str, Condition] = {}
    for name in source.asset_names:
        address = Address(source.name, name, partition.id)
        manifest, failure = lake.manifest(address), lake.failure(address)
        if failure is not None:
            state = State.FAILED
        elif manifest is None or not lake.has_files(manifest):
            state = State.MISSING
        elif name == RAW:
            state = State.FRESH if raw_is_current(inputs, partition, manifest) else State.STALE
        else:
            table = source.tables[name]
            upstream = found[table.upstream]
            is_current = (
                upstream.state == State.FRESH
                and upstream.manifest is not None
                and manifest.recipe == recipe_for(source, table, partition, upstream.manifest)
            )
            state = State.FRESH if is_current else State.STALE
        found[name] = Condition(state, manifest, failure)
    return found
