"""Open the Dagster instance that `corpus build` and `corpus ui` share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.orchestration.databases import reading_migrations_once
from corpus_assets.orchestration.home import dagster_home, home_lock, needs_repair
from corpus_assets.orchestration.lake_sync import fail_killed_runs, sync_with_lake
from corpus_assets.orchestration.run_locks import run_lock
from corpus_assets.orchestration.stored_forms import job_origin

_SYNC_SECONDS = 5  # the lake's sensor does the rest
# Capturing a run's output would redirect the terminal that the progress bars draw on.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster.core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


class TerminalInstance(dg.DagsterInstance):
    """Suit an instance to the runs that `corpus build` executes in its own process."""

    @classmethod
    def adopt(cls, instance: dg.DagsterInstance) -> None:
        """Make an open instance one of these. Opening a second would check every database again."""
        instance.__class__ = cls

    def create_run_for_job(self, job_def: dg.JobDefinition, *args: Any, **options: Any) -> Any:
        """Also record where the UI finds the run's job, so that it can re-execute the run."""
        options.setdefault("remote_job_origin", job_origin(job_def.name))
        return super().create_run_for_job(job_def, *args, **options)


@contextmanager
def open_instance(config: Config, always_syncs: bool = False) -> Iterator[dg.DagsterInstance]:
    """Open the instance in DAGSTER_HOME. If it is new or a run was killed, tell it of the lake."""
    home = dagster_home(config)
    with ExitStack() as stack:
        # Two processes cannot create the databases at once.
        with home_lock(home), reading_migrations_once():
            is_behind = always_syncs or needs_repair(home)
            instance = stack.enter_context(dg.DagsterInstance.local_temp(str(home), _NO_CAPTURE))
            with run_lock(home, str(uuid4())):  # so that a kill in here brings us back
                fail_killed_runs(instance)
                if is_behind:
                    sync_with_lake(config, instance, {}, _SYNC_SECONDS)
        yield instance
