"""Show the progress of `corpus build`: bars on a terminal, and a line now and then in a log."""

import logging
import time
from threading import Lock
from typing import Self

from rich import progress as bars
from rich.filesize import decimal

from corpus_assets.console.terminal import counted, duration, stderr, warn
from corpus_assets.pipeline.build.outcomes import Observer, Outcome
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


class BuildProgress(Observer):
    """Show a bar for each table at work and, if there are several tasks, one for all of them."""

    def __init__(self, tasks: int, input_bytes: int) -> None:
        self.outcomes: list[Outcome] = []
        self._tasks, self._tasks_done = tasks, 0
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=None),
            bars.DownloadColumn(),
            bars.TransferSpeedColumn(),
            bars.TimeRemainingColumn(),
            console=stderr,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=24 * 3600,  # the overall bar moves only once per task
            disable=not stderr.is_terminal,
        )
        self._all = self._bars.add_task(self._label(), total=input_bytes, visible=tasks > 1)
        self._steps = dict[Address, tuple[bars.TaskID, float]]()  # with when it was last printed
        self._lock = Lock()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if stderr.is_terminal:
            self._bars.stop()

    def start(self, address: Address, total_bytes: int) -> None:
        bar = self._bars.add_task(printable(str(address)), total=total_bytes)
        self._steps[address] = bar, time.monotonic()

    def advance(self, address: Address, done_bytes: int) -> None:
        with self._lock:
            bar, printed_at = self._steps[address]
            self._bars.advance(bar, done_bytes)
            if not stderr.is_terminal and time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
                self._steps[address] = bar, time.monotonic()
                stderr.print(_as_line(next(task for task in self._bars.tasks if task.id == bar)))

    def note(self, message: str) -> None:
        stderr.print(printable(message))

    def finish(self, outcome: Outcome) -> None:
        """Keep an outcome, and print its rows and speed or its failure, and any warnings."""
        self.outcomes.append(outcome)
        if step := self._steps.pop(outcome.address, None):
            self._bars.remove_task(step[0])
        manifest, seconds = outcome.manifest, outcome.seconds
        if outcome.failure is not None:
            warn(f"{outcome.address}: {outcome.failure}", label="failed")
        elif manifest and seconds is not None and manifest.table != RAW:
            read = outcome.read_bytes
            stderr.print(
                printable(f"{outcome.address}: {counted(manifest.counts.rows, 'row')} from ")
                + f"{decimal(read)} in {duration(seconds)} ({decimal(int(read / seconds))}/s)"
            )
        for check, problem, _ in outcome.results:
            if problem and check.is_users and not check.blocking:
                warn(f"{outcome.address}: {check_failure(check.name, problem)}")
            elif problem and seconds is not None:
                warn(f"{outcome.address}: {problem}")

    def end_task(self, input_bytes: int) -> None:
        """Move the overall bar past one more task."""
        with self._lock:
            self._tasks_done = min(self._tasks_done + 1, self._tasks)
            self._bars.update(self._all, description=self._label(), advance=input_bytes)

    def _label(self) -> str:
        return f"{self._tasks_done:,} of {counted(self._tasks, 'partition')}"


def _as_line(task: bars.Task) -> str:
    left = "unknown time" if task.time_remaining is None else duration(task.time_remaining)
    return (
        f"{task.description}: {decimal(int(task.completed))} of {decimal(int(task.total or 0))}, "
        f"{decimal(int(task.speed or 0))}/s, {left} left"
    )
