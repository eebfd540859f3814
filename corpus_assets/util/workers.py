"""Run work in threads, in order and in bounded memory.

Kernels, codecs and Parquet all release the GIL.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any, Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """Return how many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def available_memory() -> int:
    """Return the bytes of memory that this machine has, or this container if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


class Workers:
    """Workers are a pool of `jobs` threads. With one job, the calling thread does all the work.

    Setting `interrupted` acts like Ctrl-C, which by itself reaches only the main thread.
    """

    def __init__(self, jobs: int, interrupted: Event | None = None) -> None:
        self.jobs, self._interrupted = jobs, interrupted or Event()
        self._pool = ThreadPoolExecutor(jobs, "corpus") if jobs > 1 else None
        self._unfinished: set[Future[Any]] = set()
        self._is_abandoning = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def abandon(self) -> None:
        """Drop the tasks that have not started, and wait for the running tasks."""
        self._is_abandoning = True
        wait([task for task in list(self._unfinished) if not task.cancel()])
        self._is_abandoning = False

    def stop_if_abandoned(self) -> None:
        """Raise if the work is interrupted or abandoned. A long task calls this now and then."""
        if self._interrupted.is_set():
            raise KeyboardInterrupt
        if self._is_abandoning:
            raise CancelledError

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], per_job: int = 1
    ) -> Iterator[Result]:
        """Yield the function's result for each item, in order.

        `items` is read only `per_job` items per job ahead, so maps can be chained.
        """
        if self._pool is None:
            yield from map(function, items)
            return
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(self._pool.submit(function, item))
            self._unfinished.add(running[-1])
            running[-1].add_done_callback(self._unfinished.discard)
            del item  # or the item would stay in memory while the next item is made
            if len(running) > per_job * self.jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
