"""Gather what the UI shows of an asset, and of each materialization."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.pictures import has_fates, pictures_of
from corpus_assets.inspection.rows import preview_of
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.orchestration.keys import escaped_name
from corpus_assets.orchestration.lineage import column_lineage
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.checks.context import CheckResult
from corpus_assets.spec.columns import Column
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import printable

Metadata = dict[str, Any]
_ONE_LINE = str.maketrans(" \n", "\u00a0↵")  # The UI would wrap a cell after every word.


def table_metadata(config: Config, table: Table) -> Metadata:
    """Describe an asset's columns, and which upstream columns each is made from."""
    columns = table.columns if table.name == RAW else table.stored_columns
    if table.name == RAW:
        return {"dagster/column_schema": _column_schema(columns)}
    if not table.has_columns:  # Each materialization then describes its own columns.
        return {"dagster/table_name": table.id}
    return {
        "dagster/table_name": table.id,
        "dagster/column_schema": _column_schema(columns),
        "dagster/column_lineage": column_lineage(config, table),
    }


def _column_schema(columns: Iterable[Column]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, str(c.type), c.description) for c in columns])


def text_table(rows: Sequence[Mapping[str, str]]) -> dg.TableMetadataValue:
    """Make a table of some rows of text, which all have the columns of the first."""
    records = [dg.TableRecord({name: printable(text) for name, text in r.items()}) for r in rows]
    schema = dg.TableSchema([dg.TableColumn(name) for name in (rows[0] if rows else ())])
    return dg.MetadataValue.table(records, schema)


def problem_metadata(result: CheckResult) -> Metadata:
    """Give a check's problem as text. As the description, the UI would render it as Markdown."""
    if result.problem is None:
        return {}
    heading = result.problem.rsplit("\n", len(result.failing_rows))[0]
    table = {"failing_rows": text_table(result.failing_rows)} if result.failing_rows else {}
    return {"problem": dg.MetadataValue.text(printable(heading)), **table}


def materialization_metadata(
    inputs: Inputs, lake: Lake, table: Table, manifest: Manifest, built: Outcome | None = None
) -> Metadata:
    """Describe a published partition. Dagster plots each number across partitions."""
    counts, (rows, diagram) = manifest.counts, preview_of(inputs, lake, table, manifest)
    name = escaped_name(manifest.address.partition)
    metadata: Metadata = {"file": name} if name else {}
    if table.partitioned_by:
        metadata["dagster/partition_row_count"] = counts.rows
    metadata["bytes"] = manifest.bytes
    if table.name == RAW:
        metadata["files"] = len(manifest.inputs)
    elif has_fates(table, [manifest]):
        metadata |= {"records_read": counts.records, "rejected": counts.rejects}
        metadata |= {f"rejected/{reason}": count for reason, count in counts.rejected.items()}
        metadata |= {"filtered": counts.filtered, **counts.other}
    elif manifest.rows_read is not None:
        metadata["rows_read"] = manifest.rows_read
    if manifest.stored_schema and not table.has_columns:
        metadata["dagster/column_schema"] = _column_schema(
            table.with_schema(manifest.stored_schema).columns
        )
    if built and built.seconds:
        metadata["seconds"] = round(built.seconds, 2)
        read = manifest.rows_read or counts.records
        metadata["records_per_second"] = round(read / built.seconds)
        metadata["megabytes_per_second"] = round(built.read_bytes / 1e6 / built.seconds, 2)
    # All text is inside the images, so no name or tag is ever read as Markdown.
    images = (
        f"![picture](data:image/svg+xml;base64,{b64encode(picture.svg.encode()).decode()})"
        for picture in pictures_of(table, manifest, diagram)
    )
    metadata["picture"] = dg.MetadataValue.md(" ".join(images))
    if rows:
        unwrapped = [{n: text.translate(_ONE_LINE) for n, text in row.items()} for row in rows]
        metadata["preview"] = text_table(unwrapped)
    return metadata | {"built_at": manifest.built_at.isoformat(timespec="seconds")}
