"""Define the jobs `build_*`, which each materialize one partition of a source's assets."""

from collections import defaultdict
from typing import Any

import dagster as dg

from corpus_assets.config import Source
from corpus_assets.orchestration.keys import asset_key
from corpus_assets.pipeline.plan.tasks import stages_of
from corpus_assets.spec.tables import RAW

UnresolvedJob = Any  # Dagster does not export the type of a job that is not resolved yet.


def source_jobs(source: Source) -> list[UnresolvedJob]:
    """Define a source's jobs. A job's assets share their partitions, and need no later job."""
    groups, stages = defaultdict(list), stages_of(source.config)
    for name, table in source.assets.items():
        groups[stages[table.id], table.partitioned_by or ""].append(name)
    users = source.config.settings.tables.get(source.name, {})
    jobs = list[UnresolvedJob]()
    for assets in sorted(groups.values(), key=lambda assets: RAW not in assets):
        # The job is named after a built-in table, so that a new user's table does not rename it.
        last = [name for name in assets if name not in users] or assets
        jobs.append(
            dg.define_asset_job(
                f"build_{source.name}" + (f"__{last[-1]}" if jobs else ""),
                [asset_key(source.assets[name]) for name in assets],
                description=f"Builds {', '.join(assets)} of {source.name}, if missing or stale.",
                executor_def=dg.in_process_executor,
            )
        )
    return jobs
