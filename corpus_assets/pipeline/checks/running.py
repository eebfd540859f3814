"""Run all checks of a partition, ours first and then its user's."""

from collections.abc import Iterable
from functools import partial

from corpus_assets.config import Source
from corpus_assets.pipeline.checks.builtin import built_in_checks
from corpus_assets.pipeline.checks.context import (
    Check,
    CheckContext,
    CheckResult,
    NothingToCompareError,
)
from corpus_assets.pipeline.checks.read_back import UnreadableError
from corpus_assets.pipeline.checks.user_checks import user_problems
from corpus_assets.spec.tables import Table


def checks_for(source: Source, table: Table) -> list[Check]:
    """List the checks of one asset, in the order in which they run."""
    users = (
        Check(own.name, own.description, partial(user_problems, own), own.blocking, is_users=True)
        for own in table.user_checks
    )
    return [*built_in_checks(source, table), *users]


def run_checks(subject: CheckContext) -> list[CheckResult]:
    """Run all checks of a partition."""
    source = subject.graph.config.source(subject.table.source)
    return results_of(checks_for(source, subject.table), subject)


def results_of(checks: Iterable[Check], subject: CheckContext) -> list[CheckResult]:
    """Run some checks. The user's are left out once ours have found the files unsound."""
    results = list[CheckResult]()
    for check in checks:
        assert check.problems
        if check.is_users and any(r.blocks and not r.check.is_users for r in results):
            continue
        try:
            results.append(CheckResult(check, next(check.problems(subject), None)))
        except UnreadableError as error:
            results.append(CheckResult(check, str(error)))
        except NothingToCompareError:
            pass
    return results
