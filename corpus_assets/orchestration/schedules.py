"""Define the schedules that launch `corpus_build` for a source, and the sensor that tries again.

Automation conditions cannot decide this, since they see neither input files nor months that came
after the definitions loaded. Dagster's run retries come at once, and end after a fixed number.
"""

import json
import time
from collections.abc import Callable
from multiprocessing.pool import ThreadPool

import dagster as dg

from corpus_assets.config import Config, Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration.build_job import build_config
from corpus_assets.pipeline.build.downloads import ask_servers
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.staleness import Freshness

SOURCE_TAG, ATTEMPT_TAG = "corpus/scheduled_source", "corpus/attempt"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 24 * 3600
_SENSOR_SECONDS = 10
_ASKING_SECONDS = 20  # Dagster gives up on a tick after 60 seconds.


def source_schedule(source: Source, job: dg.JobDefinition) -> dg.ScheduleDefinition:
    """Define the schedule that builds what is due of a source."""

    @dg.schedule(
        name=f"{source.name}_schedule",
        cron_schedule=str(source.settings.schedule),
        job=job,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Builds what is due of {source.name}, and of all that is made from it.",
    )
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        scope, last = _scope_of(source), _last_run(context.instance, source)
        is_known = _has_asked_in_time(scope, context.log.warning)
        if last and not last.dagster_run.is_finished:
            return dg.SkipReason("Its last run is still at work. What is new will follow that.")
        if _has_work(scope, with_failed=False):
            return _request(scope, source, attempt=1)
        is_failure = bool(last and last.dagster_run.is_failure)
        is_pausing = last and is_failure and _is_pausing(last)
        if not is_pausing and (not is_known or _has_work(scope, with_failed=True)):
            return _request(scope, source, _attempt_of(last) + 1 if last and is_failure else 1)
        return dg.SkipReason("Nothing new is due.")

    return tick


def backfill_sensor(config: Config, job: dg.JobDefinition) -> dg.SensorDefinition:
    """Define the sensor that follows up on the runs that schedules have launched."""

    @dg.sensor(
        job=job,
        minimum_interval_seconds=_SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def corpus_backfill_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Launches a scheduled source again after a failure, or if more became due meanwhile."""
        followed, requests = json.loads(context.cursor or "{}"), []
        for source in (s for s in config.sources.values() if s.settings.schedule):
            last = _last_run(context.instance, source)
            if last is None or followed.get(source.name) == last.dagster_run.run_id:
                continue
            run = last.dagster_run
            if (run.is_success or run.is_failure) and not _is_pausing(last):
                followed[source.name] = run.run_id
                if _has_work(scope := _scope_of(source), with_failed=run.is_failure):
                    requests.append(_request(scope, source, _attempt_of(last) + 1))
        return dg.SensorResult(requests, cursor=json.dumps(followed))

    return corpus_backfill_sensor


def _scope_of(source: Source) -> Scope:
    """Cover a source, and the branches and users' tables that read it and have no files."""
    config = source.config
    others = (other.name for other in config.sources.values() if not other.has_files)
    followers = (name for name in others if source in config.sources_read_by([name]))
    names = list(dict.fromkeys([source.name, *followers]))
    return Scope(config, Inputs.of(config), Lake.of(config), names)


def _has_asked_in_time(scope: Scope, warn: Callable[[str], None]) -> bool:
    """Ask the servers, unless that is too slow for a tick. A run has no such limit."""
    said = list[str]()
    arguments = scope.inputs, scope.config, scope.targets[:1], said.append, _ASKING_SECONDS + 1
    with ThreadPool(1) as pool:  # Unlike an executor, it does not wait for its thread.
        asking = pool.apply_async(ask_servers, arguments)
        asking.wait(_ASKING_SECONDS)
    if not asking.ready():
        return False
    asking.get()
    for message in said:
        warn(message)
    return True


def _last_run(instance: dg.DagsterInstance, source: Source) -> dg.RunRecord | None:
    own = dg.RunsFilter(tags={SOURCE_TAG: source.name})
    return next(iter(instance.get_run_records(own, limit=1)), None)


def _attempt_of(record: dg.RunRecord) -> int:
    return int(record.dagster_run.tags.get(ATTEMPT_TAG, 1))


def _is_pausing(last: dg.RunRecord) -> bool:
    """Tell whether it is too early to follow a run. A success may have left its work undone too."""
    if last.dagster_run.is_success and _attempt_of(last) == 1:
        return False
    pause = min(_FIRST_PAUSE_SECONDS << min(_attempt_of(last) - 1, 20), _LONGEST_PAUSE_SECONDS)
    return time.time() < (last.end_time or 0) + pause


def _has_work(scope: Scope, with_failed: bool) -> bool:
    """Tell whether a partition is due whose upstream is fresh, or a glob could not be listed."""
    status = scope.status()
    if with_failed and any(source.listing.unlisted for source in status.sources):
        return True
    states = {address: own.state for address, own in status.partitions.items()}
    return any(
        (with_failed or states[address] != Freshness.FAILED)
        and all(states[other] == Freshness.FRESH for other in status.graph.upstream_of(address))
        for task in scope.tasks(status)
        for address in task.addresses
    )


def _request(scope: Scope, source: Source, attempt: int) -> dg.RunRequest:
    tags = {SOURCE_TAG: source.name, ATTEMPT_TAG: str(attempt)}
    return dg.RunRequest(run_config={"ops": build_config(scope)}, tags=tags)
