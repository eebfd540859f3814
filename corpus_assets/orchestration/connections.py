"""Keeping Dagster's SQLite event logs open while one process launches many runs.

Dagster makes an engine for every event. Each compiles its statements again, and closing it writes
the log back into the database. That is most of what a small partition costs.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Lock
from typing import Any

import dagster as dg
import sqlalchemy

_MOST_OPEN = 16
_BUSY_SECONDS = 30
_Connect = Callable[..., AbstractContextManager[sqlalchemy.Connection]]


@contextmanager
def keeping_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """Any other storage, such as Postgres, is left as it is."""
    storage: Any = instance.event_log_storage
    if type(storage).__name__ != "SqliteEventLogStorage":
        yield
        return
    engines, lock = dict[tuple[object, ...], sqlalchemy.Engine](), Lock()

    def kept(dagsters_own: _Connect) -> _Connect:
        @contextmanager
        def connect(run_id: str | None = None) -> Iterator[sqlalchemy.Connection]:
            key = (run_id,) if run_id else ()
            with lock:
                if key not in engines:
                    with dagsters_own(*key) as first:  # which also creates the database
                        options = {"timeout": _BUSY_SECONDS}
                        engines[key] = sqlalchemy.create_engine(
                            first.engine.url, connect_args=options
                        )
                engines[key] = engine = engines.pop(key)  # the last used goes last
                if len(engines) > _MOST_OPEN:
                    engines.pop(next(iter(engines))).dispose()
            with engine.begin() as connection:
                yield connection

        return connect

    storage.run_connection = kept(storage.run_connection)
    storage.index_connection = kept(storage.index_connection)
    try:
        yield
    finally:
        del storage.run_connection, storage.index_connection
        for engine in engines.values():
            engine.dispose()
