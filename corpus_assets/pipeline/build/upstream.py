"""Find the published partitions that a build reads, and refuse those that it must not."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.pipeline.plan.check_records import CheckStates
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.reasons import input_changes
from corpus_assets.pipeline.plan.staleness import partition_statuses
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.arrow_types import agreed_schema
from corpus_assets.util.messages import listed_keys


def upstream_manifests(
    tools: Tools, graph: Graph, table: Table, partition: Partition
) -> list[Manifest]:
    """Read the manifests of all that a partition is made from, which has to be built."""
    needed, lake = graph.upstream_of(table.address(partition.id)), tools.lake
    read: Callable[[Address], Manifest | None] = lake.manifest
    if len(needed) > len(table.dependencies):  # all at once, which on S3 is far quicker
        tables = {other[:2] for other in needed}
        read = {m.address: m for table in tables for m in lake.manifests(*table)}.get
    found = {other: read(other) for other in needed}
    if missing := [str(other) for other, manifest in found.items() if manifest is None]:
        raise DataError(
            f"it needs {listed_keys(missing)}, which has not been built. Build that first."
        )
    manifests = [manifest for manifest in found.values() if manifest]
    for manifest in (manifest for manifest in manifests if manifest.table == RAW):
        if input_changes(tools.inputs, graph.listing(table), partition, manifest):
            raise DataError(f"the files of {manifest.address} have changed. Build that first.")
    return manifests


def refuse_unchecked(inputs: Inputs, graph: Graph, upstream: Sequence[Manifest]) -> None:
    """Raise a DataError unless all of these have passed their users' blocking checks."""
    inputs = replace(inputs, remembered={})
    for manifest in upstream:
        states = CheckStates.of(inputs, graph.config.assets[manifest.address.table_id], manifest)
        if states.failure:
            raise DataError(f"nothing is built from {manifest.address}, whose {states.failure}")
        for check in (check for check in states.pending if check.blocking):
            raise DataError(
                f"the check `{check.name}` has not run on {manifest.address}. Build that first."
            )


def refuse_other_columns(tools: Tools, graph: Graph, table: Table, draft: Manifest) -> None:
    """Raise a DataError if a function gave a fresh partition other columns than it gave this."""
    root = graph.listing(table).source
    is_lenient = root.has_files and root.first_table.infers_columns  # records may lack keys
    problems = {}
    for other in tools.lake.manifests(table.source, table.name) if draft.counts.rows else ():
        if (
            other.schema_key == draft.schema_key
            and other.counts.rows
            and other.address != draft.address
        ):
            try:
                agreed_schema(
                    table.inferred_from, [other.stored_schema, draft.stored_schema], is_lenient
                )
            except DataError as error:
                problems[other.address] = f"{error} The earlier batch is in {other.address}."
    statuses = partition_statuses(tools.inputs, tools.lake, graph, [table]) if problems else {}
    for address in problems.keys() & statuses.keys():
        if statuses[address].has_current_rows:
            raise DataError(problems[address])
