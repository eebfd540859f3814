"""Declare a table that a user's function makes from another."""

from dataclasses import replace

from corpus_assets.config.custom.sections import TableSettings
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import Dependency, FromFunction, SideFile
from corpus_assets.spec.tables import Table


def declare_function(source: str, name: str, settings: TableSettings, upstream: Table) -> Table:
    """Declare a function's table with its upstream's partitions and splits, and no columns yet."""
    function = str(settings.python)
    dependency = Dependency(upstream.name, upstream.source, alias=upstream.id)
    return Table(
        name=name,
        description=settings.description or f"What {function} makes of {upstream.id}.",
        version=1,
        # Those that the function gives take after these, where they have the same name and type.
        columns=tuple(replace(c, is_label=c.name == "split") for c in upstream.stored_columns),
        method=FromFunction((dependency,), schema_of(upstream.stored_columns)),
        settings={"python": function},
        side_files=(SideFile(function, "function"), *(SideFile(f, "data") for f in settings.files)),
        prepare=lambda loaded: loaded[function],
        is_custom=True,
        has_columns=False,
        inferred_from=function,
        has_labels=False,
        source=source,
        partitioned_by=upstream.partitioned_by,
        dimensions=upstream.dimensions,
        splits=upstream.splits,
    )
