"""Declare a table that a user's function makes from another."""

from dataclasses import replace

from corpus_assets.config.custom.sections import TableSettings
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import Dependency, FromFunction, SideFile
from corpus_assets.spec.tables import ColumnOrigin, Table


def declare_function(source: str, name: str, settings: TableSettings, upstream: Table) -> Table:
    """Declare a function's table with its upstream's partitions and splits, and no columns yet."""
    function = str(settings.python)
    dependency = Dependency(upstream.name, upstream.source, alias=upstream.id)
    return Table(
        name=name,
        description=settings.description or f"What {function} makes of {upstream.id}.",
        version=1,
        # A result column with the name and type of an upstream column is stored in the same way.
        columns=tuple(replace(c, is_label=c.name == "split") for c in upstream.stored_columns),
        method=FromFunction(
            (dependency,),
            schema_of(upstream.stored_columns),
            prepare=lambda loaded: loaded[function],
        ),
        settings={"python": function},
        side_files=(
            SideFile(function, "function", in_processes=settings.processes),
            *(SideFile(f, "data") for f in settings.files),
        ),
        origin=ColumnOrigin(True, is_known=False, inferred_from=function, has_labels=False),
        source=source,
        partitioning=upstream.partitioning,
    )
