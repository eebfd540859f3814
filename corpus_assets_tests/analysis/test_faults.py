"""Engines that fail, and builds that are stopped: a clear message, no process left, little lost."""

import signal

import pytest

from corpus_assets.chess.analysis import engine_pool
from corpus_assets_tests.analysis.conftest import MOVES
from corpus_assets_tests.faults.crashes import fork, shrink, start
from corpus_assets_tests.operations.test_dask import cluster  # noqa: F401
from corpus_assets_tests.orchestration.test_web_server import eventually
from corpus_assets_tests.project import game

AT_A_PLY = "at ply 2 of the game with game_id"


def files(project):
    return {path.name: path.read_bytes() for path in project.parquet_files("analysis")}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit", f"crashed (exit status 3) {AT_A_PLY}"),
        ("exit", "It last printed: no network file"),
        ("signal", "crashed (exit status 137)"),
        ("bestmove e2e5", f"answered with an illegal move {AT_A_PLY}"),
        ("bestmove pardon", "answered with an illegal move"),
        ("bestmove (none)", "answered with no legal move"),
        ("bestmove 0000", "answered with no legal move"),
        ("info score mate 40000\nbestmove e2e4", "gave the impossible score #+40000"),
    ],
)
def test_a_failed_search_fails_the_partition(project, fake, fault, message):
    fake.tell(fault=fault, after=2)
    assert message in project.failure()
    assert project.status()["s.analysis"]["failed"] == ["a.pgn"]
    fake.assert_all_ended()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["silence", "chatter", "endless line"])
@pytest.mark.parametrize("when", ["at_start", "fault"])
def test_an_engine_that_hangs_is_killed(project, fake, when, fault):
    fake.declare(timeout_s=1.5)
    fake.tell(**{when: fault})
    failure = project.failure(jobs=2)
    moment = "at its start. It never said `uciok`" if when == "at_start" else "at ply 0"
    assert f"the engine bin/fake gave no answer within 1.5 s {moment}" in failure
    assert "raise `timeout_s`" in failure
    fake.assert_all_ended()


@pytest.mark.slow
def test_an_engine_that_does_not_quit_is_killed(project, fake):
    fake.tell(stays=True)
    project.rebuilt()
    fake.assert_all_ended()


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        ("#!/bin/sh\necho Usage: x", 0o755, "may be no UCI engine. It last printed: Usage: x"),
        ("#!/bin/sh\nkill -SEGV $$", 0o755, "crashed (signal 11, Segmentation fault) at its start"),
        ("#!/bin/sh\n", 0o644, "cannot be started: Permission denied"),
        ("Some text", 0o755, "cannot be started: Exec format error"),
    ],
)
def test_what_is_no_engine_fails_only_its_own_table(project, fake, content, mode, message):
    project.write("bin/fake", content).chmod(mode)
    assert message in project.failure()
    assert project.status()["s.games"]["fresh"] == ["a.pgn"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Hsah": 2}, "unknown option 'Hsah'. Did you mean"),
        ({"Hash": 65}, "'Hash' to be at most 64"),
        ({"Hash": 1.5}, "expected integer"),
    ],
)
def test_an_option_that_the_engine_does_not_take_is_named(project, fake, options, message):
    fake.declare(options=options)
    assert message in project.failure()
    fake.assert_all_ended()


def test_chess960_needs_an_engine_that_knows_it(project, fake):
    fen = "bqnbrkrn/pppppppp/8/8/8/8/PPPPPPPP/BQNBRKRN w GEge - 0 1"
    project.write("in/a.pgn", game("960", "1. a3", Variant="Chess960", FEN=fen))
    assert 'Leave such games out with where = "not chess960"' in project.failure()


def test_work_survives_crashes_a_torn_log_and_a_missing_engine(project, fake, monkeypatch):
    shrink(monkeypatch, rows=4)
    monkeypatch.setattr(engine_pool, "_LONGEST_RUN", 1)
    project.rebuilt()
    whole = files(project)
    assert len(whole) == 2
    fake.declare(nodes=51)
    fake.tell(fault="exit", after=7)
    project.failure()
    (log,) = project.lake.root.glob("_staging/*/*-rows-0")
    log.write_bytes(log.read_bytes() + log.read_bytes()[:40])
    (project.folder / "bin").rename("away")
    assert "is missing" in project.failure()
    (project.folder / "away").rename("bin")
    fake.declare(nodes=51, timeout_s=77)
    fake.tell(fault="exit", after=16)  # in the second part
    project.failure()
    assert list(project.lake.root.glob("_staging/*/*-rows-1"))
    fake.tell()
    project.rebuilt(jobs=2)
    assert len(fake.heard("go")) == 30 - 7 - 16
    assert files(project) == whole
    assert not list(project.lake.root.glob("_staging/*"))


def test_unfinished_work_of_another_engine_is_not_used(project, fake):
    fake.tell(fault="exit", after=7)
    project.failure()
    fake.tell(name="Fake 2")
    project.rebuilt()
    assert len(fake.heard("go")) == 30


@pytest.mark.dagster
@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "jobs"), [(signal.SIGINT, 1), (signal.SIGINT, 2), (signal.SIGKILL, 2)]
)
def test_a_stopped_build_leaves_no_process_and_goes_on_later(project, fake, sent, jobs):
    project.write("in/a.pgn", "".join(game(f"a{n}", MOVES) for n in range(200)))
    fake.tell(fault="silence", after=200)
    with fork(project, "build", "--jobs", str(jobs)) as build:
        try:
            eventually(lambda: fake.heard("fault") and list(project.lake.root.rglob("*-rows-0")))
            build.send_signal(sent)
            build.communicate(timeout=60)
        finally:
            build.kill()
    assert build.returncode == (130 if sent == signal.SIGINT else -sent)
    fake.assert_all_ended()
    fake.tell()
    ran = project.corpus("build")
    assert (ran.code, "resuming after" in ran.err) == (0, True)
    assert len(fake.heard("go")) < 1000
    expected = project.rows("select game_id, unnest(range(5)) from s.games")
    assert project.rows("select game_id, cp from s.analysis") == expected


@pytest.mark.slow
def test_it_runs_on_dask(project, fake, cluster):  # noqa: F811
    project.write("in/b.pgn", game("b", MOVES))
    project.rebuilt()
    local = files(project)
    fake.declare(top={"compute": {"dask": cluster[0]}}, nodes=51)
    fake.tell(fault="exit", after=7)
    ran = project.corpus("build")
    assert (ran.code, "crashed (exit status 3)" in " ".join(ran.err.split())) == (1, True)
    fake.assert_all_ended()
    fake.tell(company=2)
    assert project.corpus("build", "--jobs", "2").code == 0
    assert len(fake.heard("go")) < 30
    assert files(project) == local
    fake.assert_all_ended()


@pytest.mark.slow
def test_a_stopped_build_ends_its_engines_on_dask(project, fake, cluster):  # noqa: F811
    address, workers = cluster
    fake.declare(top={"compute": {"dask": address}}, timeout_s=3600)
    for sent in (signal.SIGINT, signal.SIGKILL):
        fake.tell(fault="silence", after=1)
        with start(project, "build") as build:
            try:
                eventually(lambda: fake.heard("fault"))
                build.send_signal(sent)
                build.communicate(timeout=60)
            finally:
                build.kill()
        fake.assert_all_ended()
    fake.tell()
    assert project.corpus("build").code == 0
    assert len(fake.heard("go")) == 28
    assert [worker.poll() for worker in workers] == [None, None]
