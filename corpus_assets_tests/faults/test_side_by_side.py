"""Builds beside each other, and beside readers."""

import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from corpus_assets_tests.faults.crashes import (
    contents,
    fork,
    shrink,
    unfinished_runs,
    write_inputs,
)

VERSIONS = "select text, count(*) from s.documents group by all"


@pytest.mark.dagster
@pytest.mark.slow
def test_two_first_builds_at_once(project):
    write_inputs(project, 1)
    builds = [fork(project, "build") for _ in range(2)]
    errors = [build.communicate()[1] for build in builds]
    assert [build.returncode for build in builds] == [0, 0], errors
    assert sum(err.count(" rows from ") for err in errors) == 5  # each table once
    together = contents(project)
    project.rebuilt(force=True, catalog=True)
    assert (together, unfinished_runs(project)) == (contents(project), [])


@pytest.mark.slow
def test_a_reader_sees_one_version_or_an_error(project, monkeypatch):
    shrink(monkeypatch, rows=100)
    project.declare("a", kind="text")

    def build(versions):
        for version in versions:
            project.write("a", f"v{version}\n" * 1000)
            project.rebuilt(catalog=True)

    build([0])
    seen = Counter()
    with ThreadPoolExecutor() as pool:
        building = pool.submit(build, range(1, 9))
        while not building.done():
            with duckdb.connect() as reader:
                reader.execute("ATTACH 'lake/catalog.duckdb' AS lake (READ_ONLY); USE lake")
                try:
                    seen[tuple(reader.sql(VERSIONS).fetchall())] += 1
                except duckdb.IOException as error:
                    assert "lock" not in str(error).replace(str(project.folder), "")  # noqa: PT017
    building.result()
    assert len(seen) > 1
    assert set(seen) <= {((f"v{version}", 1000),) for version in range(9)}


def test_corpus_sql_starts_again_if_a_build_overtakes_it(project):
    project.write("a", "old\n")
    project.declare("a", kind="text")
    project.rebuilt()
    os.mkfifo("gate")

    def build_while_the_query_waits():
        with open("gate", "wb"):
            os.replace(project.write("open", ""), "gate")
            project.write("a", "new\n")
            project.rebuilt()

    query = "create table waited as from read_csv('gate', columns = {a: int}, auto_detect = false)"
    with ThreadPoolExecutor() as pool:
        building = pool.submit(build_while_the_query_waits)
        ran = project.corpus("sql", f"{query}; select text from s.documents", "--format", "csv")
    building.result()
    assert (ran.out, ran.err) == ("text\nnew\n", "")


def test_a_session_that_writes_to_the_catalog_harms_no_build(project):
    project.write("a", "old\n")
    project.declare("a", kind="text")
    project.rebuilt(catalog=True)
    script = "import duckdb; c = duckdb.connect('lake/catalog.duckdb'); "
    script += "c.execute('create table mine as select 1'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as session:
        assert session.stdout.readline()
        project.write("a", "new\n")
        project.rebuilt(catalog=True)
        session.kill()
    with duckdb.connect("lake/catalog.duckdb") as catalog:
        assert catalog.sql(VERSIONS).fetchall() == [("new", 1)]
