"""Keep Dagster's SQLite event logs open while one process launches many runs.

Dagster makes an engine for every event, and goes through its migrations for every run's database.
That would be most of what a small partition costs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import dagster as dg
import sqlalchemy

from corpus_assets.util.disk import write_durably

_MOST_OPEN = 16
_BUSY_SECONDS = 30


@contextmanager
def keeping_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """Reuse the connections to SQLite event logs. Other storage is left alone."""
    storage: Any = instance.event_log_storage
    if type(storage).__name__ != "SqliteEventLogStorage":
        yield
        return
    engines = _Engines(storage)
    storage.run_connection = storage.index_connection = engines.connect
    try:
        yield
    finally:
        del storage.run_connection, storage.index_connection
        engines.keep(0)


class _Engines:
    def __init__(self, storage: Any) -> None:
        self._path_of, self._dagsters_own = storage.path_for_shard, storage.run_connection
        self._engines, self._lock = dict[str, sqlalchemy.Engine](), Lock()
        self._empty: bytes | None = None  # a run's database as Dagster creates it

    @contextmanager
    def connect(self, run_id: str | None = None) -> Iterator[sqlalchemy.Connection]:
        name = run_id or "index"
        with self._lock:
            self._engines[name] = engine = self._engines.pop(name, None) or self._opened(name)
            self.keep(_MOST_OPEN)
        with engine.begin() as connection:
            yield connection

    def keep(self, count: int) -> None:
        """Close all engines but the `count` that were used last."""
        while len(self._engines) > count:
            self._engines.pop(next(iter(self._engines))).dispose()

    def _opened(self, name: str) -> sqlalchemy.Engine:
        path = Path(self._path_of(name))
        is_new = not path.exists()
        if not (is_new and self._empty and _created(path, self._empty)):
            with self._dagsters_own(name) as first:
                if is_new and name != "index":
                    self._empty = first.connection.driver_connection.serialize()
        url = sqlalchemy.URL.create("sqlite", database=str(path))
        return sqlalchemy.create_engine(url, connect_args={"timeout": _BUSY_SECONDS})


def _created(path: Path, content: bytes) -> bool:
    """Try to create a file whole, and never over one that the UI has created meanwhile."""
    draft = path.with_suffix(".new")
    try:
        write_durably(draft, content)
        path.hardlink_to(draft)
    except OSError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True
