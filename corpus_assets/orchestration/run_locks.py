"""Tell a run whose process was killed from one that is still at work.

Dagster leaves a killed run in progress for ever. So a process locks a file for as long as its run
lasts: the system frees the lock when the process dies, and the file stays.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FOLDER = "corpus_runs"


@contextmanager
def run_lock(home: Path, run_id: str) -> Iterator[None]:
    """Hold a run's lock, and delete its file if the run ends normally.

    The file stays after an error too, since Dagster may not have been able to record that.
    """
    path = home / _FOLDER / run_id
    if path.exists():  # `corpus build` already holds the lock of a run that it launches.
        yield
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{run_id}")  # The file gets its name only once it is locked.
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        draft.replace(path)
        yield
        path.unlink(missing_ok=True)


def has_run_lock(home: Path, run_id: str) -> bool:
    """Tell whether a run has started on this machine with our resources, and not ended normally."""
    return (home / _FOLDER / run_id).exists()


def abandoned_run_locks(home: Path) -> list[Path]:
    """List the lock files that no process holds. Each is named after its run."""
    abandoned = []
    for path in (home / _FOLDER).glob("[!.]*"):
        with suppress(BlockingIOError, FileNotFoundError), path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if path.exists():
                abandoned.append(path)
    return abandoned
