"""Work out what is due, launch a Dagster run for it, and sum up."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

from corpus_assets.config import Config
from corpus_assets.config.forgotten import FORGOTTEN
from corpus_assets.console.compiling import compiling_side_by_side
from corpus_assets.console.forecast import show_forecast, warn_of_shortages
from corpus_assets.console.progress import BuildProgress
from corpus_assets.console.status import (
    print_reasons,
    print_table,
    report_budgets,
    report_coverage,
    report_leftovers,
    report_outdated,
    report_unmatched,
    size_cell,
)
from corpus_assets.console.terminal import counted, duration, say, warn
from corpus_assets.console.versions import kept_note, report_kept
from corpus_assets.errors import DISK_IS_FULL, ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import remove, settle_holds
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, other_counts
from corpus_assets.orchestration.home import dagster_home, needs_erasing, needs_repair
from corpus_assets.pipeline.build.cleanup import clean_up
from corpus_assets.pipeline.build.downloads import ask_servers
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.build.pruning import (
    Forgotten,
    files_to_forget,
    forget_files,
    remember_files,
)
from corpus_assets.pipeline.build.versioning import end_build
from corpus_assets.pipeline.forget.committing import carry_out
from corpus_assets.pipeline.plan.estimates import estimate
from corpus_assets.pipeline.plan.preparation import prepare_tables
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.status import LakeStatus, undeclared_sources
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.training.plan.mix_status import mix_statuses
from corpus_assets.util.messages import listed, listed_keys


@dataclass(frozen=True)
class BuildRequest:
    """A request holds the arguments of `corpus build`."""

    targets: Sequence[str] = ()
    partitions: Sequence[str] = ()
    jobs: int | None = None
    force: bool = False
    prune: bool = False
    dry_run: bool = False
    helpers: Sequence[Sequence[str]] = ()  # Python's arguments for more processes that compile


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
        raise ConfigError("--prune has no dry run. `corpus status` lists what it would prune.")
    if not request.dry_run and (tables := carry_out(config).tables):
        say(f"Removed the records of {FORGOTTEN} from {listed(sorted(tables))}.")
    is_checked = ask_servers(inputs, config, sources, warn)
    found, forgotten = scope.status(), list[Forgotten]()
    unmatched = [problem for status in found.sources for problem in status.problems]
    if request.prune and not unmatched:
        forgotten = [own for status in found.sources for own in files_to_forget(catalog, status)]
    # A partition that is rebuilt without a file cannot get it back, so all else is built first.
    if any(own.after.inputs for own in forgotten) and scope.tasks(found):
        problems = build(config, replace(request, prune=False), interrupted)
        if problems and not any("--prune" in problem for problem in problems):
            warn("The build failed, so nothing is pruned.")
            return problems
        scope = replace(scope, force=False)
        statuses = scope.status().sources
        forgotten = [own for status in statuses for own in files_to_forget(catalog, status)]
    outcomes, has_succeeded = list[Outcome](), False
    try:
        forget_files(catalog, forgotten)
        found = scope.status() if forgotten else found
        if request.prune and not unmatched:
            found = _pruned(found)
        tasks = scope.tasks(found)
        _announce(scope, found, tasks, request.dry_run)
        if not request.dry_run:
            outcomes, found = _run(scope, request, found, tasks, interrupted)
        has_succeeded = not (unmatched or any(o.failure is not None for o in outcomes))
    finally:
        remember_files(catalog, [] if has_succeeded else forgotten)
    if forgotten and has_succeeded:
        say(f"Dropped the rows of {listed(name for own in forgotten for name in own.names)}.")
    elif request.prune and not has_succeeded:
        found = scope.status()
        warn("The build failed, so no partition is pruned.")
    undeclared = [] if request.targets else undeclared_sources(lake, found.graph)
    for status in [*found.sources, *undeclared]:
        if request.prune and not status.can_be_pruned:
            warn(f"{status.source.name} is not pruned, as some of its paths give no files.")
        is_pruned = request.prune and has_succeeded and status.can_be_pruned
        if is_pruned and lake.holds():
            settle_holds(catalog, status.listing)
        if is_pruned and status.orphans:
            remove(catalog, status.orphans)
            orphans = counted(len(status.orphans), "orphaned partition")
            say(f"Pruned {orphans} of {status.source.name}.")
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
        fresh = {
            (a.source, a.partition)
            for a in scope.named(found)
            if a.partition.parts or not config.source(a.source).has_files
        }
        doubt = "" if is_checked else ", apart from what could not be checked"
        say(f"Nothing to do: {counted(len(fresh), 'partition')} up to date{doubt}.")
    if any(DISK_IS_FULL in failure for failure in failures):
        report_kept(config, lake)
    elif not request.dry_run and (version := end_build(config, inputs, lake)):
        say(f"The lake is now at version {version}.")
    return [*unmatched, *failures]


def _pruned(found: LakeStatus) -> LakeStatus:
    """Mark the sources whose builders may drop the rows of deleted files."""
    marked = {
        own.source.name: replace(own.listing, is_pruned=True)
        for own in found.sources
        if own.can_be_pruned
    }
    return found._replace(graph=replace(found.graph, listings=found.graph.listings | marked))


def _announce(scope: Scope, found: LakeStatus, tasks: list[Task], is_dry_run: bool) -> None:
    """Warn of unread files and of a lack of disk. A dry run also shows what would be built."""
    for status in found.sources:
        report_unmatched(status)
    for name in dict.fromkeys(task.source.name for task in tasks if task.reads_files):
        report_coverage(found.graph.listings[name])
    if tasks:
        forecast = estimate(scope.inputs, scope.lake, found, tasks)
        if is_dry_run:
            show_forecast(tasks, forecast)
            print_reasons({a: found.partitions[a] for task in tasks for a in task.addresses})
        warn_of_shortages(forecast, lambda: kept_note(scope.config, scope.lake))
    if is_dry_run:
        report_kept(scope.config, scope.lake)


def _run(
    scope: Scope, request: BuildRequest, found: LakeStatus, tasks: list[Task], interrupted: Event
) -> tuple[list[Outcome], LakeStatus]:
    """Do the tasks and tidy up, and return their outcomes with the lake's new status."""
    config, outcomes = scope.config, []
    prepare_tables(
        scope.inputs, scope.lake, config, (at for task in tasks for at in task.addresses)
    )
    if tasks or needs_repair(dagster_home(config)) or needs_erasing(config):
        with compiling_side_by_side(config, tasks, request.jobs, request.helpers):
            outcomes = _launch(scope, request.jobs, found, tasks, interrupted)
    # A run cleans up by itself.
    if tasks or clean_up(scope.inputs, Catalog(config, scope.lake), found.sources):
        found = scope.status()
    return outcomes, found


def _launch(
    scope: Scope, jobs: int | None, status: LakeStatus, tasks: list[Task], interrupted: Event
) -> list[Outcome]:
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
    for name, own in by_table.items():
        for line in _totals(config.assets[name], other_counts(_built(own))):
            say(f"{name}: {line}.")
    for table, chosen in sorted({(m.address.table_id, _chosen(m)) for m in built if m.choices}):
        say(f"{table} has {chosen}.")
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


def _totals(table: Table, counters: Counter[str]) -> Iterator[str]:
    """Word the totals that a table shows, and the counters that are named as `dropped/REASON`."""
    shown = table.display.totals.items()
    if totals := [f"{counters[name]:,} {words}" for name, words in shown if counters[name]]:
        yield ", ".join(totals)
    by_verb = defaultdict[str, list[str]](list)
    for name, count in (+counters).most_common():
        verb, _, reason = name.partition("/")
        by_verb[verb] += [f"{count:,} {reason}"] if reason else []
    for verb, own in by_verb.items():
        if own:
            yield f"{verb} {listed_keys(own)}".removeprefix(f"{table.name} ")


def _chosen(manifest: Manifest) -> str:
    spelt = partial(json.dumps, ensure_ascii=False)
    return ", ".join(
        f"no {key}" if value is None else f"{key} {spelt(value)}"
        for key, value in sorted(manifest.choices.items(), key=lambda own: own[1] is None)
    )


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
        # Such a table filters the rows that stay, which would read as if they were lost.
        "-" if table.lists_removals else sum(manifest.counts.filtered for manifest in built),
    ]
