"""Run `corpus build`: work out what is due, launch a Dagster run for it, and sum up."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

from corpus_assets.cli.compiling import compiling_side_by_side
from corpus_assets.cli.forecast import show_forecast, warn_of_shortages
from corpus_assets.cli.interrupts import interruptible
from corpus_assets.cli.process import long_lived
from corpus_assets.cli.progress import BuildProgress
from corpus_assets.cli.status import (
    print_reasons,
    print_table,
    report_budgets,
    report_coverage,
    report_leftovers,
    report_outdated,
    report_unmatched,
    size_cell,
)
from corpus_assets.cli.terminal import counted, duration, say, warn
from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import remove
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, other_counts
from corpus_assets.orchestration.home import dagster_home, needs_repair
from corpus_assets.pipeline.build.cleanup import clean_up, prune_before_building
from corpus_assets.pipeline.build.downloads import ask_servers
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.plan.estimates import estimate
from corpus_assets.pipeline.plan.preparation import prepare_tables
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.status import LakeStatus, undeclared_sources
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.training.plan.mix_status import mix_statuses
from corpus_assets.util.messages import listed


@dataclass(frozen=True)
class BuildRequest:
    """A request holds the arguments of `corpus build`."""

    targets: Sequence[str] = ()
    partitions: Sequence[str] = ()
    jobs: int | None = None
    force: bool = False
    prune: bool = False
    dry_run: bool = False
    helpers: Sequence[Sequence[str]] = ()  # more of them, should PGN's kernels need compiling


def run_build(config: Config, request: BuildRequest) -> bool:
    """Build until a signal stops it, and return whether all went well."""
    with interruptible("`corpus build` goes on from the last finished part.") as interrupted:
        return not build(config, request, interrupted)


def build(config: Config, request: BuildRequest, interrupted: Event) -> list[str]:
    """Build what is asked for, print the progress and a summary, and return what went wrong."""
    if not config.sources:
        raise ConfigError(f"{config.path} declares no source. Add one with `corpus add PATH`.")
    started, inputs, lake = time.monotonic(), Inputs.of(config, request.dry_run), Lake.of(config)
    scope = Scope(config, inputs, lake, request.targets, request.partitions, request.force)
    catalog, sources = Catalog(config, lake), scope.sources
    if request.prune and (request.partitions or set(request.targets).difference(config.sources)):
        raise ConfigError("--prune is for whole sources. Leave out the table and --partition.")
    if request.prune and request.dry_run:
        raise ConfigError("--prune has no dry run. `corpus status` lists what it would delete.")
    ask_servers(inputs, config, sources, warn)
    for source in map(config.source, sources) if request.prune else ():
        if forgotten := prune_before_building(inputs, catalog, inputs.list(source)):
            say(f"Dropping the rows of {listed(forgotten)} from {source.name}.")
    tasks = scope.tasks(found := scope.status())
    unmatched = [problem for status in found.sources for problem in status.problems]
    for status in found.sources:
        report_unmatched(status)
    for name in dict.fromkeys(task.source.name for task in tasks if task.reads_files):
        report_coverage(found.graph.listings[name])
    if tasks:
        forecast = estimate(inputs, lake, found, tasks)
        if request.dry_run:
            show_forecast(tasks, forecast)
            print_reasons({a: found.partitions[a] for task in tasks for a in task.addresses})
        warn_of_shortages(forecast)

    outcomes = list[Outcome]()
    if not request.dry_run:
        prepare_tables(inputs, lake, config, (at for task in tasks for at in task.addresses))
        if tasks or needs_repair(dagster_home(config)):
            with compiling_side_by_side(config, tasks, request.jobs, request.helpers):
                outcomes = _launch(scope, request.jobs, found, tasks, interrupted)
        if tasks or clean_up(inputs, catalog, found.sources):  # a run cleans up by itself
            found = scope.status()
    undeclared = [] if request.targets else undeclared_sources(lake, found.graph)
    for status in [*found.sources, *undeclared]:
        if request.prune and status.orphans:
            remove(catalog, status.orphans)
            orphans = counted(len(status.orphans), "orphaned partition")
            say(f"Deleted {orphans} of {status.source.name}.")
        else:
            report_leftovers(status)
        report_outdated(status)
    has_budgets = any(mix.tokens for mix in config.settings.mixes.values())
    if has_budgets and not (request.dry_run or request.targets or request.partitions):
        report_budgets(mix_statuses(config))

    failures = [f"{o.address}: {o.failure}" for o in outcomes if o.failure is not None]
    if outcomes:
        _summarise(config, outcomes, time.monotonic() - started)
    elif not (tasks or unmatched):
        fresh = len(
            {
                (a.source, a.partition)
                for a in scope.named(found)
                if a.partition.parts or not config.source(a.source).has_files
            }
        )
        say(f"Nothing to do: {counted(fresh, 'partition')} up to date.")
    return [*unmatched, *failures]


def _launch(
    scope: Scope, jobs: int | None, status: LakeStatus, tasks: list[Task], interrupted: Event
) -> list[Outcome]:
    with long_lived():
        from corpus_assets.orchestration.launch import launch_build  # Dagster is slow to import

    with BuildProgress(len(tasks), sum(task.input_bytes(scope.inputs) for task in tasks)) as shown:
        launch_build(scope, jobs, status if tasks else None, shown)
    if interrupted.is_set():
        raise KeyboardInterrupt
    return shown.outcomes


def _summarise(config: Config, outcomes: list[Outcome], seconds: float) -> None:
    by_table: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.address.table != RAW or outcome.failure is not None:
            by_table[outcome.address.table_id].append(outcome)
    if by_table:
        header = ["table", "built", "unchanged", "failed", "rows", "size", "rejects", "filtered"]
        print_table(header, [_cells(config.assets[name], own) for name, own in by_table.items()])

    built = _built(outcomes)
    for name, count in sorted(other_counts(built).items()):
        say(f"{name}: {count:,}")
    for source in sorted({manifest.source for manifest in built if manifest.counts.rejects}):
        query = f"select file, record, reason, detail from {source}.rejects"
        say(f'See the rejects: corpus sql "{query}"')
    tried = counted(len({(o.address.source, o.address.partition) for o in outcomes}), "partition")
    if failed := {(o.address.source, o.address.partition) for o in outcomes if o.failure}:
        say(
            f"{len(failed):,} of {tried} failed, in {duration(seconds)}. "
            "`corpus status` shows why, and `corpus build` tries again."
        )
    else:
        say(f"{tried} done in {duration(seconds)}.")


def _built(outcomes: list[Outcome]) -> list[Manifest]:
    return [o.manifest for o in outcomes if o.manifest and o.seconds is not None]


def _cells(table: Table, outcomes: list[Outcome]) -> list[int | str]:
    built = _built(outcomes)
    failed = sum(outcome.failure is not None for outcome in outcomes)
    return [
        *(table.id, len(built), len(outcomes) - len(built) - failed, failed),
        sum(manifest.counts.rows for manifest in built),
        size_cell(table, sum(manifest.bytes for manifest in built)),
        sum(manifest.counts.rejects for manifest in built),
        sum(manifest.counts.filtered for manifest in built),
    ]
