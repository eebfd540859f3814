"""Retry requests to a host, and limit how much all processes together ask of it."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from corpus_assets.config import Fetch
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.requests import StartingOverError, TransientError
from corpus_assets.util.hashing import digest_of

Result = TypeVar("Result")
_POLL_SECONDS = 0.1
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 60
_LONGEST_ASKED_PAUSE_SECONDS = 900
_DOWN_SECONDS = 60  # or thousands of shards would each wait out all their tries
_given_up: dict[Path, float] = {}


@contextmanager
def holding_any(paths: list[Path], waiting: Callable[[], None]) -> Iterator[None]:
    """Hold the first of these file locks to come free, calling `waiting` until one does."""
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for place, lock in enumerate(itertools.cycle(map(FileLock, paths))):
        try:
            lock.acquire(blocking=False)
            break
        except Timeout:
            if place >= len(paths):
                waiting()
                time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Host:
    """A host shares its connection slots and its pauses among processes, through files."""

    folder: Path
    name: str
    settings: Fetch

    @property
    def _path(self) -> Path:
        return self.folder / digest_of(self.name)[:16]

    def seconds_to_wait(self) -> float:
        """Return what is left of the host's pause, which is 0 or less if there is none."""
        with suppress(OSError, ValueError):
            return float(self._path.read_text()) - time.time()
        return 0

    def pause(self, seconds: float) -> None:
        """Make all processes leave the host alone for so long, up to a limit."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._path.write_text(str(time.time() + min(seconds, _LONGEST_ASKED_PAUSE_SECONDS)))

    def patiently(
        self,
        attempt: Callable[[], Result],
        waiting: Callable[[], None] = lambda: None,
        progress: Callable[[], int] = lambda: 0,
    ) -> Result:
        """Call `attempt` in a connection slot, and retry it after each TransientError.

        Tries count from the last one that got further, by `progress`, than all before it.
        """
        slots = [self._path.with_suffix(f".{n}") for n in range(self.settings.connections_per_host)]
        is_down = time.monotonic() < _given_up.get(self._path, 0)
        failures, furthest, next_try = self.settings.retries * is_down, progress(), 0.0
        while True:
            with holding_any(slots, waiting):
                while time.monotonic() < next_try or self.seconds_to_wait() > 0:
                    waiting()
                    time.sleep(_POLL_SECONDS)
                try:
                    result = attempt()
                    _given_up.pop(self._path, None)
                    return result
                except TransientError as error:
                    problem = error
                    if error.pause:
                        self.pause(error.pause)
            is_back = is_down and isinstance(problem, StartingOverError)
            failures, is_down = 0 if is_back or progress() > furthest else failures + 1, False
            furthest = max(furthest, progress())
            if (problem.pause or 0) > _LONGEST_ASKED_PAUSE_SECONDS:
                self.pause(0)
                raise DataError(f"{problem}, and asks to come back in {problem.pause:,.0f} s.")
            if failures > self.settings.retries:
                _given_up[self._path] = time.monotonic() + _DOWN_SECONDS
                raise DataError(f"{problem}, and trying again did not help.")
            doubled = min(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1), _LONGEST_PAUSE_SECONDS)
            next_try = time.monotonic() + (doubled if failures and problem.pause is None else 0)
