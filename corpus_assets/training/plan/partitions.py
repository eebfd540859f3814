"""Choose which of a table's published partitions a loader reads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral

from corpus_assets.config import Config, Source, is_url
from corpus_assets.config.templates import expand_months
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.unstored import stored_manifests, with_files
from corpus_assets.spec.partitions import ANY_SPLIT, NO_SPLIT, TRAIN, PartitionId
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.selection import Selection
from corpus_assets.util.messages import listed, listed_keys, unknown


def choose_partitions(
    config: Config, selection: Selection, wanted: Sequence[str] | None, partial: bool
) -> dict[str, list[Manifest]]:
    """Return the manifests to read, by table. Unless `partial` is set, none may be missing.

    Orphans count, as they do in SQL: a machine that trains need not have the inputs.
    """
    names = None if wanted is None else _spelt_out(wanted)
    chosen, seen = {}, dict[str, None]()
    for name in selection.tables:
        published = published_of(config, name)
        _check_split(config.tables[name], published, selection.split)
        expected = _expected(config, name, selection.split)
        if root := config.tables[name].partitioned_by:
            expected = _up_to_the_last_built(config.source(root), expected, published)
        ids = [*expected, *(manifest.address.partition for manifest in published.values())]
        seen |= dict.fromkeys(label for key in ids for label in (key.key, *key.parts))
        keys = {k.key for k in ids if names is None or not names.isdisjoint([k.key, *k.parts])}
        missing = sorted(keys.difference(published))
        if not partial and (missing or not ids):
            lack = "has not been built"
            if any(missing):
                lack = f"lacks the partitions {listed_keys(missing)}"
            raise DataError(f"{name} {lack}. Run `corpus build`, or pass partial=True (--partial).")
        chosen[name] = [
            manifest
            for key, manifest in published.items()
            if key in keys and any(selection.split in (None, p.split) for p in manifest.parts)
        ]
    for label in sorted((names or set()).difference(seen)):
        raise ConfigError(unknown("partition", label, seen))
    return chosen


def pinned_partitions(
    config: Config, pins: Mapping[str, Mapping[str, str]]
) -> dict[str, list[Manifest]]:
    """Return the manifests that a saved state names, or raise a DataError if one is gone."""
    chosen = {}
    for name, marks in pins.items():
        published = published_of(config, name)
        if gone := [key for key in marks if key not in published]:
            raise DataError(f"The state cannot be resumed: {name} has lost {listed(gone)}.")
        chosen[name] = [published[key] for key in marks]
    return chosen


def published_of(config: Config, name: str) -> dict[str, Manifest]:
    """Read the manifests of the partitions that hold a table's rows, by key."""
    manifests = stored_manifests(Lake.of(config), config.tables[name])
    return {manifest.address.partition.key: with_files(manifest) for manifest in manifests}


def _check_split(table: Table, published: Mapping[str, Manifest], split: str | None) -> None:
    found = {part.split for m in published.values() for part in m.parts if part.rows}
    if split is not None and (
        NO_SPLIT in found - {*table.splits} or (table.has_columns and not table.has_splits)
    ):
        raise ConfigError(
            f"{table.id} has no splits, since its rows are of several and have no `split` column. "
            "Pass split=None to read them all, or keep that column in the query."
        )
    valid = [name for name in dict.fromkeys([*table.splits, *sorted(found)]) if name != ANY_SPLIT]
    if split not in (None, *valid) and (found or ANY_SPLIT not in table.splits):
        raise ConfigError(f"{table.id}: {unknown('split', split, valid)}")


def _expected(config: Config, name: str, split: str | None) -> list[PartitionId]:
    """List the partitions that corpus.toml asks for, and that can hold rows of the split."""
    table = config.tables[name]
    if not table.partitioned_by:
        return [WHOLE.id]
    source = config.source(table.partitioned_by)
    origin = split if split in (None, *source.settings.path) else TRAIN  # of a holdout
    origin = None if ANY_SPLIT in table.splits else origin
    partitions = Inputs.of(config).list(source).partitions.values()
    return [partition.id for partition in partitions if origin in (None, partition.split)]


def _up_to_the_last_built(
    source: Source, expected: list[PartitionId], published: Mapping[str, Manifest]
) -> list[PartitionId]:
    """Expect no month after the last built one, if the source is remote and open-ended.

    A machine that only trains has not asked the server which months there are.
    """
    last = max((manifest.month or "" for manifest in published.values()), default="")
    if last and source.settings.is_open_ended and any(map(is_url, source.settings.templates)):
        return [key for key in expected if str(key.month) <= last]
    return expected


def _spelt_out(wanted: Sequence[str]) -> set[str]:
    names = set()
    for name in [wanted] if isinstance(wanted, str | Integral) else wanted:
        labels = [f"{name:05d}" if isinstance(name, Integral) else str(name)]
        with suppress(ValueError):
            labels = labels if labels[0].endswith("..") else expand_months(labels[0])
        names.update(labels)
    return names
