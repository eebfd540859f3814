"""Say why a partition is stale: which file, setting, function or upstream has changed."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from corpus_assets.config import without_queries
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.lake.manifest import SIDE_FILES, Manifest, Recipe
from corpus_assets.pipeline.plan.raw import cut_settings, file_names
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed, shortened

FORGOTTEN_ROWS = "records that it was made from were forgotten"
_LONGEST_VALUE = 60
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
        # Releases record different settings, so only the shared ones can be compared.
        shared = {key: value for key, value in old.settings.items() if key in new.settings}
        alike = new.model_copy(update={"settings": new.settings | shared})
        newer = "a newer release of corpus-assets makes it differently"
        return [*recipe_changes(table, alike, new), newer]
    names = {}
    if program := table.method.program:
        names[program.setting] = f"the {program.noun}"
        if new.settings.get(program.setting) is None:  # An absent program may well be the same.
            old = old.model_copy(update={"settings": old.settings | {program.setting: None}})
    before, now = (
        dict(_flattened({k: v for k, v in recipe.settings.items() if k != SIDE_FILES}))
        for recipe in (old, new)
    )
    changed = [key for key in {**now, **before} if before.get(key) != now.get(key)]
    reasons = [
        _PHRASES.get(key)
        or f"{names.get(key, f'`{key}`')} changed from {_shown(before.get(key))} to "
        f"{_shown(now.get(key))}"
        for key in changed
    ]
    had, has = (cast(list[str], recipe.settings.get(SIDE_FILES, [])) for recipe in (old, new))
    if len(had) != len(has):
        return reasons or ["`files` changed"]
    for file, was, found in zip(table.side_files, had, has, strict=True):
        noun = {"function": "the function ", "tokenizer": "the tokenizer "}
        if was != found:
            reasons.append(
                f"{noun.get(file.kind, '')}{file.name} {'changed' if found else 'is not at hand'}"
            )
    return reasons or (["its settings changed"] if old.settings != new.settings else [])


def changes_between(table: Table, old: Manifest, new: Manifest) -> list[str]:
    """Say which files, settings or code differ between two builds of one partition."""
    if table.name == RAW:
        had, has = ({file.name: file.checksum for file in own.inputs} for own in (old, new))
        return _file_changes(
            [name for name in had if has.get(name, had[name]) != had[name]], had, has
        )
    if new.forgotten != old.forgotten or (table.reads_files and old.recipe == new.recipe):
        return ["records were forgotten"] * (old.counts.rows != new.counts.rows)
    if len(table.side_files) != len(new.side_files):  # It is stale in its own version.
        return ["its settings changed"] * (old.recipe.settings != new.recipe.settings)
    return recipe_changes(table, old.recipe.of_rows, new.recipe.of_rows)


def _file_changes(changed: list[str], had: Iterable[str], has: Iterable[str]) -> list[str]:
    found = {
        "changed": changed,
        "came in": sorted({*has}.difference(had)),
        "left the partition": sorted({*had}.difference(has)),
    }
    return [f"{listed(files)} {what}" for what, files in found.items() if files]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _shown(value: object) -> str:
    text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
    return shortened(without_queries(text), _LONGEST_VALUE)


def input_changes(
    inputs: Inputs, listing: Listing, partition: Partition, published: Manifest
) -> list[str]:
    """Compare a partition's input files with those that `raw` recorded."""
    names = file_names(inputs, listing, partition, published)
    known = [file.name for file in published.inputs]
    changed = [file.name for file in published.inputs if inputs.has_changed(file)]
    reasons = _file_changes(changed, known, names)
    # A copy that has gone changes no row, and needs no new comparison.
    compared = {file.name for file in published.copies if not inputs.has_changed(file)}
    if copies := [copy.name for copy in partition.copies if copy.name not in compared]:
        reasons.append(f"{listed(copies)} may be a copy")
    if published.recipe.settings != cut_settings(partition):
        reasons.append(_PHRASES["cut_into"])
    return reasons or (["the order of its files changed"] if names != known else [])
