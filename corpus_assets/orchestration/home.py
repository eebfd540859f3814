"""DAGSTER_HOME, through which `corpus`, the UI and `dagster asset` share their run history."""

import os
from pathlib import Path

import dagster as dg

from corpus_assets.config import Config

_SETTINGS = """\
# Written by `corpus`, and yours to change.
telemetry:
  enabled: false
nux:
  enabled: false  # the sign-up dialog
concurrency:
  runs:
    max_concurrent_runs: 2  # one run already uses all cores
"""
# Capturing output per step would redirect the terminal that the progress bars draw on.
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def dagster_home(config: Config) -> Path:
    """The user's own, or else .dagster beside corpus.toml."""
    if own := os.environ.get("DAGSTER_HOME"):
        home = Path(own).expanduser().absolute()
        home.mkdir(parents=True, exist_ok=True)
        return home
    home = config.folder / ".dagster"
    home.mkdir(exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(_SETTINGS)
    return home


def open_instance(config: Config) -> dg.DagsterInstance:
    home = str(dagster_home(config))
    return dg.DagsterInstance.local_temp(home, overrides={"compute_logs": _NO_CAPTURE})
