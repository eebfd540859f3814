"""One partitioned asset for `raw` and for each table of a source, with its checks.

The checks belong to the asset's own step, because they run on staged files: a partition that fails
one is neither published nor reported as materialized.
"""

import warnings
from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.reporting import LogObserver, asset_key, check_result, metadata_of
from corpus_assets.pipeline.builder import Builder
from corpus_assets.pipeline.checks import Verdict, checks_for
from corpus_assets.pipeline.raw import RAW_RECIPE
from corpus_assets.spelling import printable
from corpus_assets.storage.listing import WHOLE, Listing
from corpus_assets.tables import RAW, Table

_Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]
_RESOURCES = {
    "corpus_inputs",
    "corpus_lake",
    "corpus_catalog",
    "corpus_compute",
    "corpus_observer",
    "corpus_claim",
}


class BuildOptions(dg.Config):
    force: bool = Field(default=False, description="Rebuild even if the partition is fresh.")


def op_name(source: str, asset: str) -> str:
    return f"{source}__{asset}"


def source_assets(listing: Listing) -> list[dg.AssetsDefinition]:
    source, partitions = listing.source, partitions_definition(listing)
    raw = dg.AssetSpec(
        asset_key(source.name, RAW),
        description="The partition's input files, found and fingerprinted.",
        code_version=str(RAW_RECIPE.code_version),
        kinds={source.kind.name},
    )
    assets = [_asset(listing, raw, partitions, [])]
    for table in source.tables.values():
        spec = _table_spec(listing, table)
        own = partitions if table.is_partitioned else None
        assets.append(_asset(listing, spec, own, _check_specs(spec.key, table, own)))
    return assets


def _table_spec(listing: Listing, table: Table) -> dg.AssetSpec:
    columns = [
        dg.TableColumn(column.name, str(column.type), column.description)
        for column in table.stored_columns(listing.dimensions)
    ]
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
        metadata={
            "dagster/column_schema": dg.TableSchema(columns),
            "dagster/table_name": f"{source}.{table.name}",
        },
    )


def _check_specs(
    key: dg.AssetKey, table: Table, partitions: dg.PartitionsDefinition[str] | None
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
            for check in checks_for(table)
        ]


def _asset(
    listing: Listing,
    spec: dg.AssetSpec,
    partitions: dg.PartitionsDefinition[str] | None,
    check_specs: list[dg.AssetCheckSpec],
) -> dg.AssetsDefinition:
    source, name = spec.key.path

    @dg.multi_asset(
        name=op_name(source, name),
        specs=[spec.replace_attributes(skippable=True)],
        check_specs=check_specs,
        partitions_def=partitions,
        group_name=source,
        required_resource_keys=_RESOURCES,
        can_subset=True,
    )
    def step(context: dg.AssetExecutionContext, config: BuildOptions) -> _Results:
        resources = context.resources
        with resources.corpus_compute.workers() as workers:
            observer = resources.corpus_observer or LogObserver(context.log)
            inputs, lake = resources.corpus_inputs, resources.corpus_lake
            builder = Builder(inputs, lake, resources.corpus_catalog, workers, observer)
            if spec.key in context.selected_asset_keys:
                yield from _materialize(context, builder, listing, spec.key, config.force)
            else:
                yield from _check_alone(context, builder, listing, spec.key)

    return step


def _materialize(
    context: dg.AssetExecutionContext,
    builder: Builder,
    listing: Listing,
    key: dg.AssetKey,
    force: bool,
) -> _Results:
    is_partitioned = listing.source.is_partitioned(key.path[-1])
    partition = listing.partitions.get(str(context.partition_key)) if is_partitioned else WHOLE
    if partition is None:  # Dagster pairs every month with every shard
        context.log.info("No file belongs to this pair of month and shard.")
        return
    outcome = builder.materialize(listing, key.path[-1], partition, force)
    if outcome.manifest:
        yield dg.MaterializeResult(
            asset_key=key,
            metadata=metadata_of(outcome.manifest, outcome.seconds),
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
    context: dg.AssetExecutionContext, key: dg.AssetKey, verdicts: list[Verdict]
) -> _Results:
    selected = {check.name for check in context.selected_asset_check_keys}
    return (check_result(key, verdict) for verdict in verdicts if verdict.check.name in selected)
