"""Define an asset for `raw` and for each table of a source, with its partitions and checks.

The checks belong to the asset's own step, because they run on staged files: a partition that fails
one is neither published nor reported as materialized.
"""

import warnings
from collections.abc import Iterable, Iterator
from functools import cache

import dagster as dg
from pydantic import Field

from corpus_assets.inputs.listing import WHOLE
from corpus_assets.orchestration.metadata import materialization_metadata, table_metadata
from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.reporting import asset_key, check_result
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.checks.context import Check, CheckResult
from corpus_assets.pipeline.checks.running import checks_for
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.spec.methods import Dependency
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import printable

_Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]
_RESOURCES = {"corpus_inputs", "corpus_lake", "corpus_compute", "corpus_claim"}


class BuildOptions(dg.Config):
    force: bool = Field(default=False, description="Rebuild even if the partition is fresh.")


def op_name(source: str, asset: str) -> str:
    """Name the op that builds an asset, as run configs know it."""
    return f"{source}__{asset}"


def assets_of(graph: Graph, tables: Iterable[Table], is_final: bool) -> list[dg.AssetsDefinition]:
    """Define these assets. Unless the graph is final, each step lists its sources again."""
    defined = cache(lambda source: source and partitions_definition(graph.listings[source]))
    return [_asset(graph, is_final, table, defined(table.partitioned_by)) for table in tables]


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
        ]


def _asset(
    graph: Graph, is_final: bool, table: Table, partitions: dg.PartitionsDefinition[str] | None
) -> dg.AssetsDefinition:
    source, key = graph.config.source(table.source), asset_key(table.source, table.name)
    spec = dg.AssetSpec(
        key,
        deps={other.id: _edge(table, other) for other in table.dependencies}.values(),
        description=table.description,
        code_version=str(table.version),
        kinds={source.kind.name} if table.name == RAW else {"parquet", "duckdb"},
        metadata=table_metadata(graph.config, table),
        skippable=True,
    )

    @dg.multi_asset(
        name=op_name(table.source, table.name),
        specs=[spec],
        check_specs=_check_specs(key, checks_for(source, table), partitions),
        partitions_def=partitions,
        group_name=table.source,
        required_resource_keys=_RESOURCES,
        can_subset=True,
    )
    def step(context: dg.AssetExecutionContext, config: BuildOptions) -> _Results:
        inputs, lake = context.resources.corpus_inputs, context.resources.corpus_lake
        now = graph if is_final else Graph.of(graph.config, inputs, lake, [table.source])
        if key in context.selected_asset_keys:
            yield from _materialize(context, now, table, config.force)
        else:
            yield from _check_alone(context, now, table)

    return step


def _edge(table: Table, other: Dependency) -> dg.AssetDep:
    reads_all = table.partitioned_by and other.partitions != "same"
    mapping = dg.AllPartitionMapping() if reads_all else None
    return dg.AssetDep(asset_key(other.source, other.table), partition_mapping=mapping)


def _materialize(
    context: dg.AssetExecutionContext, graph: Graph, table: Table, force: bool
) -> _Results:
    listed, key = graph.listing(table).with_waiting, asset_key(table.source, table.name)
    partition = listed.get(str(context.partition_key)) if table.partitioned_by else WHOLE
    if partition is None:  # Dagster pairs every month with every shard
        context.log.info("No file belongs to this pair of month and shard.")
        return
    builder: Builder = context.resources.corpus_compute
    outcome = builder.materialize(graph, table.address(partition.id), force)
    if outcome.manifest:
        places = context.resources.corpus_inputs, context.resources.corpus_lake, table
        yield dg.MaterializeResult(
            asset_key=key,
            metadata=materialization_metadata(*places, outcome.manifest, outcome),
            data_version=dg.DataVersion(outcome.manifest.digest),
        )
    yield from _selected_results(context, key, outcome.results)
    if outcome.failure is not None:
        raise dg.Failure(printable(f"{outcome.address}: {outcome.failure}"), allow_retries=False)


def _check_alone(context: dg.AssetExecutionContext, graph: Graph, table: Table) -> _Results:
    """Run only the checks. The UI's button names no partition, and then all are checked."""
    wanted = context.run.tags.get("dagster/partition")
    chosen = (p for p in graph.partitions(table) if wanted in (None, p.id.key) or p == WHOLE)
    results = context.resources.corpus_compute.check(graph, (table.address(p.id) for p in chosen))
    yield from _selected_results(context, asset_key(table.source, table.name), results)


def _selected_results(
    context: dg.AssetExecutionContext, key: dg.AssetKey, results: list[CheckResult]
) -> _Results:
    selected = {check.name for check in context.selected_asset_check_keys}
    return (check_result(key, result) for result in results if result.check.name in selected)
