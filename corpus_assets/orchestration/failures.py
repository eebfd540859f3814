"""Turn partitions red in Dagster that failed inside `corpus_build`, or elsewhere, or are gone.

Dagster shows a partition as failed only if a failed run had planned it, and it cannot forget one
that was materialized. So such partitions get a failed run of their own, which has not executed
anything. Re-executing it builds them.
"""

from collections.abc import Mapping

import dagster as dg

from corpus_assets.orchestration.keys import BUILD_JOB, BUILD_OP, PARTITION_TAG, asset_key
from corpus_assets.orchestration.stored_forms import OUR_LOCATION, job_origin
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import printable

MOST_PER_RUN = 500
_MOST_REASONS = 20


def record_failed_run(
    instance: dg.DagsterInstance,
    table: Table,
    reasons: Mapping[str, str],
    location: str | None = None,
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

    job = dg.Definitions([planned], jobs=[dg.define_asset_job(BUILD_JOB)]).resolve_job_def(
        BUILD_JOB
    )
    run = instance.create_run_for_job(
        job,
        run_config={"ops": {BUILD_OP: {"config": {"sources": [table.id], "partitions": keys}}}},
        tags=tags,
        remote_job_origin=job_origin(BUILD_JOB, location or OUR_LOCATION),
    )
    lines = [f"{table.id} {key}".rstrip() + f": {why}" for key, why in reasons.items()]
    instance.report_run_failed(run, printable("\n".join(lines[:_MOST_REASONS])))
