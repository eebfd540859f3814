"""Set up DAGSTER_HOME, through which `corpus`, the UI and `dagster asset` share their history."""

import os
from pathlib import Path

from filelock import FileLock

from corpus_assets.config import Config
from corpus_assets.config.forgotten import read_requests
from corpus_assets.orchestration.run_locks import abandoned_run_locks
from corpus_assets.util.disk import replace_durably, write_durably

_SETTINGS = """\
# Written by `corpus`, and yours to change.
telemetry:
  enabled: false
nux:
  enabled: false  # the sign-up dialog
concurrency:
  runs:
    max_concurrent_runs: {runs}
"""
UI_URL = "CORPUS_UI_URL"  # `corpus ui` sets this variable to the web server that is to be reloaded.
OUR_LOCATION = "corpus_assets.definitions"  # `corpus ui` and workspace.yaml load this module.
_ERASED = "corpus_forgotten"  # a folder with an empty file for each request to forget
_RUNS_ON_ONE_MACHINE, _RUNS_ON_A_CLUSTER = 2, 8  # One run already uses all of a machine's cores.


def _runs_at_once(config: Config) -> int:
    usual = _RUNS_ON_A_CLUSTER if config.settings.compute.dask else _RUNS_ON_ONE_MACHINE
    return config.settings.compute.max_runs or usual


def home_path(config: Config) -> Path:
    """Return the user's own DAGSTER_HOME, or else .dagster beside corpus.toml."""
    own = os.environ.get("DAGSTER_HOME")
    return Path(own).expanduser().absolute() if own else config.folder / ".dagster"


def dagster_home(config: Config) -> Path:
    """Return DAGSTER_HOME, created if need be. The user's own gets no settings from us."""
    (home := home_path(config)).mkdir(parents=True, exist_ok=True)
    if not (os.environ.get("DAGSTER_HOME") or (home / "dagster.yaml").exists()):
        with home_lock(home):
            replace_durably(
                home / "dagster.yaml", _SETTINGS.format(runs=_runs_at_once(config)).encode()
            )
    return home


def home_lock(home: Path) -> FileLock:
    """Return the lock that lets one process at a time change our state in DAGSTER_HOME."""
    return FileLock(home / "corpus.lock")


def needs_erasing(config: Config) -> bool:
    """Tell whether records were forgotten since this DAGSTER_HOME's history was last erased."""
    return not all(
        (home_path(config) / _ERASED / own.key).exists() for own in read_requests(config)
    )


def note_erased(config: Config) -> None:
    """Note that the history holds nothing of the records that were forgotten so far."""
    for request in read_requests(config):
        write_durably(home_path(config) / _ERASED / request.key, b"")


def needs_repair(home: Path) -> bool:
    """Tell whether a run was killed or the history is gone. Asking Dagster would take seconds."""
    return bool(abandoned_run_locks(home)) or not all(
        (home / "history" / name).exists() for name in ("runs.db", "runs/index.db")
    )
