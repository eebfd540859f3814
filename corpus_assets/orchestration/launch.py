"""Launching ordinary Dagster runs from `corpus build`, one per partition."""

from collections.abc import Iterator, Sequence

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.orchestration.assets import op_name
from corpus_assets.orchestration.history import catch_up
from corpus_assets.orchestration.home import open_instance
from corpus_assets.orchestration.project import build_definitions
from corpus_assets.orchestration.reporting import asset_key
from corpus_assets.pipeline.builder import Observer
from corpus_assets.pipeline.staleness import upstream_of
from corpus_assets.pipeline.status import Run
from corpus_assets.storage.manifest import Address


def launch(
    config: Config, runs: Sequence[Run], jobs: int | None, observer: Observer
) -> Iterator[tuple[Run, str | None]]:
    """Yields each run as it ends, with the error of a failure that the observer did not see."""
    listings = {run.listing.source.name: run.listing for run in runs}
    definitions = build_definitions(config, listings.values(), jobs, observer)
    with open_instance(config) as instance:
        catch_up(config, instance)
        unbuilt: set[Address] = set()
        for run in runs:
            if any(
                unbuilt.intersection(upstream_of(run.listing, a))
                for a in run.addresses
                if a.partition.parts
            ):
                unbuilt.update(run.addresses)  # it could only fail too, or be stale at once
                yield run, None
                continue
            source = run.listing.source.name
            forced = {op_name(source, name): {"config": {"force": True}} for name in run.forced}
            result = definitions.resolve_implicit_global_asset_job_def().execute_in_process(
                run_config={"ops": forced, "loggers": {"console": {"config": _QUIET}}},
                instance=instance,
                partition_key=run.partition.id.key or None,
                asset_selection=[asset_key(source, name) for name in run.assets],
                raise_on_error=False,
            )
            built = {event.asset_key for event in result.get_asset_materialization_events()}
            unbuilt.update(a for a in run.addresses if asset_key(source, a.table) not in built)
            yield run, _unexpected_error(result)


_QUIET = {"log_level": "CRITICAL"}


def _unexpected_error(result: dg.ExecuteInProcessResult) -> str | None:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.error and failure.error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure.user_failure_data is None:
            return str(failure.error)
    if not result.success and not result.get_step_failure_events():
        return f"Dagster run {result.run_id} failed before its first step. See `corpus ui`."
    return None
