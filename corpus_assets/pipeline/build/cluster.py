"""Materialize on a dask.distributed cluster. Only a partition's manifest comes back."""

import math
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any, Self
from uuid import uuid4

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, CorpusError, DataError, needing_extra
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.build.journal import code_stamp
from corpus_assets.pipeline.build.outcomes import Notes, Observer, Outcome
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.spec.partitions import Address
from corpus_assets.util.workers import Workers

_CONNECT_SECONDS = 10
_QUIET_WAIT_SECONDS, _POLL_SECONDS = 5, 0.5


class _Cancellation(Event):
    """This event is set once no client wants the task of the thread that made it."""

    def __init__(self) -> None:
        from distributed import get_worker

        super().__init__()
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return bool(self._task.state == "cancelled")


def _on_worker(
    config: Config, stamp: str, jobs: int, method: str, *arguments: object
) -> tuple[Any, list[str], str]:
    from distributed import get_worker

    if stamp != code_stamp():
        raise ConfigError("a Dask worker has another version of corpus-assets. Install this one.")
    if isinstance(config.lake, str) or config.lake.exists():
        notes = Notes()
        try:
            # Dask cannot stop a task that has begun, and some would go on for hours.
            with Workers(jobs, _Cancellation()) as workers:
                result = getattr(Builder.of(config, workers, notes), method)(*arguments)
        except KeyboardInterrupt:  # Passing this on would end the Dask worker.
            raise CancelledError from None
        return result, notes.messages, get_worker().address
    raise ConfigError(f"a Dask worker does not see {config.lake}. Mount it there, or use S3.")


class Cluster:
    """Send one partition's tables to Dask, if possible all to the worker with its download."""

    def __init__(
        self, config: Config, jobs: int | None, observer: Observer, interrupted: Event
    ) -> None:
        self._interrupted = interrupted
        self._config, self._jobs, self._observer = config, jobs or 1, observer
        self._worker: str | None = None
        try:
            with needing_extra("distributed", "dask"):
                from distributed import Client
            self._client = Client(
                config.settings.compute.dask, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except ModuleNotFoundError as error:
            raise ConfigError(f"[compute] dask: {error}") from None
        except (OSError, ValueError):
            raise DataError(
                f"No Dask scheduler answers at {config.settings.compute.dask}. Start it, or "
                "remove `dask` from [compute]."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    @property
    def threads(self) -> int:
        """Count the threads of all workers that have joined."""
        return sum(self._client.nthreads().values())

    def materialize(self, graph: Graph, address: Address, force: bool = False) -> Outcome:
        """Run `Builder.materialize` on a worker."""
        try:
            outcome: Outcome = self._call("materialize", graph, address, force)
        except CorpusError as error:
            outcome = Outcome(address, failure=str(error))
            Lake.of(self._config).record_failure(address, str(error))
        self._observer.finish(outcome)
        return outcome

    def check(self, graph: Graph, address: Address) -> Outcome:
        """Run `Builder.check` on a worker."""
        outcome: Outcome = self._call("check", graph, address)
        return outcome

    def _call(self, method: str, *arguments: object) -> Any:
        from distributed import KilledWorker

        if not isinstance(self._config.lake, str):
            self._config.lake.mkdir(parents=True, exist_ok=True)
        task = self._client.submit(
            partial(_on_worker, self._config, code_stamp(), self._jobs, method, *arguments),
            key=f"corpus-{method}-{uuid4().hex}",
            **({"workers": [self._worker], "allow_other_workers": True} if self._worker else {}),
        )
        try:
            quiet_until = time.monotonic() + _QUIET_WAIT_SECONDS
            while not task.done():
                with suppress(TimeoutError):
                    task.result(_POLL_SECONDS)
                if self._interrupted.is_set():
                    raise KeyboardInterrupt
                if time.monotonic() > quiet_until:
                    quiet_until = math.inf
                    if not self.threads:
                        address = self._config.settings.compute.dask
                        self._observer.note(f"Waiting for a worker to join {address}.")
            result, messages, self._worker = task.result()
        except KilledWorker:
            raise DataError("every Dask worker that tried it died. They may lack memory.") from None
        except (CancelledError, OSError) as error:
            raise DataError(f"the Dask cluster was lost ({error}).") from None
        for message in messages:
            self._observer.note(message)
        return result
