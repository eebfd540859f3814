"""Open the Dagster instance that `corpus build` and `corpus ui` share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.orchestration.erasing import erase_history
from corpus_assets.orchestration.home import dagster_home, home_lock, needs_erasing, needs_repair
from corpus_assets.orchestration.lake_sync import fail_killed_runs, sync_with_lake
from corpus_assets.orchestration.run_locks import run_lock
from corpus_assets.pipeline.forget.committing import carry_out

_SYNC_SECONDS = 5  # The lake's sensor reports whatever is left after this time.
# Capturing a run's output would redirect the terminal that the progress bars draw on.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster.core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


@contextmanager
def open_instance(config: Config, always_syncs: bool = False) -> Iterator[dg.DagsterInstance]:
    """Open the instance in DAGSTER_HOME. If it is new or a run was killed, tell it of the lake."""
    home = dagster_home(config)
    with ExitStack() as stack:
        # Two processes cannot create the databases at once.
        with home_lock(home):
            is_behind = always_syncs or needs_repair(home)
            instance = stack.enter_context(dg.DagsterInstance.local_temp(str(home), _NO_CAPTURE))
            # If this process is killed here, the abandoned lock makes the next one sync again.
            with run_lock(home, str(uuid4())):
                fail_killed_runs(instance)
                if is_erased := needs_erasing(config):
                    carry_out(config)  # or the sync would quote the records again
                    erase_history(config, instance)
                if is_behind or is_erased:
                    sync_with_lake(config, instance, {}, _SYNC_SECONDS)
        yield instance
