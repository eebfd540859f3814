"""Run `corpus build`: work out the runs, launch them, and sum up."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from threading import Event

from rich.filesize import decimal

from corpus_assets.cli.forecast import show_forecast, warn_of_shortages
from corpus_assets.cli.interrupts import interruptible
from corpus_assets.cli.progress import BuildProgress
from corpus_assets.cli.status import (
    print_reasons,
    print_table,
    report_coverage,
    report_leftovers,
    report_outdated,
    report_unmatched,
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
from corpus_assets.pipeline.plan.runs import Run, plan_runs, select_assets, select_partitions
from corpus_assets.pipeline.plan.status import LakeStatus, status_of, undeclared_sources
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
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


def run_build(config: Config, request: BuildRequest) -> bool:
    """Build until a signal stops it, and return whether all went well."""
    with interruptible("`corpus build` goes on from the last finished part.") as interrupted:
        return not build(config, request, interrupted)


@dataclass(frozen=True)
class _Scope:
    """A scope finds the assets, partitions and runs that a request covers."""

    config: Config
    request: BuildRequest
    inputs: Inputs
    lake: Lake

    @cached_property
    def assets(self) -> list[Table]:
        return select_assets(self.config, self.request.targets)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(table.source for table in self.assets))

    def status(self) -> LakeStatus:
        return status_of(self.config, self.inputs, self.lake, self.sources)

    def named(self, status: LakeStatus) -> set[Address]:
        return select_partitions(status.graph, self.assets, self.request.partitions)

    def runs(self, status: LakeStatus) -> list[Run]:
        return plan_runs(status, self.named(status), self.request.force)


def build(config: Config, request: BuildRequest, interrupted: Event) -> list[str]:
    """Build what is asked for, print the progress and a summary, and return what went wrong."""
    if not config.sources:
        raise ConfigError(f"{config.path} declares no source. Add one with `corpus add PATH`.")
    started, inputs, lake = time.monotonic(), Inputs.of(config, request.dry_run), Lake.of(config)
    catalog, scope = Catalog(config, lake), _Scope(config, request, inputs, lake)
    sources = scope.sources
    if request.prune and (request.partitions or set(request.targets).difference(config.sources)):
        raise ConfigError("--prune is for whole sources. Leave out the table and --partition.")
    if request.prune and request.dry_run:
        raise ConfigError("--prune has no dry run. `corpus status` lists what it would delete.")
    ask_servers(inputs, config, sources, warn)
    for source in map(config.source, sources) if request.prune else ():
        if forgotten := prune_before_building(inputs, catalog, inputs.list(source)):
            say(f"Dropping the rows of {listed(forgotten)} from {source.name}.")
    runs = scope.runs(found := scope.status())
    unmatched = list(filter(None, map(report_unmatched, found.sources)))
    for name in dict.fromkeys(run.source.name for run in runs if run.reads_files):
        report_coverage(found.graph.listings[name])
    if runs:
        forecast = estimate(inputs, lake, found, runs)
        if request.dry_run:
            show_forecast(runs, forecast)
            print_reasons({a: found.partitions[a] for run in runs for a in run.addresses})
        warn_of_shortages(forecast)

    outcomes, launched, crashes = list[Outcome](), 0, list[str]()
    if not request.dry_run:
        prepare_tables(inputs, lake, config, (at for run in runs for at in run.addresses))
        if runs or needs_repair(dagster_home(config)):
            outcomes, launched, crashes = _launch(scope, found, runs, interrupted)
        found = scope.status() if runs else found
        found = scope.status() if clean_up(inputs, catalog, found.sources) else found
    undeclared = [] if request.targets else undeclared_sources(lake, found.graph)
    for status in [*found.sources, *undeclared]:
        if request.prune and status.orphans:
            remove(catalog, status.orphans)
            orphans = counted(len(status.orphans), "orphaned partition")
            say(f"Deleted {orphans} of {status.source.name}.")
        else:
            report_leftovers(status)
        report_outdated(status)

    failures = [f"{o.address}: {o.failure}" for o in outcomes if o.failure is not None] + crashes
    if launched:
        _summarise(outcomes, launched, len(failures), time.monotonic() - started)
    elif not (runs or unmatched):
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
    scope: _Scope, status: LakeStatus, runs: list[Run], interrupted: Event
) -> tuple[list[Outcome], int, list[str]]:
    """Return the outcomes, the number of runs, and the errors that are not the data's.

    Each later stage is planned again, since the one before it may have left most of it fresh.
    """
    from corpus_assets.orchestration.launch import launching  # Dagster is slow to import

    launched, crashes = 0, []
    with (
        BuildProgress(
            [sum(map(scope.inputs.size, run.partition.files)) for run in runs]
        ) as progress,
        launching(scope.config, scope.request.jobs, progress) as launcher,
    ):
        for stage, group in groupby(runs, lambda run: run.stage):
            due = planned = list(group)
            if launched:
                status = scope.status()
                due = [run for run in scope.runs(status) if run.stage == stage]
            for _ in planned[len(due) :]:
                progress.end_run()
            for run, error in launcher.launch(status.graph, due):
                if interrupted.is_set():
                    raise KeyboardInterrupt
                progress.end_run()
                launched += 1
                if error:
                    crashes.append(f"{run.source.name} {run.partition.id.key}: {error}")
                    warn(crashes[-1], label="failed")
    return progress.outcomes, launched, crashes


def _summarise(outcomes: list[Outcome], runs: int, failures: int, seconds: float) -> None:
    by_table: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.address.table != RAW or outcome.failure is not None:
            by_table[f"{outcome.address.source}.{outcome.address.table}"].append(outcome)
    if by_table:
        header = ["table", "built", "unchanged", "failed", "rows", "size", "rejects"]
        print_table(header, [[name, *_cells(group)] for name, group in by_table.items()])

    built = _built(outcomes)
    for name, count in sorted(other_counts(built).items()):
        say(f"{name}: {count:,}")
    for source in sorted({manifest.source for manifest in built if manifest.counts.rejects}):
        query = f"select file, record, reason, detail from {source}.rejects"
        say(f'See the rejects: corpus sql "{query}"')
    if failures:
        say(
            f"{failures:,} of {counted(runs, 'run')} failed, in {duration(seconds)}. "
            "`corpus status` shows why, and `corpus build` tries again."
        )
    else:
        say(f"{counted(runs, 'run')} done in {duration(seconds)}.")


def _built(outcomes: list[Outcome]) -> list[Manifest]:
    return [o.manifest for o in outcomes if o.manifest and o.seconds is not None]


def _cells(outcomes: list[Outcome]) -> list[int | str]:
    built = _built(outcomes)
    failed = sum(outcome.failure is not None for outcome in outcomes)
    return [
        *(len(built), len(outcomes) - len(built) - failed, failed),
        sum(manifest.counts.rows for manifest in built),
        decimal(sum(manifest.bytes for manifest in built)),
        sum(manifest.counts.rejects for manifest in built),
    ]
