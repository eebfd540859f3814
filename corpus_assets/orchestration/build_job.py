"""Define `corpus_build`, the job that builds all that is due in one run.

Dagster's backfills cannot do this: they know only the partitions that were there when the
definitions loaded, not which of them the lake calls stale, and they need the daemon. A run for each
partition would also cost more than a small partition does.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import dagster as dg
from pydantic import Field

from corpus_assets.config import Config
from corpus_assets.errors import CorpusError
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.events import Reporter
from corpus_assets.orchestration.failures import MOST_PER_RUN, raise_if_any, record_failed_run
from corpus_assets.orchestration.freshness import AssetFreshness
from corpus_assets.orchestration.keys import BUILD_JOB, BUILD_OP
from corpus_assets.orchestration.logs import LogObserver
from corpus_assets.orchestration.resources import RESOURCE_KEYS, compute_for, resources_for
from corpus_assets.pipeline.build.cleanup import clean_up
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.downloads import ask_servers
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.pipeline.build.scheduler import build_due
from corpus_assets.pipeline.build.versioning import end_build
from corpus_assets.pipeline.plan.preparation import prepare_tables
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.status import LakeStatus


class BuildConfig(dg.Config):
    """Say what `corpus_build` builds. Whatever these are made from is built too."""

    sources: list[str] = Field(default=[], description="Sources, or SOURCE.TABLE. Default: all.")
    partitions: list[str] = Field(default=[], description="Keys, months or shards. Default: all.")
    force: bool = Field(default=False, description="Rebuild what is named even if it is fresh.")


@dataclass(frozen=True)
class Terminal:
    """Hold what `corpus build` has already found out, and where it shows the progress."""

    status: LakeStatus
    observer: Observer


def build_job(project: Config, terminal: Terminal | None = None) -> dg.JobDefinition:
    """Define the job, for Dagster to launch or for `corpus build` in its own process."""

    @dg.op(name=BUILD_OP, required_resource_keys=RESOURCE_KEYS, out=dg.Out(dg.Nothing))
    def step(context: dg.OpExecutionContext, config: BuildConfig) -> Iterator[dg.Output[None]]:
        """Builds each missing, stale or failed partition, and reports it with its checks."""
        observer = terminal.observer if terminal else LogObserver(context.log)
        try:
            compute = compute_for(project, context.resources, observer, is_long=True)
            asked = config.sources, config.partitions, config.force
            scope = Scope(compute.config, compute.inputs, compute.catalog.lake, *asked)
            status = terminal.status if terminal else _prepared(scope, observer)
            problems = _build(context, compute, scope, status)
            if not terminal:  # `corpus build` may prune first.
                end_build(scope.config, scope.inputs, scope.lake)
        except CorpusError as error:
            if terminal:
                raise
            problems = [str(error)]
        yield dg.Output(None)  # Without an output, a failed run's result would lack its events.
        raise_if_any(problems)

    # Outside the terminal, the job gets its resources from the definitions that hold it.
    resources = resources_for(project) if terminal else None

    @dg.job(name=BUILD_JOB, executor_def=dg.in_process_executor, resource_defs=resources)
    def job() -> None:
        """Builds all that is missing, stale or failed, as `corpus build` does."""
        step()

    return job


def build_config(scope: Scope) -> dict[str, object]:
    """Write the `ops` of the run config that asks for a scope."""
    asked = BuildConfig(
        sources=list(scope.targets), partitions=list(scope.partitions), force=scope.force
    )
    return {BUILD_OP: {"config": asked.model_dump(exclude_defaults=True)}}


def _prepared(scope: Scope, observer: Observer) -> LakeStatus:
    ask_servers(scope.inputs, scope.config, scope.sources, observer.note)
    status = scope.status()
    due = [address for task in scope.tasks(status) for address in task.addresses]
    prepare_tables(scope.inputs, scope.lake, scope.config, due)
    observer.note(f"Partitions that are due: {len(due):,}.")
    return status


def _build(
    context: dg.OpExecutionContext, compute: Compute, scope: Scope, status: LakeStatus
) -> list[str]:
    """Build and report what is due, tidy up, and return what went wrong."""
    config, instance = scope.config, context.instance
    reporter = Reporter.in_run(context, compute, status.graph)
    problems = [problem for source in status.sources for problem in source.problems]
    # Each table that was worked on gets an entry, which holds its failures by partition key.
    failures = dict[str, dict[str, str]]()
    with closing(build_due(compute, scope, status)) as outcomes:
        for outcome in outcomes:
            reporter.outcome(outcome)
            own = failures.setdefault(outcome.address.table_id, {})
            if outcome.failure is not None:
                own[outcome.address.partition.key] = outcome.failure
                problems.append(f"{outcome.address}: {outcome.failure}")
    status = scope.status()
    clean_up(scope.inputs, compute.catalog, status.sources)
    for name, reasons in failures.items():
        table, pairs = config.assets[name], iter(sorted(reasons.items()))
        reporter.log(AssetFreshness.of(instance, table, status.partitions).evaluation(reporter))
        while some := dict(islice(pairs, MOST_PER_RUN)):
            record_failed_run(instance, table, some, undocumented.location_of(context))
    return problems
