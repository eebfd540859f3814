"""Retry requests to a host, and limit how much all processes together ask of it."""

import itertools
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from corpus_assets.config import Fetch, origin_of
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.replies import TransientError
from corpus_assets.util.hashing import digest_of

Result = TypeVar("Result")
HUB = "https://huggingface.co"
_LOG = logging.getLogger(__name__)
_POLL_SECONDS = 0.1
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 60
_LONGEST_ASKED_PAUSE_SECONDS = 900
_BUSY_PAUSE_SECONDS = 2  # Common Crawl asks for many tries, but no more than one a second.
# A host that was given up gets no retries for so long, or each shard would wait out all its tries.
_DOWN_SECONDS = 60
_given_up: dict[Path, float] = {}


def hub_endpoint() -> str:
    """Return the Hub's address without importing huggingface_hub, which is slow."""
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def is_on_hub(url: str) -> bool:
    """Tell whether a URL is on the Hugging Face Hub, or on the mirror that stands in for it."""
    return url.startswith("hf://") or origin_of(url) in (HUB, origin_of(hub_endpoint()))


def host_of(url: str) -> str:
    """Return the host that is asked for a URL, or for S3 the bucket."""
    return urlsplit(hub_endpoint() if is_on_hub(url) else url).netloc


@contextmanager
def holding_any(paths: list[Path], waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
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
    busy_minutes: float  # how long its answers 429 and 503 do not count as failures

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

    def briefly(self, attempt: Callable[[], Result]) -> Result:
        """Call `attempt` up to three times, without waiting for a slot or through a long pause."""
        pause, retries = max(self.seconds_to_wait(), 0), min(self.settings.retries, 2)
        while pause <= _LONGEST_PAUSE_SECONDS:
            time.sleep(pause)
            try:
                return attempt()
            except TransientError as error:
                if not retries:
                    raise
                pause, retries = error.pause or _FIRST_PAUSE_SECONDS, retries - 1
        raise TransientError(f"the server asks to come back in {pause:,.0f} s")

    def patiently(
        self,
        attempt: Callable[[], Result],
        waiting: Callable[[], None] = lambda: None,
        progress: Callable[[], int] = lambda: 0,
    ) -> Result:
        """Call `attempt` in a connection slot, and retry it after each TransientError.

        The count of failures starts again whenever a try reaches a new high in `progress`.
        """
        slots = [self._path.with_suffix(f".{n}") for n in range(self.settings.connections_per_host)]
        is_down = time.monotonic() < _given_up.get(self._path, 0)
        failures, furthest, next_try = self.settings.retries * is_down, progress(), 0.0
        busy_until = 0.0  # set by the first busy answer since the last progress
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
            if (problem.pause or 0) > _LONGEST_ASKED_PAUSE_SECONDS:
                self.pause(0)
                raise DataError(f"{problem}, and asks to come back in {problem.pause:,.0f} s.")
            if problem.is_busy and self.busy_minutes and not (is_down or busy_until):
                busy_until = time.monotonic() + 60 * self.busy_minutes
                _LOG.warning("%s is busy. Trying for up to %g min.", self.name, self.busy_minutes)
            if problem.is_busy and time.monotonic() < busy_until:
                next_try = time.monotonic() + _BUSY_PAUSE_SECONDS
                continue
            if progress() > furthest or (is_down and problem.pause == 0):
                failures, busy_until = -1, 0
            failures, furthest, is_down = failures + 1, max(furthest, progress()), False
            if failures > self.settings.retries:
                _given_up[self._path] = time.monotonic() + _DOWN_SECONDS
                raise DataError(f"{problem}, and trying again did not help.")
            doubled = min(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1), _LONGEST_PAUSE_SECONDS)
            next_try = time.monotonic() + (doubled if failures and problem.pause is None else 0)
