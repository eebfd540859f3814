"""Say which upstream columns each column of a table is made from, where that is known."""

from collections.abc import Iterable

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.spec.methods import Branched, FromQuery
from corpus_assets.spec.tables import Table


def column_lineage(config: Config, table: Table) -> dg.TableColumnLineage:
    """Give the lineage of a table whose columns are known. Columns of unknown origin have none."""
    lineage = {
        column.name: [
            dg.TableColumnDep(dg.AssetKey(other.split(".")), name)
            for other, name in _origins(config, table, column.name)
            if other in config.assets  # The rejects that a query reads are no asset.
        ]
        for column in table.columns
    }
    return dg.TableColumnLineage({name: deps for name, deps in lineage.items() if deps})


def _origins(config: Config, table: Table, column: str) -> Iterable[tuple[str, str]]:
    if isinstance(table.method, FromQuery):
        return table.method.origins.get(column, ())
    read = (config.assets[dependency.id] for dependency in table.row_dependencies)
    return [(other.id, name) for other in read for name in _made_from(table, column, other)]


def _made_from(table: Table, column: str, upstream: Table) -> Iterable[str]:
    """Follow a built-in table, which passes a column on under its name or computes it."""
    if table.reads_files:
        return ["name"]
    if isinstance(table.method, Branched):
        copied = table.method.upstream_names
        return [copied[column]] if column in copied else []
    if table.storage.replay and len(table.dependencies) == 1:
        return table.storage.replay.reads([column])
    names = [column.name for column in upstream.stored_columns]
    return [column] if column in names else [n for n in table.method.reads or () if n in names]
