"""Build one partition by its table's method."""

from collections.abc import Callable
from typing import Any

from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.build.branch import build_branch
from corpus_assets.pipeline.build.from_all import build_from_all
from corpus_assets.pipeline.build.from_files import build_from_files
from corpus_assets.pipeline.build.from_function import build_from_function
from corpus_assets.pipeline.build.from_query import build_from_query
from corpus_assets.pipeline.build.from_table import build_from_table
from corpus_assets.pipeline.build.job import Job
from corpus_assets.spec.methods import (
    Branched,
    BuildMethod,
    FromAll,
    FromFiles,
    FromFunction,
    FromJob,
    FromQuery,
    FromTable,
)

_BUILDS: dict[type[BuildMethod], Callable[[Job, Any], Manifest]] = {
    FromFiles: build_from_files,
    FromTable: build_from_table,
    FromAll: build_from_all,
    FromQuery: build_from_query,
    FromFunction: build_from_function,
    Branched: build_branch,
    FromJob: lambda job, method: method.build(job),
}


def build_partition(job: Job) -> Manifest:
    """Write a partition to staging, and return its manifest."""
    return _BUILDS[type(job.table.method)](job, job.table.method)
