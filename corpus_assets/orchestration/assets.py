"""One partitioned asset for `raw` and for each table of a source, with its checks.

The checks belong to the asset's own step, because they run on staged files: a partition that fails
one is neither published nor reported as materialized.
"""

import warnings
from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from corpus_assets.config import Source
from corpus_assets.inputs.listing import WHOLE, Listing
from corpus_assets.orchestration.metadata import (
    RAW_METADATA,
    materialization_metadata,
    table_metadata,
)
from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.reporting import asset_key, check_result
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.checks.builtin import CheckResult, checks_for
from corpus_assets.pipeline.plan.orphans import full_listing
from corpus_assets.pipeline.plan.raw import RAW_VERSION
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import printable

_Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]
_RESOURCES = {"corpus_inputs", "corpus_lake", "corpus_compute", "corpus_claim"}


class BuildOptions(dg.Config):
    force: bool = Field(default=False, description="Rebuild even if the partition is fresh.")


def op_name(source: str, asset: str) -> str:
    return f"{source}__{asset}"


def source_assets(listing: Listing, is_final: bool) -> list[dg.AssetsDefinition]:
    """Unless the listing is final, a step lists the source again, and this time asks the lake."""
    source, partitions = listing.source, partitions_definition(listing)
    raw = dg.AssetSpec(
        asset_key(source.name, RAW),
        description="The partition's input files, found, fetched and fingerprinted.",
        code_version=str(RAW_VERSION),
        kinds={source.kind.name},
        metadata=RAW_METADATA,
    )
    specs = [raw, *(_table_spec(listing, table) for table in source.tables.values())]
    return [
        _asset(listing, is_final, spec, partitions if source.is_partitioned(name) else None)
        for name, spec in zip(source.asset_names, specs, strict=True)
    ]


def _table_spec(listing: Listing, table: Table) -> dg.AssetSpec:
    source = listing.source.name
    return dg.AssetSpec(
        asset_key(source, table.name),
        deps=[
            *(asset_key(source, need) for need in table.needs),
            *(asset_key(other, table.upstream) for other in table.other_sources),
        ],
        description=table.description,
        code_version=str(table.version),
        kinds={"parquet", "duckdb"},
        metadata=table_metadata(listing.source, table, listing.dimensions),
    )


def _check_specs(
    key: dg.AssetKey, source: Source, partitions: dg.PartitionsDefinition[str] | None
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
            for check in checks_for(source, key.path[-1])
        ]


def _asset(
    listing: Listing,
    is_final: bool,
    spec: dg.AssetSpec,
    partitions: dg.PartitionsDefinition[str] | None,
) -> dg.AssetsDefinition:
    source, name = spec.key.path

    @dg.multi_asset(
        name=op_name(source, name),
        specs=[spec.replace_attributes(skippable=True)],
        check_specs=_check_specs(spec.key, listing.source, partitions),
        partitions_def=partitions,
        group_name=source,
        required_resource_keys=_RESOURCES,
        can_subset=True,
    )
    def step(context: dg.AssetExecutionContext, config: BuildOptions) -> _Results:
        resources = context.resources
        now, builder = listing, resources.corpus_compute
        if not is_final:
            now = full_listing(resources.corpus_inputs, resources.corpus_lake, listing.source)
        if spec.key in context.selected_asset_keys:
            yield from _materialize(context, builder, now, spec.key, config.force)
        else:
            yield from _check_alone(context, builder, now, spec.key)

    return step


def _materialize(
    context: dg.AssetExecutionContext,
    builder: Builder,
    listing: Listing,
    key: dg.AssetKey,
    force: bool,
) -> _Results:
    is_partitioned = listing.source.is_partitioned(key.path[-1])
    partition = listing.with_waiting.get(str(context.partition_key)) if is_partitioned else WHOLE
    if partition is None:  # Dagster pairs every month with every shard
        context.log.info("No file belongs to this pair of month and shard.")
        return
    outcome = builder.materialize(listing, key.path[-1], partition, force)
    if outcome.manifest:
        places = context.resources.corpus_inputs, context.resources.corpus_lake, listing.source
        yield dg.MaterializeResult(
            asset_key=key,
            metadata=materialization_metadata(*places, outcome.manifest, outcome),
            data_version=dg.DataVersion(outcome.manifest.digest),
        )
    yield from _selected_results(context, key, outcome.verdicts)
    if outcome.failure is not None:
        raise dg.Failure(printable(f"{outcome.address}: {outcome.failure}"), allow_retries=False)


def _check_alone(
    context: dg.AssetExecutionContext, builder: Builder, listing: Listing, key: dg.AssetKey
) -> _Results:
    """The UI's button for checks names no partition, and then all of them are checked."""
    wanted = context.run.tags.get("dagster/partition")
    partitions = (
        p for p in listing.partitions_of(key.path[-1]) if wanted in (None, p.id.key) or p is WHOLE
    )
    yield from _selected_results(context, key, builder.check(listing, key.path[-1], partitions))


def _selected_results(
    context: dg.AssetExecutionContext, key: dg.AssetKey, verdicts: list[CheckResult]
) -> _Results:
    selected = {check.name for check in context.selected_asset_check_keys}
    return (check_result(key, verdict) for verdict in verdicts if verdict.check.name in selected)
