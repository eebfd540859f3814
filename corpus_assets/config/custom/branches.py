"""Declare a branch: a source whose first table is some rows of another table."""

from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import pyarrow as pa
from pydantic import ValidationError

from corpus_assets.config.sources import BranchSettings
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import (
    PROVENANCE,
    RESERVED_NAMES,
    Column,
    schema_of,
    without_clashes,
)
from corpus_assets.spec.domain import Shape
from corpus_assets.spec.methods import Branched, Dependency, Lineage
from corpus_assets.spec.options import Section, explain
from corpus_assets.spec.partitions import ANY_SPLIT, TRAIN
from corpus_assets.spec.tables import ColumnOrigin, Storage, Table
from corpus_assets.util.arrow_types import is_text
from corpus_assets.util.messages import listed


def shape_of(settings: BranchSettings, upstream: Table, made_from: str) -> Shape:
    """Choose a branch's shape from corpus.toml alone, so that a build never changes it.

    Its own keys decide, then the upstream's columns, and then the table that it is `made_from`.
    """
    shapes = sorted(domains().shapes.values(), key=lambda shape: len(shape.needs))
    names = {shape.first.name: _named_by(settings, shape) for shape in shapes}
    every = set[str]().union(*names.values())
    if not (named := [shape for shape in shapes if names[shape.first.name] == every]):
        both = [name for name, own in names.items() if own and not _is_covered(name, names)]
        raise ConfigError(f"it has keys or `tables` both for {' and for '.join(reversed(both))}.")
    if not upstream.has_columns:  # Shapes share keys such as `tokens`, but not all keys in them.
        named = [shape for shape in named if _takes(shape, settings)] or named
    given = {column.name for column in upstream.stored_columns if upstream.has_columns}
    fitting = [shape for shape in named if shape.is_met_by(given)]
    by_origin = [shape for shape in named if shape.first.name == made_from]
    by_origin = [shape for shape in by_origin if every or not shape.gives_way]
    # Of two shapes that need as many columns, the upstream's own comes first.
    fitting.sort(key=lambda shape: (shape.gives_way, -len(shape.needs), shape not in by_origin))
    shape = [*fitting, *by_origin, *sorted(named, key=lambda shape: shape.gives_way)][0]
    return shape.with_options(options_for(shape, settings)) if shape.with_options else shape


def _named_by(settings: BranchSettings, shape: Shape) -> set[str]:
    """List those of a branch's keys and `tables` that a shape has."""
    later = shape.later(shape.options(), shape.first, lambda t: t) if settings.tables else ()
    tables = {shape.first.name, *(table.name for table in later)} & {*(settings.tables or ())}
    return {*settings.model_fields_set & {*shape.options.model_fields}, *(f".{t}" for t in tables)}


def _takes(shape: Shape, settings: BranchSettings) -> bool:
    with suppress(ConfigError):
        return bool(options_for(shape, settings))
    return False


def _is_covered(name: str, names: dict[str, set[str]]) -> bool:
    """Tell whether a shape has no key that one of the shapes before it does not have too."""
    return any(names[name] <= names[other] for other in takewhile(name.__ne__, names))


def options_for(shape: Shape, settings: Section) -> Section:
    """Check those of a branch's keys that mean other things in other shapes, such as `tokens`."""
    if not isinstance(settings, BranchSettings):
        return settings
    keys = settings.model_fields_set.intersection(shape.options.model_fields)
    try:
        return shape.options.model_validate({key: getattr(settings, key) for key in keys})
    except ValidationError as error:
        raise ConfigError(" ".join(map(explain, error.errors()))) from None


def first_table(
    source: str, settings: BranchSettings, upstream: Table, shape: Shape, lineage: Lineage
) -> Table:
    """Declare a branch's first table, with the upstream's other columns if those are known."""
    dependency, base = Dependency(upstream.name, upstream.source, alias=upstream.id), shape.first
    given = {c.name: c for c in upstream.stored_columns} if upstream.has_columns else {}
    if upstream.has_columns:
        _refuse_lacking(upstream, given, shape)
    _check_holdout(settings, upstream)
    ours = (*base.columns, *PROVENANCE)
    names = {c.name: c.name for c in ours if c.name in given and _fits(given[c.name], c, shape)}
    others = [
        c
        for c in given.values()
        if c.name not in (*names, "split", *upstream.partitioning.dimensions)
    ]
    taken = {*RESERVED_NAMES, *(c.name for c in ours)} - (
        {"month", "shard"} - {*upstream.partitioning.dimensions}
    )
    renamed = dict(zip(without_clashes((c.name for c in others), taken), others, strict=True))
    held_out = sum((splits := upstream.partitioning.splits).values())
    method = Branched(
        (dependency,),
        schema_of(given.values()),
        names | {name: column.name for name, column in renamed.items()},
        shape=shape,
        id_column=base.columns[0].name,
        has_unique_keys=not upstream.origin.is_custom and upstream.partitioned_by is not None,
        held_out=held_out,
        rows_per_group=shape.rows_per_group,
        where=settings.where,
        lineage=lineage,
    )
    shaping = settings.model_dump(include={"where", "sample", "seed", "holdout_by"})
    shaping |= base.settings
    shaping["holdout"] = [[name, claim] for name, claim in settings.holdout.items()]
    return Table(
        name=base.name,
        description=f"The {base.name} that are taken from {upstream.id}.",
        version=1,
        columns=(
            *base.columns,
            *(replace(column, name=name, is_label=False) for name, column in renamed.items()),
            *PROVENANCE,
        ),
        method=method,
        settings=shaping | {"held_out": held_out if settings.draws_holdout else None},
        display=base.display,
        storage=Storage(size_ratio=settings.sample),
        origin=ColumnOrigin(is_custom=True, is_known=upstream.has_columns),
        source=source,
        partitioning=upstream.partitioning._replace(splits={**splits, **settings.holdout_shares}),
    )


def _fits(given: Column, ours: Column, shape: Shape) -> bool:
    """Tell whether an upstream column can fill ours of the same name, or has to stand beside it."""
    if pa.types.is_null(given.type) or given.type == ours.type or shape.converts(given):
        return True
    if ours.type == pa.int64():
        return bool(pa.types.is_signed_integer(given.type))
    return is_text(given.type) and is_text(ours.type)


def _lacking(given: dict[str, Column], shape: Shape) -> list[str]:
    if shape.is_met_by(given) and not given.keys() >= {*shape.needs}:
        return []
    needed = (column for column in shape.first.columns if column.name in shape.needs)
    return [c.name for c in needed if not (c.name in given and _fits(given[c.name], c, shape))]


def _refuse_lacking(upstream: Table, given: dict[str, Column], shape: Shape) -> None:
    if lacking := _lacking(given, shape):
        shapes = domains().shapes
        fitting = (name for name, other in shapes.items() if not _lacking(given, other))
        raise ConfigError(
            f"a branch needs {' or '.join(other.needs_in_words for other in shapes.values())}, and "
            f"{upstream.id} lacks {listed(lacking)}. It has {listed(given)}."
            + "".join(f' For a branch of {name}, set tables = ["{name}"].' for name in fitting)
        )
    if not upstream.has_splits:
        raise ConfigError(
            f"{upstream.id} has no `split` column, so its splits would be mixed. Keep that column."
        )


def _check_holdout(settings: BranchSettings, upstream: Table) -> None:
    if taken := set(settings.holdout).intersection(upstream.partitioning.splits):
        raise ConfigError(f"`holdout` cannot make the split {min(taken)!r}: {upstream.id} has it.")
    if settings.holdout and not {TRAIN, ANY_SPLIT}.intersection(upstream.partitioning.splits):
        raise ConfigError(f"`holdout` takes its rows from `train`, and {upstream.id} has none.")
    shares = [*upstream.partitioning.splits.values(), *settings.holdout_shares.values()]
    if settings.draws_holdout and sum(shares) >= 1:
        raise ConfigError(f"the fractions in `holdout` and {upstream.id}'s leave no train rows.")
