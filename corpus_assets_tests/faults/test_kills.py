"""Builds that are killed or interrupted, and what the next one makes of it."""

import os
import random
import shutil
import signal
import time

import duckdb
import pytest

from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets_tests.custom.projects import declare_every_sort, every_sorts_rows
from corpus_assets_tests.faults.crashes import (
    build_until,
    contents,
    fork,
    shrink,
    unfinished_runs,
    write_inputs,
)
from corpus_assets_tests.project import ILLEGAL, games

ROUNDS = int(os.environ.get("CORPUS_KILL_ROUNDS", "6"))
THROUGH_DAGSTER = [pytest.mark.slow, pytest.mark.dagster]


def through_the_catalog(project):
    with duckdb.connect(project.lake.root / "catalog.duckdb", read_only=True) as catalog:
        return catalog.sql("from s.games").fetchall()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "rounds"),
    [(0, 2), *(pytest.param(seed, ROUNDS, marks=THROUGH_DAGSTER) for seed in (1, 2))],
)
def test_a_build_killed_at_any_change_to_a_file(
    project, monkeypatch, tmp_path_factory, seed, rounds
):
    """Even rounds start from nothing. Odd ones replace older partitions, one under another name."""
    shrink(monkeypatch)
    rng, saved = random.Random(seed), tmp_path_factory.mktemp("older") / "project"
    write_inputs(project, 1)
    project.write("in/b.pgn", games(30, "b"))
    assert project.corpus("build").code == 0
    old_games = project.rows("from s.games where shard = 'a.pgn'")
    shutil.copytree(project.folder, saved)
    write_inputs(project, 2)
    (project.folder / "in/b.pgn").rename(project.folder / "in/c.pgn")
    changes, status = build_until(None)
    expected = contents(project)
    new_games = project.rows("from s.games where shard = 'a.pgn'")
    assert (status, len(project.parquet_files("games"))) == (0, 10)

    for number in range(rounds):
        for folder in (name for name in ("lake", ".dagster") if (saved / name).exists()):
            shutil.rmtree(project.folder / folder)
            if number % 2:
                shutil.copytree(saved / folder, project.folder / folder)
        moments = [rng.randrange(1, changes * 9 // 10), rng.randrange(1, changes // 3)]
        assert build_until(moments[0])[1] == -signal.SIGKILL
        if number % 2:
            seen = through_the_catalog(project)
            assert [row for row in seen if row[-1] == "a.pgn"] in (old_games, new_games), moments
        build_until(moments[1])
        ran = project.corpus("build")
        assert ran.code == 0, (moments, ran.err)
        assert contents(project) == expected, moments
        assert through_the_catalog(project) == expected[1]["s.games"], moments
        assert unfinished_runs(project) == [], moments


@pytest.mark.slow
@pytest.mark.dagster
def test_users_tables_after_a_kill_at_any_change_to_a_file(project, monkeypatch):
    def files():
        return sorted(project.lake.root.glob("[!_]*/**/*.parquet"))

    shrink(monkeypatch, rows=15)
    declare_every_sort(project)
    project.rebuilt()  # so that the forks have the kernels
    shutil.rmtree(project.lake.root)
    (changes, status), rng = build_until(None), random.Random(0)
    expected = status, files(), every_sorts_rows(project)
    for _ in range(ROUNDS // 2):
        shutil.rmtree(project.lake.root)
        moments = [rng.randrange(1, changes // 5) for _ in range(4)]
        assert {build_until(moment)[1] for moment in moments} == {-signal.SIGKILL}
        assert (project.corpus("build").code, files(), every_sorts_rows(project)) == expected, (
            moments
        )
        assert list(project.lake.root.glob("_staging/*")) == [], moments


@pytest.mark.slow
@pytest.mark.dagster
def test_a_process_killed_at_random_times(project):
    rng = random.Random(0)
    write_inputs(project, 1, games=150_000)
    assert fork(project, "build").wait() == 0
    expected, started = project.lake.manifests(), time.monotonic()
    assert fork(project, "build", "--force").wait() == 0
    seconds = time.monotonic() - started
    shutil.rmtree(project.lake.root)
    for _ in range(ROUNDS // 2):
        with fork(project, "build") as build:
            time.sleep(seconds * rng.uniform(0.3, 0.8))
            build.kill()
    assert project.corpus("build").code == 0
    assert [(m.digest, m.parts) for m in project.lake.manifests()] == [
        (m.digest, m.parts) for m in expected
    ]
    assert list(project.lake.root.glob("_staging/*")) == []
    assert unfinished_runs(project) == []


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("rounds", [1, pytest.param(ROUNDS // 2, marks=THROUGH_DAGSTER)])
@pytest.mark.slow
def test_an_interrupt_is_never_swallowed(project, monkeypatch, sent, rounds):
    shrink(monkeypatch)
    rng = random.Random(f"{sent} {rounds}")
    write_inputs(project, 1)
    project.rebuilt(catalog=True)
    expected = contents(project)
    shutil.rmtree(project.lake.root)
    changes, _ = build_until(None)
    for _ in range(rounds):
        shutil.rmtree(project.lake.root)
        moment = rng.randrange(10, changes // 2)
        assert build_until(moment, sent)[1] == 130, moment
        assert project.status()["t.word_sequences"]["missing"], moment
        assert project.corpus("build").code == 0
        assert (contents(project), unfinished_runs(project)) == (expected, []), moment


@pytest.mark.slow
@pytest.mark.dagster
def test_ctrl_c_stops_the_hashing_of_an_endless_input(project):
    with project.write("huge.pgn", games(1)).open("ab") as file:
        file.truncate(1 << 42)  # sparse, and an hour's reading
    project.declare("huge.pgn")
    with fork(project, "build", "--jobs", "2") as build:
        try:
            assert any("left" in line for line in build.stderr)
            build.send_signal(signal.SIGINT)
            _, err = build.communicate(timeout=60)
        finally:
            build.kill()
    assert (build.returncode, "Stopped." in err, "Traceback" in err) == (130, True, False)
    assert unfinished_runs(project) == []


@pytest.mark.slow
@pytest.mark.dagster
def test_a_live_run_is_left_alone_and_a_killed_dagster_command_is_not(project):
    write_inputs(project, 1)
    assert project.corpus("build", "t").code == 0
    env = os.environ | {"DAGSTER_HOME": str(project.folder / ".dagster")}
    with (
        project.lake.building(Address("s", "raw", PartitionId(None, "a.pgn"))),  # so that it waits
        project.start_materializing("s/raw", "a.pgn", env) as command,
    ):
        try:
            while "waiting for another build" not in (line := command.stderr.readline()):
                assert line
            assert project.corpus("build", "t.raw", "--force").code == 0
            assert len(unfinished_runs(project)) == 1
        finally:
            command.kill()
    assert "Nothing to do" in project.corpus("build", "t").out
    assert unfinished_runs(project) == []


@pytest.mark.slow
@pytest.mark.dagster
def test_no_run_stays_unfinished_after_a_kill_while_failures_are_reported(project):
    """The failed partitions are turned red by a run of their own, which is created last."""
    project.write("bad.pgn", ILLEGAL * 20)
    project.declare("bad.pgn")
    assert project.corpus("build").code == 1
    changes, _ = build_until(None)
    for moment in range(changes - 10, changes - 40, -6):
        build_until(moment)
        assert (project.corpus("build").code, unfinished_runs(project)) == (1, []), moment
