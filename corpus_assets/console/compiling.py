"""Compile a first build's kernels side by side. Numba compiles one at a time in each process.

Helper processes run the kernels that the build will come to later, and leave them in the cache.
The build never waits for a helper: it compiles whatever the cache still lacks.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from corpus_assets.config import Config
from corpus_assets.console.terminal import stderr
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.util.workers import available_cores


@contextmanager
def compiling_side_by_side(
    config: Config, tasks: Sequence[Task], jobs: int | None, others: Sequence[Sequence[str]]
) -> Iterator[None]:
    """Run helpers beside the first build of a kind that has a warm-up.

    Each of `others` holds Python's arguments for one more helper.
    """
    has_room = (jobs or available_cores()) > 1 and not config.settings.compute.dask
    due = {task.source.kind.warm_up for task in tasks if has_room and task.reads_files}
    commands: list[Sequence[str]] = [["-c", own.script] for own in due if own and own.is_needed()]
    commands += others if commands else ()
    if commands:
        stderr.print(f"First build: {len(commands) + 1} processes compile side by side.")
    with helped_by(commands):
        yield


@contextmanager
def helped_by(commands: Sequence[Sequence[str]]) -> Iterator[None]:
    """Run a helper with each of these lists of Python's arguments, until the block ends."""
    helpers = [_start(arguments) for arguments in commands]
    try:
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def _start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    """Start a silent helper, which keeps out of the user's Dagster history."""
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],  # -P: no module is taken from the current folder
        env={name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
