"""Choose which of a table's published partitions a loader reads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral

from corpus_assets.config import Source, is_url
from corpus_assets.config.syntax import Syntax
from corpus_assets.config.templates import expand_months
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.served import Served
from corpus_assets.lake.unstored import stored_manifests, with_files
from corpus_assets.pipeline.plan.full_listing import built_names
from corpus_assets.pipeline.plan.readability import Readability
from corpus_assets.spec.partitions import ANY_SPLIT, NO_SPLIT, TRAIN, PartitionId
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.training.plan.selection import Selection
from corpus_assets.util.messages import listed, listed_keys, unknown

_MOST_PROBLEMS = 5


def choose_partitions(
    served: Served,
    selection: Selection,
    wanted: Sequence[str] | None,
    partial: bool,
    allow_stale: bool,
) -> dict[str, list[Manifest]]:
    """Return the manifests to read, by table. Unless `partial` is set, none may be missing."""
    names = None if wanted is None else _spelt_out(wanted)
    chosen, judged, seen = {}, {}, dict[str, None]()
    for name in selection.tables:
        table, published = served.config.tables[name], published_of(served, name)
        _check_split(table, published, selection.split)
        expected = _expected(served, table, selection.split, published)
        ids = [*expected, *(manifest.address.partition for manifest in published.values())]
        seen |= dict.fromkeys(label for key in ids for label in (key.key, *key.parts))
        keys = {k.key for k in ids if names is None or not names.isdisjoint([k.key, *k.parts])}
        missing = sorted(keys.difference(published))
        if not partial and names is None and _lacked_files(served, table, selection.split):
            missing.append("of files that had not been read")
        if not partial and (missing or not ids):
            lack = "has not been built"
            if any(missing):
                lack = f"lacks the partitions {listed_keys(missing)}"
            raise DataError(f"{name} {lack}. {_cure(served)}, or pass partial=True (--partial).")
        chosen[name] = [
            manifest
            for key, manifest in published.items()
            if key in keys and any(selection.split in (None, p.split) for p in manifest.parts)
        ]
        # A partition without rows of the split may lack them only because it is stale.
        relevant = {*expected, *(manifest.address.partition for manifest in chosen[name])}
        built = (manifest.address.partition for key, manifest in published.items() if key in keys)
        judged[name] = [partition for partition in built if partition in relevant]
    if others := (names or set()).difference(seen):
        raise ConfigError(unknown("partition", min(others), seen))
    if not allow_stale:
        subqueried = {key: list(served.manifests(key)) for key in _read_by(selection.where, served)}
        _refuse_stale(served, judged | subqueried)
    return chosen


def _read_by(where: str | None, served: Served) -> list[str]:
    """List the tables that a condition's subqueries read."""
    with suppress(ConfigError):  # The mistake is reported when the condition is evaluated.
        names = map(str.lower, Syntax.of_expression(where).tables if where else ())
        return [name for name in names if name in served.config.tables]
    return []


def _refuse_stale(served: Served, partitions: Mapping[str, Sequence[PartitionId]]) -> None:
    """Raise a DataError if some of these partitions have other rows than corpus.toml describes."""
    readability = Readability(served)
    problems = [
        problem
        for name, keys in partitions.items()
        for problem in readability.problems(served.config.tables[name], keys)
    ]
    if problems:
        cure = "or pass allow_stale=True (--allow-stale) to read them as they are."
        raise DataError("\n".join([*problems[:_MOST_PROBLEMS], f"{_cure(served)}, {cure}"]))


def _cure(served: Served) -> str:
    if served.lake.at:
        return f"Read another version than {served.lake.at.number}"
    pins = [*served.lake.versions.pins()]
    return f'Run `corpus build`, read a pin with at="{pins[-1] if pins else "NAME"}" (--at)'


def _lacked_files(served: Served, table: Table, split: str | None) -> bool:
    """Tell whether a version was made before all files of a split had been read."""
    unbuilt = served.lake.at.unbuilt.get(str(table.partitioned_by)) if served.lake.at else None
    return bool(unbuilt) and _split_of_files(served, table, split) in (None, *(unbuilt or ()))


def _split_of_files(served: Served, table: Table, split: str | None) -> str | None:
    """Name the split of the files that give a split's rows, or return None if any may."""
    # A split that `path` does not name is a holdout, whose rows lie in the partitions of train.
    named = served.config.source(str(table.partitioned_by)).settings.path
    origin = split if split in (None, *named) else TRAIN
    return None if ANY_SPLIT in table.partitioning.splits else origin


def pinned_partitions(
    lake: Lake, tables: Mapping[str, Table], pins: Mapping[str, Mapping[str, str]]
) -> dict[str, list[Manifest]]:
    """Return the manifests that a saved state names, even orphans, or raise if one is gone."""
    chosen = {}
    for name, marks in pins.items():
        stored = lake.manifests(tables[name].source, tables[name].stored_name)
        published = {manifest.address.partition.key: manifest for manifest in stored}
        if gone := [key for key in marks if key not in published]:
            raise DataError(f"{name} has lost {listed(gone) or 'its rows'}.")
        chosen[name] = [with_files(published[key]) for key in marks]
    return chosen


def published_of(served: Served, name: str) -> dict[str, Manifest]:
    """Give the manifests of the partitions that hold a table's rows, by key."""
    manifests = stored_manifests(served, served.config.tables[name])
    return {manifest.address.partition.key: with_files(manifest) for manifest in manifests}


def _check_split(table: Table, published: Mapping[str, Manifest], split: str | None) -> None:
    found = {part.split for m in published.values() for part in m.parts if part.rows}
    if split is not None and (
        NO_SPLIT in found - {*table.partitioning.splits}
        or (table.has_columns and not table.has_splits)
    ):
        raise ConfigError(
            f"{table.id} has no splits, since its rows are of several and have no `split` column. "
            "Pass split=None to read them all, or keep that column in the query."
        )
    named = dict.fromkeys([*table.partitioning.splits, *sorted(found)])
    valid = [name for name in named if name != ANY_SPLIT]
    if split not in (None, *valid) and (found or ANY_SPLIT not in table.partitioning.splits):
        raise ConfigError(f"{table.id}: {unknown('split', split, valid)}")


def _expected(
    served: Served, table: Table, split: str | None, published: Mapping[str, Manifest]
) -> list[PartitionId]:
    """List the partitions that corpus.toml asks for, and that can hold rows of the split."""
    if not table.partitioned_by:
        return [WHOLE.id]
    source = served.config.source(table.partitioned_by)
    selected, origin = served.selected(source.name), _split_of_files(served, table, split)
    if served.lake.at:  # Today's files say nothing of a version.
        return [key for key, read in selected.items() if origin in (None, read.split)]
    listing = Inputs.of(served.config).list(source, built_names(served.lake, source))
    # Until a change of `shards` is built, the old partitions have the rows of the new ones.
    firsts = served.manifests(source.first_table.id)
    cuts = {name: firsts[key].cut_into for key, read in selected.items() for name in read.files}
    # Without the files, a listing cannot tell that one of them is a copy.
    copies = {file.name for raw in served.lake.manifests(source.name, RAW) for file in raw.copies}
    wanted = {
        partition.id: partition.split
        for partition in listing.partitions.values()
        if not all(
            name in copies
            or (name in cuts and (partition.cut is None or cuts[name] != partition.cut.shards))
            for name in partition.files
        )
    }
    wanted |= {key: read.split for key, read in selected.items()}
    expected = [key for key, own in wanted.items() if origin in (None, own)]
    return _up_to_the_last_built(source, expected, published)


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
