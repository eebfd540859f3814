"""Find the published partitions that a build reads, and refuse those that it must not."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.part_files import PartFile
from corpus_assets.lake.paths import LakePath
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.pipeline.plan.check_records import CheckStates
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.reasons import input_changes
from corpus_assets.pipeline.plan.staleness import partition_statuses
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.arrow_types import agreed_schema, conformed
from corpus_assets.util.messages import listed_keys


def upstream_manifests(
    inputs: Inputs, lake: Lake, graph: Graph, table: Table, partition: Partition
) -> list[Manifest]:
    """Read the manifests of all that a partition is made from, which has to be built."""
    needed = graph.upstream_of(table.address(partition.id))
    read: Callable[[Address], Manifest | None] = lake.manifest
    if len(needed) > len(table.dependencies):  # On S3, reading whole tables is far quicker.
        tables = {other[:2] for other in needed}
        read = {m.address: m for table in tables for m in lake.manifests(*table)}.get
    found = {other: read(other) for other in needed}
    if missing := [str(other) for other, manifest in found.items() if manifest is None]:
        raise DataError(
            f"it needs {listed_keys(missing)}, which has not been built. Build that first."
        )
    manifests = [manifest for manifest in found.values() if manifest]
    for manifest in (manifest for manifest in manifests if manifest.table == RAW):
        if input_changes(inputs, graph.listing(table), partition, manifest):
            raise DataError(f"the files of {manifest.address} have changed. Build that first.")
    return manifests


def refuse_unchecked(inputs: Inputs, graph: Graph, upstream: Sequence[Manifest]) -> None:
    """Raise a DataError unless all upstream partitions have passed their users' blocking checks."""
    inputs = replace(inputs, remembered={})
    for manifest in upstream:
        states = CheckStates.of(inputs, graph.config.assets[manifest.address.table_id], manifest)
        if states.failure:
            raise DataError(f"nothing is built from {manifest.address}, whose {states.failure}")
        if check := next((check for check in states.pending if check.blocking), None):
            raise DataError(
                f"the check `{check.name}` has not run on {manifest.address}. Build that first."
            )


def refuse_other_columns(
    tools: Tools,
    graph: Graph,
    table: Table,
    draft: Manifest,
    staged: Folders[LakePath],
    force: bool,
) -> None:
    """Raise a DataError if a fresh partition has columns that cannot be joined with the draft's.

    A forced build may change the columns, one partition after another, but may not round values.
    """
    root = graph.listing(table).source
    is_lenient = root.has_files and root.first_table.infers_columns  # records may lack keys
    is_lenient |= table.origin.has_gaps
    problems = {}
    for other in tools.lake.manifests(table.source, table.name) if draft.counts.rows else ():
        is_alike = other.schema_key == draft.schema_key
        if is_alike and other.counts.rows and other.address != draft.address:
            schemas = [other.stored_schema, draft.stored_schema]
            try:
                both = agreed_schema(table.origin.inferred_from, schemas, is_lenient)
            except DataError as error:
                if not force:
                    problems[other.address] = f"{error} The earlier batch is in {other.address}."
                continue
            folders = tools.lake.folders(other.address)
            if rounded := _rounded(draft, staged, both) or _rounded(other, folders, both):
                problems[other.address] = (
                    f"joining it with {other.address} would round whole numbers: {rounded}. Give "
                    "the column one type in all files, or read them as two sources."
                )
    statuses = partition_statuses(tools.inputs, tools.lake, graph, [table]) if problems else {}
    for address, problem in problems.items():
        if address in statuses and statuses[address].has_current_rows:
            raise DataError(problem)


def _rounded(manifest: Manifest, folders: Folders[LakePath], joint: pa.Schema) -> str | None:
    """Describe a 64-bit integer of a partition that the joint schema cannot hold, if it has one."""
    wide = [field for field in manifest.stored_schema or () if "int64" in str(field.type)]
    changed = [joint.field(f.name) for f in wide if joint.field(f.name).type != f.type]
    files = folders.row_files(manifest)
    found = (_misfit(path, p.bytes, p.checksum, field) for field in changed for path, p in files)
    return next(filter(None, found), None)


@lru_cache(1 << 16)
def _misfit(path: LakePath, size: int, checksum: str, field: pa.Field) -> str | None:
    with PartFile([path], size).open() as file:
        try:
            for batch in pq.ParquetFile(file).iter_batches(columns=[field.name]):
                conformed(pa.table(batch), pa.schema([field]))
        except DataError as error:
            return str(error)
    return None
