"""Run all checks of a partition, ours first and then its user's."""

from collections.abc import Iterable
from functools import partial

from corpus_assets.config import Source
from corpus_assets.pipeline.checks.builtin import built_in_checks
from corpus_assets.pipeline.checks.context import (
    Check,
    CheckContext,
    CheckResult,
    FailingRows,
    NothingToCompareError,
)
from corpus_assets.pipeline.checks.published_lists import was_verified
from corpus_assets.pipeline.checks.read_back import UnreadableError
from corpus_assets.pipeline.checks.user_checks import user_problems
from corpus_assets.pipeline.plan.check_records import CheckStates
from corpus_assets.spec.tables import RAW, Table


def checks_for(source: Source, table: Table) -> list[Check]:
    """List the checks of one asset, in the order in which they run."""
    users = (
        Check(own.name, own.description, partial(user_problems, own), own.blocking, is_users=True)
        for own in table.checks.users
    )
    return [*built_in_checks(source, table), *users]


def recorded_results(subject: CheckContext) -> list[CheckResult]:
    """Give what the checks found when a published partition was made, without reading it."""
    manifest, table = subject.manifest, subject.table
    checks = checks_for(subject.graph.config.source(table.source), table)
    if table.name == RAW:
        return [CheckResult(check, None) for check in checks if was_verified(manifest.inputs)]
    pending = {c.name for c in CheckStates.of(subject.inputs, table, manifest).pending}
    return [
        CheckResult(check, record.problem, record.failing_rows)
        for check in checks
        if (record := manifest.checks.get(check.name)) and check.name not in pending
    ]


def results_of(checks: Iterable[Check], subject: CheckContext) -> list[CheckResult]:
    """Run some checks. The user's are left out once ours have found the files unsound."""
    results = list[CheckResult]()
    for check in checks:
        assert check.problems
        if check.is_users and any(r.blocks and not r.check.is_users for r in results):
            continue
        try:
            found = next(check.problems(subject), None)
            problem, rows = found if isinstance(found, FailingRows) else (found, [])
            results.append(CheckResult(check, problem, rows))
        except UnreadableError as error:
            results.append(CheckResult(check, str(error)))
        except NothingToCompareError:
            pass
    return results
