"""Run all checks of a partition, ours first and then its user's."""

from collections.abc import Iterable
from functools import partial

from corpus_assets.config import Source
from corpus_assets.pipeline.checks.builtin import PUBLISHED_COUNT, REPEATS, built_in_checks
from corpus_assets.pipeline.checks.context import (
    Check,
    CheckContext,
    CheckResult,
    NothingToCompareError,
)
from corpus_assets.pipeline.checks.lichess_lists import was_verified
from corpus_assets.pipeline.checks.read_back import UnreadableError
from corpus_assets.pipeline.checks.user_checks import user_problems
from corpus_assets.pipeline.plan.check_records import CheckStates
from corpus_assets.spec.tables import RAW, Table

_MOST_ROWS_FOR_REPEATS = 10_000_000


def checks_for(source: Source, table: Table) -> list[Check]:
    """List the checks of one asset, in the order in which they run."""
    users = (
        Check(own.name, own.description, partial(user_problems, own), own.blocking, is_users=True)
        for own in table.user_checks
    )
    return [*built_in_checks(source, table), *users]


def recorded_results(subject: CheckContext) -> list[CheckResult]:
    """Give what the checks found when a published partition was made, without reading it again.

    An earlier release recorded none of ours. It published only what passed the blocking ones, and
    the others are run now, unless that would take long.
    """
    manifest, table = subject.manifest, subject.table
    checks = checks_for(subject.graph.config.source(table.source), table)
    if table.name == RAW:
        return [CheckResult(check, None) for check in checks if was_verified(manifest.inputs)]
    pending = {c.name for c in CheckStates.of(subject.inputs, table, manifest).pending}
    results = [
        CheckResult(check, manifest.checks[check.name].problem)
        for check in checks
        if check.name in manifest.checks and check.name not in pending
    ]
    if all(result.check.is_users for result in results):
        ours = [check for check in checks if not check.is_users and check != PUBLISHED_COUNT]
        results += (CheckResult(check, None) for check in ours if check.blocking)
        others = subject.lake.manifests(table.source, table.name) if REPEATS in ours else []
        is_large = sum(other.counts.rows for other in others) > _MOST_ROWS_FOR_REPEATS
        quick = (c for c in ours if not c.blocking and not (is_large and c == REPEATS))
        results += results_of(quick, subject)
    return results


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
