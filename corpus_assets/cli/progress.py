"""Show the progress of `corpus build`: bars on a terminal, and a line now and then in a log."""

import logging
import time
from collections.abc import Sequence
from threading import Lock
from typing import Self

from rich import progress as bars
from rich.filesize import decimal

from corpus_assets.cli.terminal import counted, duration, stderr, warn
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.plan.check_records import check_failure
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import printable

_SECONDS_BETWEEN_LINES = 10


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(printable(record.getMessage()))


_LOG = logging.getLogger("corpus_assets")
_LOG.addHandler(_Notices())
_LOG.setLevel(logging.INFO)
_LOG.propagate = False


class BuildProgress:
    """Show one bar for the step at work and, if there are several runs, one for all of them."""

    def __init__(self, input_bytes: Sequence[int], unit: str = "run") -> None:
        self.outcomes: list[Outcome] = []
        self._input_bytes, self._runs_done = input_bytes, 0
        self._unit = unit
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=None),
            bars.DownloadColumn(),
            bars.TransferSpeedColumn(),
            bars.TimeRemainingColumn(),
            console=stderr,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=24 * 3600,  # the overall bar moves only once per run
            disable=not stderr.is_terminal,
        )
        self._all = self._bars.add_task("", total=sum(input_bytes), visible=len(input_bytes) > 1)
        self._step = self._bars.add_task("", visible=False)
        self._lock, self._printed_at = Lock(), 0.0
        self._show_runs(0)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if stderr.is_terminal:
            self._bars.stop()

    def start(self, address: Address, total_bytes: int) -> None:
        label = printable(str(address))
        self._bars.reset(self._step, total=total_bytes, description=label, visible=True)
        self._printed_at = time.monotonic()

    def advance(self, done_bytes: int) -> None:
        self._bars.advance(self._step, done_bytes)
        with self._lock:
            if (
                not stderr.is_terminal
                and time.monotonic() - self._printed_at > _SECONDS_BETWEEN_LINES
            ):
                self._printed_at = time.monotonic()
                stderr.print(_as_line(self._bars.tasks[self._step]))

    def note(self, message: str) -> None:
        stderr.print(printable(message))

    def finish(self, outcome: Outcome) -> None:
        """Keep an outcome, and print its rows and speed or its failure, and any warnings."""
        self.outcomes.append(outcome)
        self._bars.update(self._step, visible=False)
        manifest, seconds = outcome.manifest, outcome.seconds
        if outcome.failure is not None:
            warn(f"{outcome.address}: {outcome.failure}", label="failed")
        elif manifest and seconds is not None and manifest.table != RAW:
            read = outcome.read_bytes
            stderr.print(
                printable(f"{outcome.address}: {counted(manifest.counts.rows, 'row')} from ")
                + f"{decimal(read)} in {duration(seconds)} ({decimal(int(read / seconds))}/s)"
            )
        for check, problem in outcome.results:
            if problem and check.is_users and not check.blocking:
                warn(f"{outcome.address}: {check_failure(check.name, problem)}")
            elif problem and seconds is not None:
                warn(f"{outcome.address}: {problem}")

    def end_run(self) -> None:
        """Move the overall bar past one more run."""
        self._runs_done = min(self._runs_done + 1, len(self._input_bytes))
        self._show_runs(self._input_bytes[self._runs_done - 1])

    def _show_runs(self, done_bytes: int) -> None:
        label = f"{self._runs_done:,} of {counted(len(self._input_bytes), self._unit)}"
        self._bars.update(self._all, description=label)
        self._bars.advance(self._all, done_bytes)


def _as_line(task: bars.Task) -> str:
    left = "unknown time" if task.time_remaining is None else duration(task.time_remaining)
    return (
        f"{task.description}: {decimal(int(task.completed))} of {decimal(int(task.total or 0))}, "
        f"{decimal(int(task.speed or 0))}/s, {left} left"
    )
