"""Launch ordinary Dagster runs from `corpus build`, one per partition."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from uuid import uuid4

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Pace
from corpus_assets.orchestration.assets import assets_of, op_name
from corpus_assets.orchestration.history import open_instance
from corpus_assets.orchestration.home import dagster_home, runs_at_once
from corpus_assets.orchestration.reporting import asset_key
from corpus_assets.orchestration.resources import Launch, resources_for
from corpus_assets.orchestration.run_locks import run_lock
from corpus_assets.pipeline.build.cluster import Cluster
from corpus_assets.pipeline.build.downloads import Prefetcher
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.runs import Run
from corpus_assets.spec.partitions import Address

_QUIET = {"log_level": "CRITICAL"}
_NEARLY_FULL_BYTES = 4 << 20


@contextmanager
def launching(config: Config, jobs: int | None, observer: Observer) -> Iterator["Launcher"]:
    """Open the Dagster instance, and yield a launcher of runs on it."""
    at_once = 1
    if config.settings.compute.dask:
        with Cluster(config, jobs, observer) as cluster:
            at_once = config.settings.compute.max_runs or max(cluster.threads, runs_at_once(config))
    with _explaining_storage_errors(config), open_instance(config) as instance:
        yield Launcher(config, jobs, observer, instance, at_once)


@dataclass(frozen=True)
class Launcher:
    """A launcher executes runs in this process, and skips partitions whose upstream failed."""

    config: Config
    jobs: int | None
    observer: Observer
    instance: dg.DagsterInstance
    at_once: int
    unbuilt: set[Address] = field(default_factory=set)
    # Dagster deadlocks if two threads set up runs at once, so they take turns.
    turn: Lock = field(default_factory=Lock)

    @contextmanager
    def _others_turn(self) -> Iterator[None]:
        self.turn.release()
        try:
            yield
        finally:
            self.turn.acquire()

    def launch(self, graph: Graph, runs: Sequence[Run]) -> Iterator[tuple[Run, str | None]]:
        """Launch one stage, and yield each run with any error that the observer did not see."""
        if not runs:  # Dagster makes no job of no assets
            return
        due = {table.id: table for run in runs for table in run.assets}
        definitions = dg.Definitions(
            assets_of(graph, due.values(), is_final=True),
            resources=resources_for(
                self.config, Launch(self.jobs, self.observer, self._others_turn, Pace())
            ),
        )
        job = definitions.resolve_implicit_global_asset_job_def()
        is_local = not self.config.settings.compute.dask
        reading = [(r.source, r.partition) for r in runs if r.reads_files and is_local]

        def attempt(run: Run) -> tuple[Run, str | None]:
            partitioned = (address for address in run.addresses if address.partition.parts)
            if any(self.unbuilt.intersection(graph.upstream_of(a)) for a in partitioned):
                self.unbuilt.update(run.addresses)  # it could only fail too, or be stale at once
                return run, None
            prefetcher.now_building(run.partition)
            with self.turn:
                result = _execute(job, self.instance, run)
            built = {event.asset_key for event in result.get_asset_materialization_events()}
            self.unbuilt.update(a for a in run.addresses if asset_key(*a[:2]) not in built)
            return run, _unexpected_error(result)

        with closing(Prefetcher(Inputs.of(self.config), reading)) as prefetcher:
            if self.at_once == 1:
                yield from map(attempt, runs)
                return
            pool = ThreadPoolExecutor(self.at_once)
            try:
                ending = as_completed([pool.submit(attempt, run) for run in runs])
                yield from (future.result() for future in ending)
            finally:
                pool.shutdown(cancel_futures=True)


def _execute(
    job: dg.JobDefinition, instance: dg.DagsterInstance, run: Run
) -> dg.ExecuteInProcessResult:
    source, run_id = run.source.name, str(uuid4())
    forced = {op_name(source, name): {"config": {"force": True}} for name in run.forced}
    with run_lock(Path(instance.root_directory), run_id):
        return job.execute_in_process(
            run_config={"ops": forced, "loggers": {"console": {"config": _QUIET}}},
            instance=instance,
            partition_key=run.partition.id.key or None,
            asset_selection=[asset_key(source, table.name) for table in run.assets],
            raise_on_error=False,
            run_id=run_id,
        )


@contextmanager
def _explaining_storage_errors(config: Config) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, sqlite3.Error):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        home = dagster_home(config)
        if shutil.disk_usage(home).free < _NEARLY_FULL_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(home)) from None
        raise DataError(
            f"Dagster's database in {home / 'history'} cannot be used ({cause}). If it is damaged, "
            "delete that folder: the lake loses nothing."
        ) from None


def _unexpected_error(result: dg.ExecuteInProcessResult) -> str | None:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.error and failure.error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure.user_failure_data is None:
            return str(failure.error)
    if not result.success and not result.get_step_failure_events():
        return f"Dagster run {result.run_id} failed outside its steps. See `corpus ui`."
    return None
