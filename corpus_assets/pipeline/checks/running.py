"""Run all checks of a partition, ours first and then its user's."""

from functools import partial

from corpus_assets.config import Source
from corpus_assets.pipeline.checks.builtin import built_in_checks
from corpus_assets.pipeline.checks.context import Check, CheckContext, CheckResult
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
    """Run the checks. The user's are left out once ours have found the files unsound."""
    results = list[CheckResult]()
    for check in checks_for(subject.graph.config.source(subject.table.source), subject.table):
        if not (check.is_users and any(r.blocks and not r.check.is_users for r in results)):
            results.append(CheckResult(check, _first_problem(check, subject)))
    return results


def _first_problem(check: Check, subject: CheckContext) -> str | None:
    assert check.problems
    try:
        return next(check.problems(subject), None)
    except UnreadableError as error:
        return str(error)
