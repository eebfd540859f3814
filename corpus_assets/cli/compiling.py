"""Compile a first build's kernels side by side. Numba compiles one at a time in each process.

Helper processes run the kernels that the build will come to later, and leave them in the cache.
The build never waits for a helper: whatever it does not find there, it compiles itself.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from corpus_assets.cli.process import long_lived
from corpus_assets.cli.terminal import stderr
from corpus_assets.config import Config
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.util.workers import available_cores

# The scanner takes as long to compile as all later passes, and an empty block skips it.
_AFTER_THE_SCANNER = """
from corpus_assets.chess.pgn.blocks import PgnBlock
from corpus_assets.chess.pgn.games import parse_games
from corpus_assets.kernels.records import padded
parse_games(PgnBlock(padded(b"")))
"""


@contextmanager
def compiling_side_by_side(
    config: Config, tasks: Sequence[Task], jobs: int | None, others: Sequence[Sequence[str]]
) -> Iterator[None]:
    """Run helpers beside the first build that reads PGN, whose kernels take longest by far.

    Each of `others` holds Python's arguments for one more helper.
    """
    has_room = (jobs or available_cores()) > 1 and not config.settings.compute.dask
    commands = [["-c", _AFTER_THE_SCANNER], *others] if has_room and _is_first_pgn(tasks) else []
    if commands:
        stderr.print(f"First build: {len(commands) + 1} processes compile side by side.")
    helpers = [_start(arguments) for arguments in commands]
    try:
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def _is_first_pgn(tasks: Sequence[Task]) -> bool:
    if not any(task.reads_files and task.source.settings.kind == "pgn" for task in tasks):
        return False
    with long_lived():  # Numba is slow to import
        from corpus_assets.chess.pgn.scanner import scanner_awaits_compiling

    return scanner_awaits_compiling()


def _start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    """Start a silent helper, which keeps out of the user's Dagster history."""
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],  # -P: no module is taken from the current folder
        env={name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
