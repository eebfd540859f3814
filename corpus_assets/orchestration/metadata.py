"""What the UI shows of an asset, and of each materialization."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import dagster as dg

from corpus_assets.config import Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.pictures import pictures_of
from corpus_assets.inspection.rows import preview_of
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.orchestration.reporting import asset_key
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.spec.methods import Packed
from corpus_assets.spec.tables import RAW, Table

Metadata = dict[str, Any]
_ONE_LINE = str.maketrans(" \n", "\u00a0↵")  # or the UI would wrap a cell after every word
RAW_METADATA = {
    "dagster/column_schema": dg.TableSchema(
        [
            dg.TableColumn("name", "string", "An input file, as corpus.toml names it."),
            dg.TableColumn("bytes", "int64", "Its size, still compressed."),
            dg.TableColumn("checksum", "string", "XXH3-128 of its content."),
        ]
    )
}


def table_metadata(source: Source, table: Table, dimensions: Sequence[str]) -> Metadata:
    columns = table.stored_columns(dimensions)
    upstreams = [asset_key(name, table.upstream) for name in table.other_sources or [source.name]]
    lineage = {
        column.name: [
            dg.TableColumnDep(upstream, name)
            for upstream in upstreams
            for name in _made_from(source, table, column.name, dimensions)
        ]
        for column in table.columns
    }
    return {
        "dagster/table_name": f"{source.name}.{table.name}",
        "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(c.name, str(c.type), c.description) for c in columns]
        ),
        "dagster/column_lineage": dg.TableColumnLineage(lineage),
    }


def _made_from(
    source: Source, table: Table, column: str, dimensions: Sequence[str]
) -> Sequence[str]:
    """The upstream's column of that name, or else all that the table reads."""
    origin = table.origin
    if table.upstream == RAW:
        return ["name"]
    if table.replay:
        return table.replay.reads([column])
    if isinstance(origin, Packed):
        return [origin.text_column]
    names = [c.name for c in source.tables[table.upstream].stored_columns(dimensions)]
    return [column] if column in names else getattr(origin, "reads", None) or names


def materialization_metadata(
    inputs: Inputs, lake: Lake, source: Source, manifest: Manifest, built: Outcome | None = None
) -> Metadata:
    """Dagster plots each number across partitions."""
    counts, table = manifest.counts, source.tables.get(manifest.table)
    rows, diagram = preview_of(inputs, lake, source, manifest)
    metadata: Metadata = {"dagster/partition_row_count": counts.rows, "bytes": manifest.bytes}
    if table is None:
        metadata["files"] = len(manifest.inputs)
    else:
        metadata |= {"records_read": counts.records, "rejected": counts.rejects}
        metadata |= {f"rejected/{reason}": count for reason, count in counts.rejected.items()}
        metadata |= {"filtered": counts.filtered, **counts.other}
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
