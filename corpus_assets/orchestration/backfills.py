"""Choose the runs to start next for the sources whose schedule has opened a backfill."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import dagster as dg
from pydantic import BaseModel

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration.home import home_lock, runs_at_once
from corpus_assets.pipeline.build.cleanup import clean_up
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.runs import Run, plan_runs
from corpus_assets.pipeline.plan.status import status_of
from corpus_assets.spec.partitions import Address

REQUEST_TAG, PARTITION_TAG = "corpus/request", "dagster/partition"
JOB_PREFIX = "build_"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 24 * 3600
_LAUNCH_SECONDS = 60  # within which the daemon makes a run of a request
_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED", "CANCELING")
]


class _Try(BaseModel):
    """Track the attempts at a run that was asked for, and is still due."""

    request: str
    count: int
    busy_at: float  # when it was last seen at work
    is_launched: bool = False

    @property
    def again_at(self) -> float:
        pause = _FIRST_PAUSE_SECONDS << min(self.count - 1, 20)
        return self.busy_at + min(pause, _LONGEST_PAUSE_SECONDS)


class _State(BaseModel):
    open: list[str] = []
    tries: dict[str, _Try] = {}  # by the run's stage, source and key
    quiet_until: float = 0


@contextmanager
def _state(config: Config, instance: dg.DagsterInstance) -> Iterator[_State]:
    """Lock, load and save the state, which the schedules and the sensor may want at once."""
    storage, key = instance.daemon_cursor_storage, f"corpus backfills {config.lake}"
    with home_lock(Path(instance.root_directory)):
        state = _State.model_validate_json(storage.get_cursor_values({key}).get(key, "{}"))
        before = state.model_dump_json()
        yield state
        if state.model_dump_json() != before:
            storage.set_cursor_values({key: state.model_dump_json()})


def next_runs(
    config: Config,
    instance: dg.DagsterInstance,
    opening: str | None = None,
    may_start: Callable[[Run], bool] = lambda run: True,
) -> dict[str, Run]:
    """Choose the runs to start now, and return them by the tag that each has to get.

    `opening` is a source whose schedule is ticking.
    """
    with _state(config, instance) as state:
        opened = {*state.open, *(_with_followers(config, opening) if opening else ())}
        state.open = [name for name in config.sources if name in opened]
        if not state.open or (not opening and time.time() < state.quiet_until):
            return {}
        # Before the lake is read: a run that ends in between is then seen as one or the other.
        busy, now = _busy(instance, state), time.time()
        busy = {(source, key) for source, key in busy if source in ("", *config.sources)}
        room = runs_at_once(config) - len(busy)
        inputs, lake = Inputs.of(config), Lake.of(config)
        status = status_of(config, inputs, lake, state.open)
        named = {address for source in status.sources for address in source.partitions}
        due = {_name_of(run): run for run in plan_runs(status, named, force=False)}
        state.tries = {name: tried for name, tried in state.tries.items() if name in due}
        unbuilt = {address for run in due.values() for address in run.addresses}
        chosen, is_moving = dict[str, Run](), bool(busy)
        for name, run in due.items():
            tried = state.tries.get(name)
            if {(source, run.partition.id.key) for source in (run.source.name, "")} & busy:
                if tried and tried.is_launched:
                    tried.busy_at = now
            elif (tried is None or now >= tried.again_at) and _is_ready(status.graph, run, unbuilt):
                is_moving = True
                if len(chosen) < room and may_start(run) and not lake.is_building(run.addresses[0]):
                    count = tried.count + 1 if tried else 1
                    state.tries[name] = _Try(request=uuid4().hex, count=count, busy_at=now)
                    chosen[state.tries[name].request] = run
        pauses = (tried.again_at for tried in state.tries.values())
        state.quiet_until = 0 if is_moving else min(pauses, default=0)
        unfinished = {address.source for address in unbuilt}
        if done := [own for own in status.sources if own.source.name not in unfinished]:
            clean_up(inputs, Catalog(config, lake), done)
        state.open = [name for name in state.open if name in unfinished]
        return chosen


def _with_followers(config: Config, name: str) -> list[str]:
    """Add the branches and users' tables that read a source and have no files of their own."""
    others = (other.name for other in config.sources.values() if not other.has_files)
    return [name, *(n for n in others if config.source(name) in config.sources_read_by([n]))]


def _name_of(run: Run) -> str:
    return (
        f"{run.stage}{run.assets[0].partitioned_by or ''} {run.source.name} {run.partition.id.key}"
    )


def _is_ready(graph: Graph, run: Run, unbuilt: set[Address]) -> bool:
    needed = {other for address in run.addresses for other in graph.upstream_of(address)}
    return unbuilt.isdisjoint(needed.difference(run.addresses))


def _busy(instance: dg.DagsterInstance, state: _State) -> set[tuple[str, str]]:
    """Find the sources and keys of all unfinished runs, whoever started them. "" is any source."""
    busy = set()
    for name, tried in state.tries.items():
        if not tried.is_launched and time.time() < tried.busy_at + _LAUNCH_SECONDS:
            tried.is_launched = bool(
                instance.get_runs_count(dg.RunsFilter(tags={REQUEST_TAG: tried.request}))
            )
            if not tried.is_launched:
                _, source, key = name.split(" ", 2)
                busy.add((source, key))
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        sources = {key.path[0] for key in run.asset_selection or ()}
        if not sources and run.job_name.startswith(JOB_PREFIX):
            sources = {run.job_name.removeprefix(JOB_PREFIX).partition("__")[0]}
        elif not sources and run.job_name.startswith("__ASSET_JOB"):
            sources = {""}
        busy |= {(source, run.tags.get(PARTITION_TAG, "")) for source in sources}
    return busy
