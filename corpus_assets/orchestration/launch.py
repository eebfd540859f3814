"""Run the job `corpus_build` in the process of `corpus build`."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.build_job import Terminal, build_config, build_job
from corpus_assets.orchestration.home import dagster_home
from corpus_assets.orchestration.instance import open_instance
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.status import LakeStatus

_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}
_NEARLY_FULL_BYTES = 4 << 20


def launch_build(
    scope: Scope, jobs: int | None, status: LakeStatus | None, observer: Observer
) -> None:
    """Execute one run, whose failures the observer hears of. Without a status, only catch up."""
    config = scope.config
    with _explaining_storage_errors(config), open_instance(config) as instance:
        if status is None:
            return
        run_config = {"ops": build_config(scope), "loggers": _QUIET}
        if jobs:
            run_config["resources"] = {"corpus_compute": {"config": {"jobs": jobs}}}
        job = build_job(config, Terminal(status, observer))
        with (
            undocumented.create_run(instance, job, run_config=run_config) as run,
            suppress(dg.Failure),
        ):
            undocumented.execute(instance, job, run)


@contextmanager
def _explaining_storage_errors(config: Config) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        seen = set[int]()  # Dagster's errors can be their own causes.
        while cause and not isinstance(cause, sqlite3.Error):
            seen.add(id(cause))
            earlier = (e for e in (cause.__cause__, cause.__context__) if e and id(e) not in seen)
            cause = next(earlier, None)
        if cause is None:
            raise
        home = dagster_home(config)
        if shutil.disk_usage(home).free < _NEARLY_FULL_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(home)) from None
        raise DataError(
            f"Dagster's database in {home / 'history'} cannot be used ({cause}). If it is damaged, "
            "delete that folder: the lake loses nothing."
        ) from None
