"""Fail runs, and turn red the partitions that failed outside their own step or are gone.

Dagster shows a partition as failed only if a failed run had planned it, and it cannot forget one
that was materialized. So such partitions get a failed run of their own, which has not executed
anything. Re-executing it builds them.
"""

from collections.abc import Mapping, Sequence

import dagster as dg

from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.keys import BUILD_JOB, BUILD_OP, PARTITION_TAG, asset_key
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import printable

MOST_PER_RUN = 500
_MOST_PROBLEMS = 20


def raise_if_any(problems: Sequence[str]) -> None:
    """Fail the running step if it has had any problem."""
    lines = list(problems[:_MOST_PROBLEMS])
    if more := problems[_MOST_PROBLEMS:]:
        lines.append(f"`corpus status` lists the other {len(more):,}.")
    if lines:
        raise dg.Failure(printable("\n".join(lines)), allow_retries=False)


def record_failed_run(
    instance: dg.DagsterInstance, table: Table, reasons: Mapping[str, str], location: str | None
) -> None:
    """Record one failed run for some partitions of a table, given by key with what is wrong."""
    keys, tags = list(filter(None, reasons)), {"corpus/reports": table.id}
    if len(keys) == 1:
        tags[PARTITION_TAG] = keys[0]
    elif keys:
        tags["dagster/asset_partition_range_start"] = keys[0]
        tags["dagster/asset_partition_range_end"] = keys[-1]

    @dg.multi_asset(
        name=BUILD_OP,
        specs=[dg.AssetSpec(asset_key(table))],
        partitions_def=dg.StaticPartitionsDefinition(keys) if keys else None,
        config_schema={"sources": [str], "partitions": [str]},
    )
    def planned() -> None:
        raise NotImplementedError("this step is only ever planned")

    definitions = dg.Definitions([planned], jobs=[dg.define_asset_job(BUILD_JOB)])
    run_config = {"ops": {BUILD_OP: {"config": {"sources": [table.id], "partitions": keys}}}}
    job = definitions.resolve_job_def(BUILD_JOB)
    # The page of a partition that was never built shows no metadata, but it shows this run's log.
    lines = (f"{table.id} {key}".rstrip() + f": {why}" for key, why in reasons.items())
    with undocumented.create_run(instance, job, location, run_config=run_config, tags=tags) as run:
        undocumented.fail_run(instance, run, printable("\n".join(lines)))
