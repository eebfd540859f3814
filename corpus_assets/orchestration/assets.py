"""Define an asset for `raw` and for each table of a source, with its partitions and checks.

The checks belong to the asset's own step, because they run on staged files: a partition that fails
one is neither published nor reported as materialized.
"""

import warnings
from collections.abc import Iterator
from functools import cache

import dagster as dg
from pydantic import Field

from corpus_assets.config import Config
from corpus_assets.errors import CorpusError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.orchestration.code_references import code_references
from corpus_assets.orchestration.events import Reporter
from corpus_assets.orchestration.failures import raise_if_any
from corpus_assets.orchestration.freshness import UP_TO_DATE, UP_TO_DATE_DESCRIPTION, AssetFreshness
from corpus_assets.orchestration.keys import BUILD_JOB, PARTITION_TAG, asset_key, code_version
from corpus_assets.orchestration.logs import LogObserver
from corpus_assets.orchestration.metadata import table_metadata
from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.resources import RESOURCE_KEYS, compute_for
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.downloads import ask_about
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.build.scheduler import build_in_order
from corpus_assets.pipeline.build.versioning import end_build
from corpus_assets.pipeline.checks.running import checks_for
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.staleness import Freshness, partition_statuses
from corpus_assets.spec.methods import Dependency
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed_keys

_Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult | dg.AssetCheckEvaluation]


class BuildOptions(dg.Config):
    """Say how an asset's partition is materialized."""

    force: bool = Field(default=False, description="Rebuild even if the partition is fresh.")


def assets_of(graph: Graph) -> list[dg.AssetsDefinition]:
    """Define all assets, with the partitions that a graph has."""
    defined = cache(lambda source: source and partitions_definition(graph.listings[source]))
    with warnings.catch_warnings():
        # Checks by partition are a preview, and code references a beta. Users cannot act on that.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        return [_asset(graph, t, defined(t.partitioned_by)) for t in graph.config.assets.values()]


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
        metadata=table_metadata(project, table)
        | {"dagster/code_references": code_references(project, table)},
        skippable=True,
    )
    checks = [
        dg.AssetCheckSpec(
            check.name,
            asset=key,
            description=check.description,
            blocking=check.blocking,
            partitions_def=partitions,
        )
        for check in checks_for(source, table)
    ]
    checks += [dg.AssetCheckSpec(UP_TO_DATE, asset=key, description=UP_TO_DATE_DESCRIPTION)]

    @dg.multi_asset(
        name=f"{table.source}__{table.name}",
        specs=[spec],
        check_specs=checks,
        partitions_def=partitions,
        group_name=table.source,
        required_resource_keys=RESOURCE_KEYS,
        can_subset=True,
    )
    def step(context: dg.AssetExecutionContext, config: BuildOptions) -> _Results:
        problems = list[str]()
        try:
            compute = compute_for(project, context.resources, LogObserver(context.log))
            now = Graph.of(compute.config, compute.inputs, compute.catalog.lake, [table.source])
            reporter = Reporter.in_run(context.op_execution_context, compute, now)
            if key in context.selected_asset_keys:
                outcomes = _build(context, compute, now, table, config.force)
            else:
                outcomes = _check_alone(context, compute, now, table)
            for outcome in outcomes:
                if outcome.failure is not None:
                    problems.append(f"{outcome.address}: {outcome.failure}")
                if outcome.address.table_id == table.id:
                    yield from _results(context, reporter, table, outcome)
                else:
                    reporter.outcome(outcome)
            if problems or not _is_read_later(context, project, table):
                end_build(compute.config, compute.inputs, reporter.lake)
            if UP_TO_DATE in _selected_checks(context):
                statuses = partition_statuses(compute.inputs, reporter.lake, now, [table])
                found = AssetFreshness.of(context.instance, table, statuses)
                yield _as_result(found.evaluation(reporter))
        except CorpusError as error:
            problems.append(str(error))
        raise_if_any(problems)

    return step


def _is_read_later(context: dg.AssetExecutionContext, config: Config, table: Table) -> bool:
    """Tell whether a later step of the run reads this table, and so will make the version."""
    readers = (t for t in config.tables.values() if any(d.id == table.id for d in t.dependencies))
    return any(asset_key(reader) in (context.run.asset_selection or ()) for reader in readers)


def _edge(table: Table, other: Dependency) -> dg.AssetDep:
    reads_all = table.partitioned_by and other.partitions != "same"
    mapping = dg.AllPartitionMapping() if reads_all else None
    return dg.AssetDep([other.source, other.table], partition_mapping=mapping)


def _selected_checks(context: dg.AssetExecutionContext) -> set[str]:
    return {check.name for check in context.selected_asset_check_keys}


def _results(
    context: dg.AssetExecutionContext, reporter: Reporter, table: Table, outcome: Outcome
) -> _Results:
    """Give Dagster what became of a partition of the step's own table."""
    results = [r for r in outcome.results if r.check.name in _selected_checks(context)]
    if asset_key(table) not in context.selected_asset_keys:
        # An AssetCheckResult cannot name its partition, and this run may be checking them all.
        yield from reporter.evaluations(outcome.address, results)
        return
    if outcome.manifest:
        yield dg.MaterializeResult(
            metadata=reporter.metadata(outcome.manifest, outcome),
            data_version=dg.DataVersion(outcome.manifest.digest),
            # Dagster looked at the upstream before the step, which may have rebuilt the upstream.
            tags=reporter.upstream_tags(table),
        )
    yield from map(_as_result, reporter.evaluations(outcome.address, results))


def _as_result(found: dg.AssetCheckEvaluation) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=found.check_name,
        passed=found.passed,
        severity=found.severity,
        description=found.description,
        metadata=found.metadata,
    )


def _build(
    context: dg.AssetExecutionContext, compute: Compute, graph: Graph, table: Table, force: bool
) -> Iterator[Outcome]:
    """Make the run's partition fresh, with its upstream if need be."""
    listed = graph.listing(table).with_waiting
    partition = listed.get(str(context.partition_key)) if table.partitioned_by else WHOLE
    if partition is None:  # Dagster pairs every month with every shard.
        context.log.info("No file belongs to this pair of month and shard.")
        return
    if table.name == RAW:
        ask_about(compute.inputs, partition, context.log.warning)
    address = table.address(partition.id)
    steps = dict.fromkeys(_due_upstream(compute, graph, address), False) | {address: force}
    yield from build_in_order(compute, graph, steps, set())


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
) -> Iterator[Outcome]:
    """Run only the checks. The UI's button names no partition, and then all are checked."""
    if _selected_checks(context) == {UP_TO_DATE}:
        return
    wanted = context.run.tags.get(PARTITION_TAG)
    with compute.builder() as builder:
        for partition in graph.partitions(table):
            if wanted in (None, partition.id.key) or partition == WHOLE:
                yield builder.check(graph, table.address(partition.id))
