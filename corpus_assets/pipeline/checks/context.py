"""Define what a check is, what it is given, and what it finds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import CheckRecord, Manifest
from corpus_assets.lake.paths import LakePath
from corpus_assets.pipeline.plan.check_records import check_failure
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.spec.tables import Table
from corpus_assets.util.workers import Workers


@dataclass(frozen=True)
class CheckContext:
    """A check gets the manifest and the files of one partition, and what lies around them."""

    inputs: Inputs
    lake: Lake
    graph: Graph
    manifest: Manifest
    folders: Folders[LakePath]
    workers: Workers

    @property
    def table(self) -> Table:
        return self.graph.config.assets[self.manifest.address.table_id]

    @property
    def listing(self) -> Listing:
        return self.graph.listing(self.table)


class NothingToCompareError(Exception):
    """A check has nothing to go by. It then has no result, so that it does not show as passed."""


class FailingRows(NamedTuple):
    """Hold a problem that ends with a line for each of some rows, and those rows by column."""

    problem: str
    rows: list[dict[str, str]]


class Check(NamedTuple):
    """A check finds problems in a partition, and if it is blocking, they make that fail."""

    name: str
    description: str
    # `problems` is None for a check that the partition's own step judges.
    problems: Callable[[CheckContext], Iterator[str | FailingRows]] | None = None
    blocking: bool = True
    is_users: bool = False


class CheckResult(NamedTuple):
    """A result holds the first problem that a check found, if there is any."""

    check: Check
    problem: str | None  # None if it passed
    failing_rows: Sequence[dict[str, str]] = ()

    def record(self, fingerprint: str | None = None) -> CheckRecord:
        """Give the result in the form that a manifest keeps."""
        rows = list(self.failing_rows)
        return CheckRecord(fingerprint=fingerprint, problem=self.problem, failing_rows=rows)

    @property
    def blocks(self) -> bool:
        """Tell whether a blocking check has failed."""
        return self.check.blocking and self.problem is not None


def failure_of(results: Iterable[CheckResult]) -> str | None:
    """Word the first failure of a blocking check, if there is one."""
    return next((check_failure(r.check.name, str(r.problem)) for r in results if r.blocks), None)
