"""Make Dagster's stock SQLite storage cheap to open and to log to. What it holds is unchanged."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import dagster as dg
import sqlalchemy as sa
from alembic.config import Config as AlembicConfig
from alembic.script import ScriptDirectory

_INDEX = "index"  # the file that all runs share; each also has one of its own
_BUSY_SECONDS = 30  # as in Dagster
_SCHEMA = "SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%' ORDER BY rowid"


@contextmanager
def reading_migrations_once() -> Iterator[None]:
    """Load Alembic's migrations only for a new database, and then once.

    Dagster would load all their files up to seven times, mostly to see that there is a newest one.
    """
    usual, by_folder = vars(ScriptDirectory)["from_config"], dict[str | None, ScriptDirectory]()

    def shared(config: AlembicConfig) -> ScriptDirectory:
        fresh = usual.__func__(ScriptDirectory, config)  # which has loaded nothing yet
        fresh.as_revision_number = lambda name: name
        return by_folder.setdefault(config.get_main_option("script_location"), fresh)

    ScriptDirectory.from_config = shared  # type: ignore[method-assign]
    try:
        yield
    finally:
        ScriptDirectory.from_config = usual  # type: ignore[method-assign]


@contextmanager
def keeping_logs_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Keep the files that a run's events go to open. Other kinds of storage are left alone.

    For each query, Dagster would make an engine, connect, compile the SQL and write the journal
    back. That is most of what an event costs.
    """
    storage: Any = instance.event_log_storage
    if type(storage).__name__ != "SqliteEventLogStorage" or "run_connection" in vars(storage):
        yield
        return
    with ExitStack() as stack:
        index, own = (
            stack.enter_context(_engine(storage.conn_string_for_shard(name)))
            for name in (_INDEX, run_id)
        )
        if not sa.inspect(own).has_table("alembic_version"):
            _copy_schema(index, own)
        usual = storage.run_connection
        shortcuts = {
            "index_connection": index.begin,
            "run_connection": lambda run=None: own.begin() if run == run_id else usual(run),
            "has_table": cache(sa.inspect(index).has_table),
        }
        for name, shortcut in shortcuts.items():
            setattr(storage, name, shortcut)
            stack.callback(delattr, storage, name)
        yield


@contextmanager
def _engine(url: str) -> Iterator[sa.Engine]:
    engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
    sa.event.listen(engine, "connect", _sync_at_checkpoints)
    try:
        yield engine
    finally:
        engine.dispose()


def _sync_at_checkpoints(connection: Any, _: object) -> None:
    """Sync at checkpoints only. A power cut may lose the last events, which the lake restores."""
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")


def _copy_schema(index: sa.Engine, own: sa.Engine) -> None:
    """Give a new run's file the index's tables. Dagster would load every migration for that."""
    with index.connect() as source, own.begin() as target:
        target.exec_driver_sql("BEGIN")  # sqlite3 would commit each CREATE by itself
        for statement in source.exec_driver_sql(_SCHEMA).scalars():
            target.exec_driver_sql(statement)
        for version in source.exec_driver_sql("SELECT version_num FROM alembic_version").scalars():
            target.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (version,))
