"""Run a user's check on the files of one partition, in staging or in the lake."""

from collections.abc import Iterator

import duckdb

from corpus_assets.config.conditions import Condition, Reach, show_as
from corpus_assets.config.database import create_functions
from corpus_assets.errors import CorpusError
from corpus_assets.lake.schemas import select_partition
from corpus_assets.lake.staging import spill_folder
from corpus_assets.pipeline.checks.context import CheckContext, FailingRows
from corpus_assets.pipeline.plan.preparation import check_function
from corpus_assets.spec.checks import UserCheck
from corpus_assets.util.messages import shortened
from corpus_assets.util.scratch import QUERY_MB, spilling_database
from corpus_assets.util.sql import IN_UTC, confine, identifier, reason_of
from corpus_assets.util.tracebacks import running

_ROWS_SHOWN, _LONGEST_VALUE = 3, 40
_NAMING_A_ROW = ("file", "record", "game_id", "ply")


def user_problems(check: UserCheck, subject: CheckContext) -> Iterator[str | FailingRows]:
    """Yield what is wrong. A check that cannot be run has not passed."""
    table, manifest, lake = subject.table, subject.manifest, subject.lake
    with spilling_database(
        spill_folder(lake, manifest.address), subject.workers.jobs, QUERY_MB
    ) as database:
        create_functions(database, check.expect)
        try:
            config = subject.graph.config
            rows, files = select_partition(database, config, lake, manifest, subject.folders)
            show_as(table, database, rows)
            if check.expect:
                confine(database, files)
                problem = _unmet(database, subject, check.expect)
            else:
                problem = _found_by_function(database.execute(IN_UTC), subject, check)
        except (duckdb.Error, CorpusError) as error:
            problem = reason_of(error)
    if problem is not None:
        yield problem


def _unmet(
    database: duckdb.DuckDBPyConnection, subject: CheckContext, expect: str
) -> str | FailingRows | None:
    manifest = subject.manifest
    condition = Condition(expect, subject.table, Reach.TABLE)
    try:
        failing, is_aggregate = condition.failing(database)
    except duckdb.BinderException:
        if manifest.counts.rows or subject.table.has_columns:
            raise
        return None  # An empty partition may not have learnt its columns.
    ((count,),) = failing.aggregate("count(*)").fetchall()
    if not count:
        return None
    if is_aggregate:
        return f"its {manifest.counts.rows:,} rows do not meet `{expect}`."
    naming = [name for name in _NAMING_A_ROW if name in manifest.columns] or manifest.columns[:2]
    names = list(dict.fromkeys([*naming, *condition.columns(manifest.columns)]))
    texts = ", ".join(f"{identifier(name)}::VARCHAR" for name in names)
    rows = [
        dict(zip(names, map(_shortened, row), strict=True))
        for row in failing.project(texts).limit(_ROWS_SHOWN).fetchall()
    ]
    lines = (", ".join(f"{name} = {text}" for name, text in row.items()) for row in rows)
    tally = f"{count:,} of its {manifest.counts.rows:,} rows"
    heading = f"{tally} {'does' if count == 1 else 'do'} not meet `{expect}`:"
    return FailingRows("\n  ".join([heading, *lines]), rows)


def _shortened(text: str | None) -> str:
    line = "null" if text is None else " ".join(text[: 4 * _LONGEST_VALUE].split())
    return shortened(line, _LONGEST_VALUE)


def _found_by_function(
    database: duckdb.DuckDBPyConnection, subject: CheckContext, check: UserCheck
) -> str | None:
    assert check.function
    function = check_function(subject.inputs, subject.table, check)
    rows = database.view(subject.table.name)
    with running(check.function.name, function):
        answer = function(rows)
    if answer is None or (isinstance(answer, str) and answer):
        return answer
    return f"{check.function.name} has to return None or a message, and gave {answer!r:.200}."
