"""Bring a Dagster instance in line with the lake.

By itself Dagster misses changed files and settings, deleted tables, builds under another
DAGSTER_HOME, and the end of a run whose process was killed.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.changes import state_of
from corpus_assets.orchestration.events import Reporter
from corpus_assets.orchestration.failures import MOST_PER_RUN, record_failed_run
from corpus_assets.orchestration.freshness import GONE, UP_TO_DATE, AssetFreshness, Verdict
from corpus_assets.orchestration.keys import (
    BUILD_JOB,
    BUILD_OP,
    PARTITION_TAG,
    asset_key,
    code_version,
    escaped_name,
    partition_key,
)
from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.run_locks import abandoned_run_locks, has_run_lock
from corpus_assets.orchestration.undocumented import CODE_VERSION, DATA_VERSION, tags_of
from corpus_assets.pipeline.checks.context import CheckContext
from corpus_assets.pipeline.checks.running import recorded_results
from corpus_assets.pipeline.plan.reasons import recipe_changes
from corpus_assets.pipeline.plan.recipes import recipe_for
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import LakeStatus, status_of
from corpus_assets.pipeline.plan.tasks import select_assets
from corpus_assets.pipeline.plan.upgrades import effective_recipe
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.workers import Workers

UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED", "CANCELING")
]
EVERYTHING = "*"  # the key in `synced` for the whole project
_KEYS_PER_QUERY = 200


def fail_killed_runs(instance: dg.DagsterInstance) -> None:
    """Mark as failed the unfinished runs whose process is gone."""
    for path in abandoned_run_locks(undocumented.home_of(instance)):
        run = instance.get_run_by_id(path.name)
        if run and not run.is_finished:
            undocumented.fail_run(instance, run, "Its process was killed, or ended without a word.")
        path.unlink(missing_ok=True)


def sync_with_lake(
    config: Config,
    instance: dg.DagsterInstance,
    synced: dict[str, str],
    seconds: float,
    location: str | None = None,
) -> bool:
    """Report for some seconds what Dagster has wrong, each asset's `up_to_date` check first.

    `synced` remembers the assets that need no look until they change, and is updated. Return
    False if nothing has changed since the last call that got to its end.
    """
    inputs, lake, started = replace(Inputs.of(config), remembered={}), Lake.of(config), time.time()
    # Runs are listed before and after reading the lake, since one may start or end meanwhile.
    busy = _busy(config, instance)
    state = digest_of([state_of(config, inputs, lake, instance), sorted(map(str, busy))])[:16]
    if synced.get(EVERYTHING) == state:
        return False
    synced.pop(EVERYTHING, None)
    status = status_of(config, inputs, lake, config.sources)
    busy |= _busy(config, instance)
    reporter = Reporter(status.graph, inputs, lake, instance, undocumented.runless_logger(instance))
    sync = _Sync(reporter, status, started, time.time() + seconds, location)
    assets = [AssetFreshness.of(instance, t, status.partitions) for t in config.assets.values()]
    for asset in (asset for asset in assets if asset.is_untouched or not asset.passed):
        sync.report_check(asset)
    for asset in (asset for asset in assets if not asset.is_untouched):
        table = asset.table
        if synced.get(table.id) != sync.fingerprint(asset):
            busy |= _busy(config, instance)
            idle = [a for a in asset.verdicts if busy.isdisjoint([table.id, (a.partition.key,)])]
            if not sync.report_partitions(asset, idle):
                return True
            if len(idle) < len(asset.verdicts):
                continue
            synced[table.id] = sync.fingerprint(asset)
        sync.report_check(asset)
    synced[EVERYTHING] = state
    return True


def _busy(config: Config, instance: dg.DagsterInstance) -> set[str | tuple[str]]:
    """Find the tables, and the partition keys as tuples, that unfinished runs will report on."""
    busy = set[str | tuple[str]]()
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
        run = record.dagster_run
        if run.job_name == BUILD_JOB:
            busy.update(table.id for table in _built_by(config, run))
        elif _has_our_assets(config, instance, run):
            # The empty key stands for the unpartitioned tables that the run may have selected.
            busy.update([(run.tags.get(PARTITION_TAG, ""),), ("",)])
    return busy


def _has_our_assets(config: Config, instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    if run.asset_selection:
        return not run.asset_selection.isdisjoint(map(asset_key, config.assets.values()))
    is_ours = run.job_name.startswith(("build_", "__ASSET_JOB"))
    return is_ours or has_run_lock(undocumented.home_of(instance), run.run_id)


def _built_by(config: Config, run: dg.DagsterRun) -> list[Table]:
    ops: Any = run.run_config.get("ops", {})
    try:
        named = select_assets(config, ops.get(BUILD_OP, {}).get("config", {}).get("sources", []))
    except ConfigError:  # corpus.toml no longer has a table that the run names.
        named = list(config.assets.values())
    return config.with_upstream(named)


def _latest_records(
    fetch: Callable[..., dg.EventRecordsResult], table: Table, keys: Collection[str]
) -> dict[str, dg.EventLogRecord]:
    """Find the latest materialization or observation of each of these partitions that has any."""
    found, cursor = dict[str, dg.EventLogRecord](), None
    while unfound := [key for key in keys if key not in found]:
        own = unfound if table.partitioned_by else None
        wanted = dg.AssetRecordsFilter(asset_key(table), asset_partitions=own)
        page = fetch(wanted, len(unfound), cursor)
        for record in page.records:
            found.setdefault(record.partition_key or "", record)
        if not page.has_more:
            break
        cursor = page.cursor
    return found


@dataclass(frozen=True)
class _Sync:
    reporter: Reporter
    status: LakeStatus
    started: float
    deadline: float
    location: str | None

    def fingerprint(self, asset: AssetFreshness) -> str:
        """Hash what the lake and Dagster have of an asset."""
        key, reporter = asset_key(asset.table), self.reporter
        manifests = (self.status.partitions[address].manifest for address in asset.verdicts)
        lakes = asset.fingerprint, [manifest and manifest.digest for manifest in manifests]
        latest, run_id = reporter.latest(key), undocumented.last_run_id(reporter.instance, key)
        version = code_version(reporter.graph.config, reporter.inputs, asset.table)
        return digest_of([lakes, latest and latest.storage_id, run_id, version])[:16]

    def report_check(self, asset: AssetFreshness) -> None:
        """Report `up_to_date`, unless Dagster has this result for the latest materialization."""
        key, instance = asset_key(asset.table), self.reporter.instance
        reported_at, known = undocumented.latest_result(instance, dg.AssetCheckKey(key, UP_TO_DATE))
        if reported_at > self.started or (asset.is_untouched and not reported_at):
            return
        target = undocumented.check_target(self.reporter.latest(key))
        is_current = known and known.target_materialization_data == target
        if not (known and is_current and known.metadata["fingerprint"].value == asset.fingerprint):
            self.reporter.log(asset.evaluation(self.reporter))

    def report_partitions(self, asset: AssetFreshness, addresses: list[Address]) -> bool:
        """Report the partitions that Dagster has wrong, and return whether the time was enough."""
        table, instance, rest = asset.table, self.reporter.instance, iter(addresses)
        red, to_fail = self._red(table, addresses), dict[str, str]()
        is_done = True
        while is_done and (some := list(islice(rest, _KEYS_PER_QUERY))):
            keys = [address.partition.key for address in some]
            built = _latest_records(instance.fetch_materializations, table, keys)
            observed = _latest_records(instance.fetch_observations, table, keys)
            for address, key in zip(some, keys, strict=True):
                verdict, record = asset.verdicts[address], built.get(key)
                if time.time() > self.deadline or len(to_fail) == MOST_PER_RUN:
                    is_done = False
                    break
                if record and record.timestamp > self.started:
                    continue  # A run has built the partition since the lake was read.
                if self._restore(address, verdict, record, key in red):
                    red.discard(key)
                    observed.pop(key, None)
                self._observe(address, verdict, record, observed.get(key))
                if verdict.is_error and key not in red:
                    to_fail[key] = verdict.why
        if to_fail:
            record_failed_run(instance, table, to_fail, self.location)
        return is_done

    def _red(self, table: Table, addresses: list[Address]) -> set[str]:
        """Find the keys of the partitions that Dagster shows as failed."""
        key, instance = asset_key(table), self.reporter.instance
        if table.partitioned_by:
            definition = partitions_definition(self.status.graph.listing(table))
            keys = [address.partition.key for address in addresses]
            shown = instance.get_status_by_partition(key, keys, definition) or {}
            return {own for own, state in shown.items() if state and state.name == "FAILED"}
        latest, run_id = self.reporter.latest(key), undocumented.last_run_id(instance, key)
        if not run_id or (latest and latest.run_id == run_id):
            return set()
        run = instance.get_run_by_id(run_id)
        return {""} if run and run.is_failure else set()

    def _restore(
        self, address: Address, verdict: Verdict, record: dg.EventLogRecord | None, is_red: bool
    ) -> bool:
        """Report a published partition and its checks if Dagster lacks them. Return if it did."""
        reporter, graph = self.reporter, self.status.graph
        manifest = self.status.partitions[address].manifest
        table = graph.config.assets[address.table_id]
        if manifest is None or verdict.state == GONE:
            return False
        is_fresh, tags = verdict.state == Freshness.FRESH, tags_of(record)
        version = code_version(graph.config, reporter.inputs, table)
        is_wrong = is_red or tags.get(CODE_VERSION) != version
        if tags.get(DATA_VERSION) == manifest.digest and not (is_fresh and is_wrong):
            return False
        if reporter.lake.manifest(address) != manifest:
            return False
        reporter.materialization(manifest, None, not is_fresh and self._differs(table, manifest))
        folders = reporter.lake.folders(address)
        subject = CheckContext(reporter.inputs, reporter.lake, graph, manifest, folders, Workers(1))
        for evaluation in reporter.evaluations(address, recorded_results(subject)):
            reporter.log(evaluation)
        return True

    def _differs(self, table: Table, manifest: Manifest) -> bool:
        """Tell whether a partition was made with other code or settings than the table now has."""
        graph = self.status.graph
        partition = graph.listing(table).partitions.get(manifest.address.partition.key, WHOLE)
        if table.name == RAW:
            return False
        now = recipe_for(
            self.reporter.inputs, graph.config.source(table.source), table, partition, []
        )
        built = effective_recipe(self.reporter.inputs, self.reporter.lake, table, manifest)
        return bool(recipe_changes(table, built, now))

    def _observe(
        self,
        address: Address,
        verdict: Verdict,
        built: dg.EventLogRecord | None,
        observed: dg.EventLogRecord | None,
    ) -> None:
        """Put a partition's state on its page, if that has changed since it was materialized."""
        shown = Verdict(Freshness.FRESH.value if built else Freshness.MISSING.value)
        if observed and observed.asset_observation:
            metadata = observed.asset_observation.metadata
            if "state" in metadata and not (built and built.storage_id > observed.storage_id):
                shown = Verdict(*(str(metadata[name].value) for name in Verdict._fields))
        if verdict != shown and (built or observed or verdict.state != Freshness.FRESH):
            name = escaped_name(address.partition)
            self.reporter.log(
                dg.AssetObservation(
                    asset_key(address),
                    description=f"The partition's state is now: {verdict.state}.",
                    partition=partition_key(address.partition),
                    metadata=verdict._asdict() | ({"file": name} if name else {}),
                )
            )
