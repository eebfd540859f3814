"""Timing whole `corpus build` processes, and printing figures against their targets."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
# A child inherits its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """
import json, resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
"""


@dataclass(frozen=True)
class Build:
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int
    tables: dict[str, Any]  # as `corpus status --json` gives them


def measured(command: list[str]) -> tuple[float, int]:
    """A process's CPU seconds and peak memory in bytes."""
    # An installed package has its bytecode, as the peers do.
    unset = "DAGSTER_HOME", "PYTHONDONTWRITEBYTECODE"
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "USE_TORCH": "0"}
    command = [sys.executable, "-c", _MEASURE, *command]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    cpu_seconds, peak = json.loads(done.stdout)
    return cpu_seconds, peak * _RSS_UNIT


def build(folder: Path, config: str, *arguments: str) -> Build:
    shutil.rmtree(folder / "lake", ignore_errors=True)
    return build_on(folder, config, *arguments)


def build_on(folder: Path, config: str, *arguments: str) -> Build:
    """Build what the lake lacks in a process of its own, start-up and checks included."""
    (folder / "corpus.toml").write_text(config)
    corpus = [sys.executable, "-m", "corpus_assets", "--config", str(folder)]
    started = time.monotonic()
    cpu_seconds, peak_bytes = measured([*corpus, "build", *arguments])
    wall_seconds = time.monotonic() - started
    status = json.loads(subprocess.check_output([*corpus, "status", "--json"]))
    return Build(cpu_seconds, wall_seconds, peak_bytes, status["tables"])


def join_copies(source: Path, copies: int, target: Path) -> Path:
    """End to end, still compressed: packed together, the repeats would shrink to nothing."""
    with target.open("wb") as joined:
        for _ in range(copies):
            with source.open("rb") as file:
                shutil.copyfileobj(file, joined)
    return target


class Target(NamedTuple):
    text: str
    is_met: Callable[[float], bool]


def at_least(limit: float) -> Target:
    return Target(f"at least {limit}", lambda figure: figure >= limit)


def at_most(limit: float) -> Target:
    return Target(f"at most {limit}", lambda figure: figure <= limit)


def report(rounds: list[dict[str, float]], targets: dict[str, Target]) -> None:
    """Each figure's median, its range over the rounds, and its target."""
    for name in rounds[0]:
        figures = [measured[name] for measured in rounds]
        middle, target = median(figures), targets.get(name)
        digits = 2 if middle < 20 else 0
        spread = f"({min(figures):,.{digits}f} to {max(figures):,.{digits}f})"
        verdict = (
            f"{target.text}: {'met' if target.is_met(middle) else 'NOT MET'}" if target else ""
        )
        print(f"{name:<44}{middle:>9,.{digits}f}  {spread:<22}{verdict}", flush=True)
