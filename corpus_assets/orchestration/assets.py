"""Define an asset for `raw` and for each table of a source, with its partitions and checks.

The checks belong to the asset's own step, because they run on staged files: a partition that fails
one is neither published nor reported as materialized.
"""

import warnings
from collections.abc import Iterator
from functools import cache

import dagster as dg
from pydantic import Field

from corpus_assets.errors import CorpusError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.orchestration import freshness
from corpus_assets.orchestration.events import Reporter, problem_metadata, severity_of
from corpus_assets.orchestration.keys import BUILD_JOB, PARTITION_TAG, asset_key
from corpus_assets.orchestration.logs import LogObserver
from corpus_assets.orchestration.metadata import materialization_metadata, table_metadata
from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.resources import RESOURCE_KEYS, compute_for
from corpus_assets.orchestration.versions import code_version
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.scheduler import build_in_order
from corpus_assets.pipeline.checks.context import Check, CheckResult
from corpus_assets.pipeline.checks.running import checks_for
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.staleness import Freshness, partition_statuses
from corpus_assets.spec.methods import Dependency
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed_keys, printable

_Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


class BuildOptions(dg.Config):
    """Say how an asset's partition is materialized."""

    force: bool = Field(default=False, description="Rebuild even if the partition is fresh.")


def assets_of(graph: Graph) -> list[dg.AssetsDefinition]:
    """Define all assets, with the partitions that a graph has."""
    defined = cache(lambda source: source and partitions_definition(graph.listings[source]))
    return [_asset(graph, t, defined(t.partitioned_by)) for t in graph.config.assets.values()]


def _check_specs(
    key: dg.AssetKey, checks: list[Check], partitions: dg.PartitionsDefinition[str] | None
) -> list[dg.AssetCheckSpec]:
    with warnings.catch_warnings():
        # Checks per partition are a preview feature, and nothing that a user could act on.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        return [
            dg.AssetCheckSpec(
                check.name,
                asset=key,
                description=check.description,
                blocking=check.blocking,
                partitions_def=partitions,
            )
            for check in checks
        ] + [dg.AssetCheckSpec(freshness.UP_TO_DATE, asset=key, description=freshness.DESCRIPTION)]


def _asset(
    graph: Graph, table: Table, partitions: dg.PartitionsDefinition[str] | None
) -> dg.AssetsDefinition:
    project, key = graph.config, asset_key(table)
    source = project.source(table.source)
    spec = dg.AssetSpec(
        key,
        deps={other.id: _edge(table, other) for other in table.dependencies}.values(),
        description=table.description,
        code_version=code_version(project, Inputs.of(project), table),
        kinds={source.kind.name} if table.name == RAW else {"parquet", "duckdb"},
        metadata=table_metadata(project, table),
        skippable=True,
    )

    @dg.multi_asset(
        name=f"{table.source}__{table.name}",
        specs=[spec],
        check_specs=_check_specs(key, checks_for(source, table), partitions),
        partitions_def=partitions,
        group_name=table.source,
        required_resource_keys=RESOURCE_KEYS,
        can_subset=True,
    )
    def step(context: dg.AssetExecutionContext, config: BuildOptions) -> _Results:
        try:
            compute = compute_for(project, context.resources, LogObserver(context.log))
            now = Graph.of(compute.config, compute.inputs, compute.catalog.lake, [table.source])
            problems = list[str]()
            if key in context.selected_asset_keys:
                yield from _materialize(context, compute, now, table, config.force, problems)
            else:
                yield from _check_alone(context, compute, now, table)
            yield from _up_to_date(context, compute, now, table)
        except CorpusError as error:
            problems = [str(error)]
        if problems:
            raise dg.Failure(printable("\n".join(problems)), allow_retries=False)

    return step


def _edge(table: Table, other: Dependency) -> dg.AssetDep:
    reads_all = table.partitioned_by and other.partitions != "same"
    mapping = dg.AllPartitionMapping() if reads_all else None
    return dg.AssetDep([other.source, other.table], partition_mapping=mapping)


def _materialize(
    context: dg.AssetExecutionContext,
    compute: Compute,
    graph: Graph,
    table: Table,
    force: bool,
    problems: list[str],
) -> _Results:
    """Make the run's partition fresh, with its upstream if need be. Failures go to `problems`."""
    listed, lake = graph.listing(table).with_waiting, compute.catalog.lake
    partition = listed.get(str(context.partition_key)) if table.partitioned_by else WHOLE
    if partition is None:  # Dagster pairs every month with every shard
        context.log.info("No file belongs to this pair of month and shard.")
        return
    address = table.address(partition.id)
    steps = dict.fromkeys(_due_upstream(compute, graph, address), False) | {address: force}
    reporter = Reporter.in_run(context.op_execution_context, compute)
    for outcome in build_in_order(compute, graph, steps, set()):
        if outcome.failure is not None:
            problems.append(f"{outcome.address}: {outcome.failure}")
        if outcome.address != address:
            reporter.outcomes([outcome])
            continue
        if manifest := outcome.manifest:
            yield dg.MaterializeResult(
                asset_key=asset_key(table),
                metadata=materialization_metadata(compute.inputs, lake, table, manifest, outcome),
                data_version=dg.DataVersion(manifest.digest),
                tags=reporter.upstream_tags(table),  # Dagster took its own before the step began
            )
        yield from _selected_results(context, table, outcome.results)


def _due_upstream(compute: Compute, graph: Graph, address: Address) -> list[Address]:
    """List what has to be built first, or raise a DataError if that has other partitions."""
    needed = graph.with_upstream([address]) - {address}
    tables = {other.table_id: graph.config.assets[other.table_id] for other in needed}
    statuses = partition_statuses(compute.inputs, compute.catalog.lake, graph, tables.values())
    due = [at for at, own in statuses.items() if at in needed and own.state != Freshness.FRESH]
    if others := [at for at in due if at.partition != address.partition]:
        raise DataError(
            f"{address} needs other partitions that are not fresh: "
            f"{listed_keys(map(str, others))}. Launch the job {BUILD_JOB}, or run `corpus build`, "
            "which build all in order."
        )
    return due


def _check_alone(
    context: dg.AssetExecutionContext, compute: Compute, graph: Graph, table: Table
) -> _Results:
    """Run only the checks. The UI's button names no partition, and then all are checked."""
    if {check.name for check in context.selected_asset_check_keys} == {freshness.UP_TO_DATE}:
        return
    wanted = context.run.tags.get(PARTITION_TAG)
    chosen = (p for p in graph.partitions(table) if wanted in (None, p.id.key) or p == WHOLE)
    with compute.builder() as builder:
        results = builder.check(graph, (table.address(p.id) for p in chosen))
    yield from _selected_results(context, table, results)


def _selected_results(
    context: dg.AssetExecutionContext, table: Table, results: list[CheckResult]
) -> _Results:
    selected = {check.name for check in context.selected_asset_check_keys}
    for result in (result for result in results if result.check.name in selected):
        yield dg.AssetCheckResult(
            asset_key=asset_key(table),
            check_name=result.check.name,
            passed=result.problem is None,
            severity=severity_of(result),
            metadata=problem_metadata(result),
        )


def _up_to_date(
    context: dg.AssetExecutionContext, compute: Compute, graph: Graph, table: Table
) -> _Results:
    if any(check.name == freshness.UP_TO_DATE for check in context.selected_asset_check_keys):
        statuses = partition_statuses(compute.inputs, compute.catalog.lake, graph, [table])
        found = freshness.AssetFreshness.of(context.instance, table, statuses)
        yield dg.AssetCheckResult(
            asset_key=asset_key(table),
            check_name=freshness.UP_TO_DATE,
            passed=found.passed,
            severity=found.severity,
            description=found.summary,
            metadata=found.metadata(),
        )
