"""`corpus build`: work out the runs, launch them, and sum up."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

from rich.filesize import decimal

from corpus_assets.cli.interrupts import interruptible
from corpus_assets.cli.progress import BuildProgress
from corpus_assets.cli.status import print_table, report_leftovers, report_unmatched
from corpus_assets.cli.terminal import counted, duration, say, warn
from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.orchestration.home import dagster_home, needs_repair
from corpus_assets.pipeline.builder import Outcome
from corpus_assets.pipeline.housekeeping import clean_up, prune_before_building
from corpus_assets.pipeline.orphans import full_listing
from corpus_assets.pipeline.setups import check_setups
from corpus_assets.pipeline.status import Run, plan_runs, select_assets, select_keys, source_status
from corpus_assets.spelling import listed
from corpus_assets.storage.catalog import Catalog
from corpus_assets.storage.commits import remove
from corpus_assets.storage.inputs import Inputs
from corpus_assets.storage.lake import Lake
from corpus_assets.storage.manifest import Manifest, other_counts
from corpus_assets.tables import RAW


@dataclass(frozen=True)
class Request:
    targets: Sequence[str] = ()
    partitions: Sequence[str] = ()
    jobs: int | None = None
    force: bool = False
    prune: bool = False


def run_build(config: Config, request: Request) -> bool:
    """Returns whether all went well."""
    with interruptible() as interrupted:
        return _build(config, request, interrupted)


def _build(config: Config, request: Request, interrupted: Event) -> bool:
    if not config.sources:
        raise ConfigError(f"{config.path} declares no source. Add one with `corpus add PATH`.")
    started, inputs, lake = time.monotonic(), Inputs(config.folder), Lake(config.lake)
    catalog, assets = Catalog(config, lake), select_assets(config, request.targets)
    if request.prune and (
        request.partitions or any(t not in config.sources for t in request.targets)
    ):
        raise ConfigError("--prune is for whole sources. Leave out the table and --partition.")
    for name in assets if request.prune else ():
        if forgotten := prune_before_building(inputs, catalog, inputs.list(config.source(name))):
            say(f"Dropping the rows of {listed(forgotten)} from {name}.")
    listings = [full_listing(inputs, lake, config.source(name)) for name in assets]
    keys = select_keys(listings, request.partitions)
    statuses = {item.source.name: source_status(inputs, lake, item) for item in listings}
    named = {a for name, s in statuses.items() for a in s.named(assets[name], keys[name])}
    runs = plan_runs(statuses.values(), named, request.force)
    due = dict.fromkeys((run.listing.source.name, asset) for run in runs for asset in run.assets)
    check_setups(inputs, config, due)
    unmatched = sum(report_unmatched(status) for status in statuses.values())
    outcomes, crashes = list[Outcome](), 0
    if runs or needs_repair(dagster_home(config)):
        outcomes, crashes = _launch(config, runs, request.jobs, interrupted)
    if runs:
        statuses = {item.source.name: source_status(inputs, lake, item) for item in listings}
    if clean_up(catalog, list(statuses.values())):
        statuses = {item.source.name: source_status(inputs, lake, item) for item in listings}
    for name, status in statuses.items():
        if request.prune and status.orphans:
            remove(catalog, status.orphans)
            say(f"Deleted {counted(len(status.orphans), 'orphaned partition')} of {name}.")
        else:
            report_leftovers(status)

    failures = sum(outcome.failure is not None for outcome in outcomes) + crashes
    if runs:
        _summarise(outcomes, len(runs), failures, time.monotonic() - started)
    elif not unmatched:
        say(f"Nothing to do: {counted(sum(map(len, keys.values())), 'partition')} up to date.")
    return not (failures or unmatched)


def _launch(
    config: Config, runs: list[Run], jobs: int | None, interrupted: Event
) -> tuple[list[Outcome], int]:
    """Also returns the number of runs that ended in an error that is not the data's."""
    from corpus_assets.orchestration.launch import launch  # Dagster takes over a second to import

    inputs, crashes = Inputs(config.folder), 0
    with BuildProgress([sum(map(inputs.size, run.partition.files)) for run in runs]) as progress:
        for run, error in launch(config, runs, jobs, progress):
            if interrupted.is_set():
                raise KeyboardInterrupt
            progress.end_run()
            if error:
                crashes += 1
                warn(f"{run.listing.source.name} {run.partition.id.key}: {error}", label="failed")
    return progress.outcomes, crashes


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
