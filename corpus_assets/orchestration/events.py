"""Tell Dagster what became of partitions: their materializations and their checks' results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import dagster as dg

from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.keys import asset_key, code_version, partition_key
from corpus_assets.orchestration.metadata import (
    Metadata,
    materialization_metadata,
    problem_metadata,
)
from corpus_assets.orchestration.undocumented import CODE_VERSION, DATA_VERSION, Event
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.checks.context import CheckResult
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table


@dataclass(frozen=True)
class Reporter:
    """A reporter logs the events of any asset's partitions, in a run or without one."""

    graph: Graph
    inputs: Inputs
    lake: Lake
    instance: dg.DagsterInstance
    log: Callable[[Event], None]
    _rows: dict[str, dict[str, int]] = field(default_factory=dict)  # by table and partition key

    @classmethod
    def in_run(cls, context: dg.OpExecutionContext, compute: Compute, graph: Graph) -> "Reporter":
        """Make a reporter whose events belong to a step."""
        log = undocumented.step_logger(context)
        return cls(graph, compute.inputs, compute.catalog.lake, context.instance, log)

    def outcome(self, outcome: Outcome) -> None:
        """Log a partition's materialization, unless it failed, and the results of its checks."""
        if outcome.manifest:
            self.materialization(outcome.manifest, outcome)
        for evaluation in self.evaluations(outcome.address, outcome.results):
            self.log(evaluation)

    def materialization(
        self, manifest: Manifest, built: Outcome | None = None, has_other_settings: bool = False
    ) -> None:
        """Log a published partition with its versions. Without `built`, it was found there."""
        config = self.graph.config
        table = config.assets[manifest.address.table_id]
        version = "earlier" if has_other_settings else code_version(config, self.inputs, table)
        self.log(
            dg.AssetMaterialization(
                asset_key(table),
                description=None if built else "Found in the lake.",
                partition=partition_key(manifest.address.partition),
                metadata=self.metadata(manifest, built),
                tags={DATA_VERSION: manifest.digest, CODE_VERSION: version}
                | self.upstream_tags(table),
            )
        )

    def metadata(self, manifest: Manifest, built: Outcome | None) -> Metadata:
        """Describe a published partition, and count the rows that its whole table now has."""
        table = self.graph.config.assets[manifest.address.table_id]
        if table.id not in self._rows:
            listed = {partition.id for partition in self.graph.partitions(table)}
            found = self.lake.manifests(table.source, table.name)
            own = (m for m in found if m.address.partition in listed)
            self._rows[table.id] = {m.address.partition.key: m.counts.rows for m in own}
        self._rows[table.id][manifest.address.partition.key] = manifest.counts.rows
        total = {"dagster/row_count": sum(self._rows[table.id].values())}
        return total | materialization_metadata(self.inputs, self.lake, table, manifest, built)

    def evaluations(
        self, address: Address, results: Sequence[CheckResult]
    ) -> Iterator[dg.AssetCheckEvaluation]:
        """Give the results of checks on a partition, as being about its latest materialization."""
        if not results:
            return
        asset, key = asset_key(address), address.partition.key or None
        target = undocumented.check_target(self.latest(asset, key))
        for result in results:
            blocks = result.check.blocking
            yield (
                dg.AssetCheckEvaluation(
                    asset,
                    result.check.name,
                    passed=result.problem is None,
                    metadata=problem_metadata(result),
                    target_materialization_data=target,
                    severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
                    blocking=blocks,
                    partition=key,
                )
            )

    def upstream_tags(self, table: Table) -> dict[str, str]:
        """Record which materializations of its upstream a partition was made after."""
        tags = dict[str, str]()
        for asset in {dg.AssetKey([other.source, other.table]) for other in table.dependencies}:
            tags |= undocumented.input_tags(asset, self.latest(asset))
        return tags

    def latest(self, asset: dg.AssetKey, key: str | None = None) -> dg.EventLogRecord | None:
        """Return the latest materialization of a partition, or without a key, of the asset."""
        wanted = dg.AssetRecordsFilter(asset, asset_partitions=[key] if key else None)
        return next(iter(self.instance.fetch_materializations(wanted, limit=1).records), None)
