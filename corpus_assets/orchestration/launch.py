"""Run the job `corpus_build` in the process of `corpus build`."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.orchestration.build_job import Terminal, build_config, build_job
from corpus_assets.orchestration.databases import keeping_logs_open
from corpus_assets.orchestration.home import dagster_home
from corpus_assets.orchestration.instance import TerminalInstance, open_instance
from corpus_assets.orchestration.resources import resources_for
from corpus_assets.orchestration.run_locks import run_lock
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.status import LakeStatus

_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}
_NEARLY_FULL_BYTES = 4 << 20


def launch_build(
    scope: Scope, jobs: int | None, status: LakeStatus | None, observer: Observer
) -> None:
    """Execute one run, whose failures the observer hears of. Without a status, only catch up."""
    config, run_id = scope.config, str(uuid4())
    with (
        _explaining_storage_errors(config),
        open_instance(config) as instance,
    ):
        if status is None:
            return
        run_config = {"ops": build_config(scope), "loggers": _QUIET}
        if jobs:
            run_config["resources"] = {"corpus_compute": {"config": {"jobs": jobs}}}
        TerminalInstance.adopt(instance)
        job = build_job(config, Terminal(status, observer))
        with (
            run_lock(Path(instance.root_directory), run_id),
            keeping_logs_open(instance, run_id),
            suppress(dg.Failure),
        ):
            job.execute_in_process(
                run_config, instance, run_id=run_id, resources=resources_for(config)
            )


@contextmanager
def _explaining_storage_errors(config: Config) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        seen = set[int]()  # Dagster's errors can be their own causes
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
