"""Say why a partition is stale: which file, setting, function or upstream has changed."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from corpus_assets.inputs.engines.names import ENGINE_NAME
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.lake.manifest import Manifest, Recipe
from corpus_assets.pipeline.plan.raw import cut_settings, file_names
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import listed, shortened

_LONGEST_VALUE = 60
_ABOUT_SIDE_FILES = ("supplied", "files")
_PHRASES = {
    "sql": "its query changed",
    "unstored": "it is to be stored and was not, or the other way round",
    "cut_into": "its file is cut into another number of shards",
    "default_split": "the splits of its upstream changed",
    "held_out": "the holdout of its upstream changed",
}


def recipe_changes(table: Table, old: Recipe, new: Recipe) -> list[str]:
    """Compare the code and settings of two recipes. The upstream's digests are left out."""
    if old.code_version != new.code_version:
        alike = old.model_copy(update={"code_version": new.code_version})
        newer = "a newer release of corpus-assets makes it differently"
        return [*recipe_changes(table, alike, new), newer]
    if table.program and new.settings[ENGINE_NAME] is None:  # it is absent, and may be the same
        old = old.model_copy(update={"settings": old.settings | {ENGINE_NAME: None}})
    before, now = (
        dict(_flattened({k: v for k, v in recipe.settings.items() if k not in _ABOUT_SIDE_FILES}))
        for recipe in (old, new)
    )
    changed = [key for key in {**now, **before} if before.get(key) != now.get(key)]
    reasons = [
        _PHRASES.get(key)
        or f"{_named(key)} changed from {_shown(before.get(key))} to {_shown(now.get(key))}"
        for key in changed
    ]
    had, has = (_side_file_checksums(recipe) for recipe in (old, new))
    if len(had) != len(has):
        return reasons or ["`files` changed"]
    for file, was, found in zip(table.side_files, had, has, strict=True):
        noun = {"function": "the function ", "filter": "the filter ", "tokenizer": "the tokenizer "}
        if was != found:
            reasons.append(
                f"{noun.get(file.kind, '')}{file.name} {'changed' if found else 'is not at hand'}"
            )
    return reasons or (["its settings changed"] if old.settings != new.settings else [])


def _side_file_checksums(recipe: Recipe) -> list[Any]:
    settings: Mapping[str, Any] = recipe.settings
    return [*settings.get("supplied", ()), *settings.get("files", {}).values()]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _named(key: str) -> str:
    return "the engine" if key == ENGINE_NAME else f"`{key}`"


def _shown(value: object) -> str:
    text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
    return shortened(text, _LONGEST_VALUE)


def input_changes(
    inputs: Inputs, listing: Listing, partition: Partition, published: Manifest
) -> list[str]:
    """Compare a partition's input files with those that `raw` recorded."""
    names = file_names(inputs, listing, partition, published)
    known = [file.name for file in published.inputs]
    found = {
        "changed": [file.name for file in published.inputs if inputs.has_changed(file)],
        "came in": sorted(set(names).difference(known)),
        "left the partition": sorted(set(known).difference(names)),
    }
    reasons = [f"{listed(files)} {what}" for what, files in found.items() if files]
    if published.recipe.settings != cut_settings(partition):
        reasons.append(_PHRASES["cut_into"])
    return reasons or (["the order of its files changed"] if names != known else [])
