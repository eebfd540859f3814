"""Tell Dagster of partitions outside their own asset's step: materializations and check results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.orchestration.keys import asset_key, partition_key
from corpus_assets.orchestration.metadata import Metadata, materialization_metadata
from corpus_assets.orchestration.stored_forms import check_target
from corpus_assets.orchestration.versions import (
    CODE_VERSION,
    DATA_VERSION,
    code_version,
    upstream_tags,
)
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.checks.context import CheckResult
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import printable

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation


def severity_of(result: CheckResult) -> dg.AssetCheckSeverity:
    """Return how grave a check's failure is: an error if the check blocks, or else a warning."""
    return dg.AssetCheckSeverity.ERROR if result.check.blocking else dg.AssetCheckSeverity.WARN


def problem_metadata(result: CheckResult) -> Metadata:
    """Give a check's problem as text. As the description, the UI would render it as Markdown."""
    return {"problem": dg.MetadataValue.text(printable(result.problem))} if result.problem else {}


def latest_records(
    fetch: Callable[..., dg.EventRecordsResult], table: Table, keys: Collection[str]
) -> dict[str, dg.EventLogRecord]:
    """Find the latest materialization or observation of each of these partitions that has any."""
    found, cursor = dict[str, dg.EventLogRecord](), None
    while unfound := [key for key in keys if key not in found]:
        own = unfound if table.partitioned_by else None
        page = fetch(
            dg.AssetRecordsFilter(asset_key(table), asset_partitions=own), len(unfound), cursor
        )
        for record in page.records:
            found.setdefault(record.partition_key or "", record)
        if not page.has_more:
            break
        cursor = page.cursor
    return found


@dataclass(frozen=True)
class Reporter:
    """A reporter logs the events that an asset's own step would, in a run or without one."""

    config: Config
    inputs: Inputs
    lake: Lake
    instance: dg.DagsterInstance
    log: Callable[[Event], None]
    _latest: dict[dg.AssetKey, dg.EventLogRecord | None] = field(default_factory=dict)
    _code_versions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def in_run(cls, context: dg.OpExecutionContext, compute: Compute) -> "Reporter":
        """Make a reporter whose events belong to a step."""
        log = cast(Callable[[Event], None], context.log_event)  # its annotation lacks checks
        return cls(compute.config, compute.inputs, compute.catalog.lake, context.instance, log)

    def outcomes(self, outcomes: Sequence[Outcome]) -> None:
        """Log what became of some partitions, table by table, so that one query serves each."""
        for name in self.config.assets:
            own = [outcome for outcome in outcomes if outcome.address.table_id == name]
            for outcome in own:
                if outcome.manifest:
                    self.materialization(outcome.manifest, outcome)
            self.check_results({o.address: o.results for o in own if o.results})

    def materialization(
        self,
        manifest: Manifest,
        built: Outcome | None = None,
        has_other_settings: bool = False,
    ) -> None:
        """Log a published partition with its versions. Without `built`, it was found there."""
        address, table = manifest.address, self.config.assets[manifest.address.table_id]
        version = f"{manifest.recipe.code_version}-earlier" if has_other_settings else None
        tags = {DATA_VERSION: manifest.digest, CODE_VERSION: version or self.code_version(table)}
        self.log(
            dg.AssetMaterialization(
                key := asset_key(table),
                description=None if built else "Found in the lake.",
                partition=partition_key(address.partition),
                metadata=materialization_metadata(self.inputs, self.lake, table, manifest, built),
                tags=tags | self.upstream_tags(table),
            )
        )
        self._latest.pop(key, None)

    def check_results(self, results: Mapping[Address, Sequence[CheckResult]]) -> None:
        """Log the results of checks on some partitions of a table, for their materializations."""
        if not results:
            return
        table = self.config.assets[next(iter(results)).table_id]
        keys = [address.partition.key for address in results]
        built = latest_records(self.instance.fetch_materializations, table, keys)
        for key, own in zip(keys, results.values(), strict=True):
            target = check_target(built.get(key))
            for result in own:
                self.log(
                    dg.AssetCheckEvaluation(
                        asset_key(table),
                        result.check.name,
                        passed=result.problem is None,
                        metadata=problem_metadata(result),
                        target_materialization_data=target,
                        severity=severity_of(result),
                        blocking=result.check.blocking,
                        partition=key or None,
                    )
                )

    def code_version(self, table: Table) -> str:
        """Return a table's code version, which is worked out once."""
        if table.id not in self._code_versions:
            self._code_versions[table.id] = code_version(self.config, self.inputs, table)
        return self._code_versions[table.id]

    def upstream_tags(self, table: Table) -> dict[str, str]:
        """Record which materializations of its upstream a partition was made after."""
        keys = {asset_key(self.config.assets[other.id]) for other in table.dependencies}
        return upstream_tags({key: self.latest(key) for key in keys})

    def latest(self, key: dg.AssetKey) -> dg.EventLogRecord | None:
        """Return an asset's latest materialization, of any partition."""
        if key not in self._latest:
            records = self.instance.fetch_materializations(key, limit=1).records
            self._latest[key] = records[0] if records else None
        return self._latest[key]
