"""Define jobs, schedules, and the sensor that carries on the backfills that schedules open."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from corpus_assets.config import Config, Source
from corpus_assets.inputs.files import Inputs
from corpus_assets.orchestration.backfills import JOB_PREFIX, PARTITION_TAG, REQUEST_TAG, next_runs
from corpus_assets.orchestration.reporting import asset_key
from corpus_assets.pipeline.build.downloads import ask_servers
from corpus_assets.pipeline.plan.runs import Run, stages_of
from corpus_assets.spec.tables import RAW

_SENSOR_SECONDS = 5
UnresolvedJob = Any  # Dagster does not export the type of a job that is not resolved yet


def _job_assets(source: Source) -> dict[str, list[str]]:
    """Group the assets by job. Those of a job share their partitions, and need no later job."""
    groups, stages = defaultdict(list), stages_of(source.config)
    for name, table in source.assets.items():
        groups[stages[table.id], table.partitioned_by or ""].append(name)
    users = source.config.settings.tables.get(source.name, {})
    jobs: dict[str, list[str]] = {}
    for assets in sorted(groups.values(), key=lambda assets: RAW not in assets):
        last = [name for name in assets if name not in users] or assets  # so that a name lasts
        jobs[JOB_PREFIX + source.name + (f"__{last[-1]}" if jobs else "")] = assets
    return jobs


def source_jobs(source: Source) -> list[UnresolvedJob]:
    """Define the jobs that build a source's assets. The one with `raw` comes first."""
    return [
        dg.define_asset_job(
            name,
            [asset_key(source.name, asset) for asset in assets],
            description=f"Builds {', '.join(assets)} of {source.name}, if missing or stale.",
            executor_def=dg.in_process_executor,
        )
        for name, assets in _job_assets(source).items()
    ]


def _request(tag: str, run: Run, names_job: bool) -> dg.RunRequest:
    source, key = run.source, run.partition.id
    jobs = _job_assets(source).items()
    # As tags, since `partition_key` has to be one that was there when the definitions loaded.
    tags = {REQUEST_TAG: tag} | ({PARTITION_TAG: key.key} if key.parts else {})
    if len(key.parts) > 1:
        tags |= {f"{PARTITION_TAG}/{name}": part for name, part in key._asdict().items()}
    return dg.RunRequest(
        run_key=tag,
        job_name=next(name for name, assets in jobs if run.assets[0].name in assets)
        if names_job
        else None,
        asset_selection=[asset_key(source.name, asset.name) for asset in run.assets],
        tags=tags,
    )


def source_schedule(
    config: Config, source: Source, first_job: UnresolvedJob
) -> dg.ScheduleDefinition:
    """Define the schedule that opens a source's backfill, and starts its first runs."""
    first_assets = next(iter(_job_assets(source).values()))

    @dg.schedule(
        name=f"{source.name}_schedule",
        cron_schedule=str(source.settings.schedule),
        job=first_job,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Opens a backfill that goes on until nothing of {source.name} is due.",
    )
    def opening(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        def is_of_first_job(run: Run) -> bool:
            return run.source.name == source.name and run.assets[0].name in first_assets

        ask_servers(Inputs.of(config), config, [source.name], context.log.warning)
        runs = next_runs(config, context.instance, source.name, is_of_first_job)
        yield from (_request(tag, run, names_job=False) for tag, run in runs.items())
        if not runs:
            yield dg.SkipReason("Nothing to start now. corpus_backfill_sensor starts what is due.")

    return opening


def backfill_sensor(config: Config, jobs: Sequence[UnresolvedJob]) -> dg.SensorDefinition:
    """Define the sensor that starts the next runs of the open backfills."""

    @dg.sensor(
        jobs=jobs,
        minimum_interval_seconds=_SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def corpus_backfill_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Starts the next runs of the backfills that schedules have opened."""
        runs = next_runs(config, context.instance)
        return dg.SensorResult([_request(tag, run, names_job=True) for tag, run in runs.items()])

    return corpus_backfill_sensor
