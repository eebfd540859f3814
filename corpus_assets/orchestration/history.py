"""Keep a Dagster instance true to the lake.

It can miss builds under another DAGSTER_HOME, all builds before its database was deleted, and the
end of a run whose process was killed.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from uuid import uuid4

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration.connections import keeping_connections
from corpus_assets.orchestration.home import dagster_home, home_lock
from corpus_assets.orchestration.metadata import materialization_metadata
from corpus_assets.orchestration.partitions import reload_if_changed
from corpus_assets.orchestration.reporting import asset_key
from corpus_assets.orchestration.run_locks import abandoned_run_locks, run_lock
from corpus_assets.pipeline.plan.graph import Graph

_SENSOR_SECONDS = 30
_EVENTS_PER_TICK = 200
# Capturing output per step would redirect the terminal that the progress bars draw on.
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def unreported(config: Config, instance: dg.DagsterInstance) -> Iterator[dg.AssetMaterialization]:
    """Yield a materialization for each published partition that Dagster does not know of."""
    inputs, lake = Inputs.of(config), Lake.of(config)
    for table in config.assets.values():
        key = asset_key(table.source, table.name)
        known = instance.get_materialized_partitions(key)
        if not table.partitioned_by and instance.get_latest_materialization_event(key):
            continue
        for manifest in lake.manifests(table.source, table.name):
            if manifest.address.partition.key not in known:
                yield dg.AssetMaterialization(
                    key,
                    description="Found in the lake.",
                    partition=manifest.address.partition.key or None,
                    metadata=materialization_metadata(inputs, lake, table, manifest),
                )


def fail_killed_runs(instance: dg.DagsterInstance) -> None:
    """Mark as failed the unfinished runs whose process is gone."""
    for path in abandoned_run_locks(Path(instance.root_directory)):
        run = instance.get_run_by_id(path.name)
        if run and not run.is_finished:
            instance.report_run_failed(run, "Its process was killed, or ended without a word.")
        path.unlink(missing_ok=True)


@contextmanager
def open_instance(config: Config) -> Iterator[dg.DagsterInstance]:
    """Open the instance in DAGSTER_HOME, and tell it of all that it has missed."""
    home = dagster_home(config)
    with ExitStack() as stack:
        with home_lock(home):  # two processes cannot create the databases at once
            instance = stack.enter_context(
                dg.DagsterInstance.local_temp(str(home), overrides={"compute_logs": _NO_CAPTURE})
            )
            stack.enter_context(keeping_connections(instance))
            with run_lock(home, str(uuid4())):  # so that a kill in here brings us back
                for event in unreported(config, instance):
                    instance.report_runless_asset_event(event)
                fail_killed_runs(instance)
        yield instance


def lake_sensor(config: Config, loaded: Graph) -> dg.SensorDefinition:
    """Define the sensor that keeps the UI in step with the lake and the input files."""

    @dg.sensor(
        minimum_interval_seconds=_SENSOR_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def corpus_lake_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Reports partitions built elsewhere, fails killed runs, and shows new files in the UI."""
        fail_killed_runs(context.instance)
        events = list(islice(unreported(config, context.instance), _EVENTS_PER_TICK))
        if context.code_location_origin:
            reload_if_changed(loaded, context.code_location_origin.location_name)
        return dg.SensorResult(asset_events=events)

    return corpus_lake_sensor
