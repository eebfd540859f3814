"""Gather what the UI shows of an asset, and of each materialization."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from typing import Any

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.pictures import pictures_of
from corpus_assets.inspection.rows import preview_of
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.orchestration.keys import asset_key, escaped_name
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.spec.columns import Column
from corpus_assets.spec.tables import RAW, Table

Metadata = dict[str, Any]
_ONE_LINE = str.maketrans(" \n", "\u00a0↵")  # or the UI would wrap a cell after every word


def table_metadata(config: Config, table: Table) -> Metadata:
    """Describe an asset's columns, and which upstream columns each is made from."""
    columns = table.columns if table.name == RAW else table.stored_columns
    if table.name == RAW:
        return {"dagster/column_schema": _column_schema(columns)}
    if not table.has_columns:  # then each materialization has them
        return {"dagster/table_name": table.id}
    read = [config.assets[d.id] for d in table.row_dependencies]
    lineage = {
        column.name: [
            dg.TableColumnDep(asset_key(upstream), name)
            for upstream in read
            for name in _made_from(table, column.name, upstream)
        ]
        for column in table.columns
    }
    return {
        "dagster/table_name": table.id,
        "dagster/column_schema": _column_schema(columns),
        "dagster/column_lineage": dg.TableColumnLineage(lineage),
    }


def _column_schema(columns: Iterable[Column]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, str(c.type), c.description) for c in columns])


def _made_from(table: Table, column: str, upstream: Table) -> Sequence[str]:
    """Name the upstream's column of that name, or else all that the table reads."""
    if table.reads_files:
        return ["name"]
    if table.replay and table.needs_no_build:
        return table.replay.reads([column])
    names = [column.name for column in upstream.stored_columns]
    reads = names if table.method.reads is None else table.method.reads
    return [column] if column in names else [name for name in reads if name in names]


def materialization_metadata(
    inputs: Inputs, lake: Lake, table: Table, manifest: Manifest, built: Outcome | None = None
) -> Metadata:
    """Describe a published partition. Dagster plots each number across partitions."""
    counts, (rows, diagram) = manifest.counts, preview_of(inputs, lake, table, manifest)
    name = escaped_name(manifest.address.partition)
    metadata: Metadata = {"file": name} if name else {}
    metadata |= {"dagster/partition_row_count": counts.rows, "bytes": manifest.bytes}
    if table.name == RAW:
        metadata["files"] = len(manifest.inputs)
    else:
        metadata |= {"records_read": counts.records, "rejected": counts.rejects}
        metadata |= {f"rejected/{reason}": count for reason, count in counts.rejected.items()}
        metadata |= {"filtered": counts.filtered, **counts.other}
    if manifest.stored_schema and not table.has_columns:
        metadata["dagster/column_schema"] = _column_schema(
            table.with_schema(manifest.stored_schema).columns
        )
    if built and built.seconds:
        metadata["seconds"] = round(built.seconds, 2)
        metadata["records_per_second"] = round(counts.records / built.seconds)
        metadata["megabytes_per_second"] = round(built.read_bytes / 1e6 / built.seconds, 2)
    # All text is inside the images, so no name or tag is ever read as Markdown.
    images = (
        f"![picture](data:image/svg+xml;base64,{b64encode(picture.svg.encode()).decode()})"
        for picture in pictures_of(table, manifest, diagram)
    )
    metadata["picture"] = dg.MetadataValue.md(" ".join(images))
    if rows:
        schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
        records = [
            dg.TableRecord({n: text.translate(_ONE_LINE) for n, text in r.items()}) for r in rows
        ]
        metadata["preview"] = dg.MetadataValue.table(records, schema)
    return metadata | {"built_at": manifest.built_at.isoformat(timespec="seconds")}
