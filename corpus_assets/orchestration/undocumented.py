"""Hold every use of Dagster that its documentation does not cover.

Each function says which feature needs it. test_undocumented.py fails if Dagster changes one.
"""

import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)

from corpus_assets.orchestration.home import OUR_LOCATION
from corpus_assets.orchestration.run_locks import run_lock

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation
DATA_VERSION, CODE_VERSION = "dagster/data_version", "dagster/code_version"
FOUND_IN_LAKE_JOB = "corpus_found_in_lake"


@contextmanager
def create_run(
    instance: dg.DagsterInstance, job: dg.JobDefinition, location: str | None = None, **options: Any
) -> Iterator[dg.DagsterRun]:
    """Create a run that names its code location, without which the UI cannot re-execute it.

    The run's lock is held from before the run exists, so that a kill cannot leave it unfinished.
    """
    place, run_id = RegisteredCodeLocationOrigin(location or OUR_LOCATION), str(uuid4())
    origin = RemoteJobOrigin(RemoteRepositoryOrigin(place, "__repository__"), job.name)
    with run_lock(home_of(instance), run_id):
        yield instance.create_run_for_job(job, run_id=run_id, remote_job_origin=origin, **options)


def execute(instance: dg.DagsterInstance, job: dg.JobDefinition, run: dg.DagsterRun) -> None:
    """Execute a run from `create_run` in this process, and raise what it raises."""
    execute_run(InMemoryJob(job), run, instance, raise_on_error=True)


def fail_run(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    """Mark a run as failed, which turns red the partitions that it had planned."""
    instance.report_run_failed(run, why)


def location_of(context: dg.OpExecutionContext | dg.SensorEvaluationContext) -> str | None:
    """Name the code location in which a step or a sensor runs, for `create_run`."""
    if isinstance(context, dg.SensorEvaluationContext):
        return context.code_location_origin.location_name if context.code_location_origin else None
    return context.run.remote_job_origin.location_name if context.run.remote_job_origin else None


def home_of(instance: dg.DagsterInstance) -> Path:
    """Return the folder of an instance, in which runs keep their locks."""
    return Path(instance.root_directory)


def step_logger(context: dg.OpExecutionContext) -> Callable[[Event], None]:
    """Return what logs a step's events, which may be check results for any partition."""
    return cast(Callable[[Event], None], context.log_event)


def runless_logger(instance: dg.DagsterInstance) -> Callable[[Event], None]:
    """Return what logs events outside any step.

    Dagster stores only one result of a check for each partition and run, and it counts all
    runless events as one run. So these results go to a finished run that executed nothing.
    """

    @cache
    def run() -> dg.DagsterRun:
        job = dg.GraphDefinition(FOUND_IN_LAKE_JOB).to_job()
        return instance.create_run_for_job(job, status=dg.DagsterRunStatus.SUCCESS)

    def log(event: Event) -> None:
        if isinstance(event, dg.AssetCheckEvaluation) and event.partition:
            kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION.value
            logged = dg.DagsterEvent(kind, run().job_name, event_specific_data=event)
            instance.report_dagster_event(logged, run().run_id)
        else:
            instance.report_runless_asset_event(event)

    return log


def delete_logs(instance: dg.DagsterInstance, run_id: str) -> None:
    """Delete what a run printed, which may quote a forgotten record."""
    shutil.rmtree(Path(instance.storage_directory(), run_id), ignore_errors=True)


def erase_events(instance: dg.DagsterInstance, assets: Collection[dg.AssetKey]) -> None:
    """Delete the events of forgotten records that wiping leaves, and compact SQLite's files.

    A deleted row stays in its file until that is compacted.
    """
    keys = [asset.to_string() for asset in assets]
    for path in home_of(instance).glob("history/**/*.db"):
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            if database.execute("PRAGMA table_info(event_logs)").fetchall():
                # The result of a check names its asset only inside the event.
                database.executemany(
                    "DELETE FROM event_logs WHERE asset_key = ?1 OR (dagster_event_type = "
                    "'ASSET_CHECK_EVALUATION' AND instr(event, ?1))",
                    [[key] for key in keys],
                )
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def check_target(record: dg.EventLogRecord | None) -> CheckTarget | None:
    """Name the materialization that a check judged, or the UI calls its partition unchecked."""
    if record is None:
        return None
    return CheckTarget(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )


def latest_result(
    instance: dg.DagsterInstance, check: dg.AssetCheckKey
) -> tuple[float, dg.AssetCheckEvaluation | None]:
    """Return when a check was last planned or reported, or 0 if never, and its result if any."""
    record = instance.get_latest_asset_check_evaluation_record(check)
    if record is None:
        return 0, None
    has_result = isinstance(record.evaluation, dg.AssetCheckEvaluation)
    return record.create_timestamp, record.evaluation if has_result else None


def built_keys(instance: dg.DagsterInstance, asset: dg.AssetKey) -> set[str]:
    """Return the partitions that were ever materialized, to tell the gone from the missing."""
    return instance.get_materialized_partitions(asset)


def last_run_id(instance: dg.DagsterInstance, asset: dg.AssetKey) -> str | None:
    """Name the last run that planned or built an asset, which colours one without partitions."""
    records = instance.get_asset_records([asset])
    return records[0].asset_entry.last_run_id if records else None


def tags_of(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    """Return the tags of a materialization, which hold its versions."""
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}


def input_tags(asset: dg.AssetKey, record: dg.EventLogRecord | None) -> dict[str, str]:
    """Write the tags that name an upstream's materialization, on which "Unsynced" relies."""
    name = asset.to_user_string()
    return {
        f"dagster/input_data_version/{name}": tags_of(record).get(DATA_VERSION, "NULL"),
        f"dagster/input_event_pointer/{name}": str(record.storage_id) if record else "NULL",
    }
