"""Run work that holds Python's lock in worker processes, while a build has several jobs.

The standard pools would import the user's script again, and would outlive a `kill -9`.
"""

import io
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from socket import MSG_WAITALL, socket, socketpair
from typing import Any, TypeVar

import pyarrow as pa

from corpus_assets.errors import CorpusError, DataError, ProgramError
from corpus_assets.util.process_groups import ProcessGroup

Result = TypeVar("Result")

_SECONDS_BEFORE_PROCESSES = 0.5  # of CPU time, so that a small build never waits for their imports
# A worker collects garbage as seldom as the `corpus` command does, from its first import on.
_SERVE = f"""
import gc, sys
gc.set_threshold(100_000)
sys.path[:] = sys.argv[2:]
from {__name__} import serve
serve()
"""
_pools: list["_Pool"] = []  # The first one gets all the work.
_changing_pools = threading.Lock()


@contextmanager
def worker_processes(jobs: int) -> Iterator[None]:
    """Let `offloaded` start a process for each job. They end with the last of such blocks."""
    if jobs == 1:
        yield
        return
    with _changing_pools:
        _pools.append(pool := _pools[0] if _pools else _Pool(jobs))
    try:
        yield
    finally:
        with _changing_pools:
            _pools.pop()
            if not _pools:
                pool.close()


def offloaded(calls: Iterable[Callable[[], Result]], is_forced: bool = False) -> list[Result]:
    """Make calls that can be pickled, side by side in the worker processes if there may be any.

    Unless `is_forced`, the first calls of a build are made in this process.
    """
    pool, results, futures = next(iter(_pools), None), [], []
    try:
        for call in calls:
            if pool and (is_forced or pool.seconds_here > _SECONDS_BEFORE_PROCESSES):
                futures.append(pool.threads.submit(pool.call, call))
                continue
            started = time.thread_time()
            results.append(call())
            if pool:
                pool.seconds_here += time.thread_time() - started
        return results + [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def made_once(make: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
    """Give the result of `__reduce__` for an object that each process should make only once."""
    return _loaded_once, (pickle.dumps((make, arguments)),)


@lru_cache(maxsize=4)
def _loaded_once(recipe: bytes) -> Any:
    make, arguments = pickle.loads(recipe)
    return make(*arguments)


class _Pool:
    """Each thread of a pool starts one process, and passes calls to it."""

    def __init__(self, jobs: int) -> None:
        self.threads, self.seconds_here = ThreadPoolExecutor(jobs, "offloading"), 0.0
        self._own, self._starting = threading.local(), threading.Lock()
        self._group: ProcessGroup | None = None
        self._workers: list[tuple[subprocess.Popen[bytes], socket]] = []

    def call(self, call: Callable[[], Result]) -> Result:
        process, connection = self._own.worker = getattr(self._own, "worker", None) or self._start()
        message = _pickled(call)
        try:
            _send(connection, message)
            answer = _receive(connection)
        except (EOFError, OSError):
            self._own.worker = None
            raise ProgramError(
                f"a worker process ended with status {process.wait()}. If it ran out of memory, "
                "use fewer --jobs."
            ) from None
        result, error = pickle.loads(answer)
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def _start(self) -> tuple[subprocess.Popen[bytes], socket]:
        ours, theirs = socketpair()
        with self._starting, theirs:
            self._group = self._group or ProcessGroup()
            process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=self._group.id,
            )
            self._workers.append((process, ours))
        return process, ours

    def close(self) -> None:
        self.threads.shutdown(cancel_futures=True)
        if self._group:
            self._group.close()
        for process, connection in self._workers:
            process.wait()
            connection.close()


def serve() -> None:
    """Answer the calls that come over the connection whose descriptor is the first argument."""
    connection = socket(fileno=int(sys.argv[1]))
    with suppress(EOFError, BrokenPipeError):
        while message := _receive(connection):
            try:
                answer = _answer(pickle.loads(message)())
            except CorpusError as error:
                answer = _pickled((None, error))
            except Exception:
                answer = _pickled((None, RuntimeError(traceback.format_exc())))
            sys.stdout.flush()  # A user's function may have printed, and this process gets killed.
            _send(connection, answer)


def _answer(result: object) -> memoryview:
    try:
        return _pickled((result, None))
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise DataError(
            f"with `processes = true`, the result has to be picklable, such as a list: {error}"
        ) from None


def _send(connection: socket, message: memoryview) -> None:
    connection.sendall(len(message).to_bytes(8))
    connection.sendall(message)


def _receive(connection: socket) -> bytes:
    """Read a message in one call. multiprocessing's pipes would copy it twice, in small steps."""

    def read(size: int) -> bytes:
        data = b""
        while len(data) < size:  # A signal can cut the call short.
            if not (more := connection.recv(size - len(data), MSG_WAITALL)):
                raise EOFError
            data += more
        return data

    return read(int.from_bytes(read(8)))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Send only the rows of an Arrow slice. Arrow's own pickle has all of its buffers."""
        if not isinstance(value, pa.RecordBatch):
            return NotImplemented
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), value.schema) as writer:
            writer.write_batch(value)
        return _batch_from, (sink.getvalue(),)


def _batch_from(stream: pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(stream).read_next_batch()


def _pickled(value: object) -> memoryview:
    _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getbuffer()
