"""Report the progress of partitions in a run's log, where there is no terminal to draw on."""

import time
from dataclasses import dataclass
from threading import Lock

import dagster as dg

from corpus_assets.pipeline.build.outcomes import Observer, Outcome
from corpus_assets.spec.partitions import Address
from corpus_assets.util.messages import printable

_SECONDS_BETWEEN_LINES = 30


@dataclass
class _Progress:
    total: int
    logged_at: float
    done: int = 0


class LogObserver(Observer):
    """Log a line now and then for a partition that takes long, and one for each failure."""

    def __init__(self, log: dg.DagsterLogManager) -> None:
        self._log, self._lock, self._at_work = log, Lock(), dict[Address, _Progress]()

    def start(self, address: Address, total_bytes: int) -> None:
        self._at_work[address] = _Progress(total_bytes, time.monotonic())

    def advance(self, address: Address, done_bytes: int) -> None:
        with self._lock:
            own = self._at_work[address]
            own.done += done_bytes
            if time.monotonic() - own.logged_at >= _SECONDS_BETWEEN_LINES:
                own.logged_at = time.monotonic()
                self.note(f"{address}: {own.done:,} of {own.total:,} bytes done.")

    def note(self, message: str) -> None:
        self._log.info(printable(message))

    def finish(self, outcome: Outcome) -> None:
        self._at_work.pop(outcome.address, None)
        if outcome.failure is not None:
            self._log.error(printable(f"{outcome.address}: {outcome.failure}"))
        elif outcome.is_waiting:
            self.note(f"{outcome.address} is not published yet, so it is waiting.")
        elif outcome.seconds is None:
            self.note(f"{outcome.address} is up to date, so it was only checked.")
