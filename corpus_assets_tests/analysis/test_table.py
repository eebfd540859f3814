"""Which positions `analysis` has, what the engine is told, and when the table is stale."""

import re

import pytest

from corpus_assets import Corpus
from corpus_assets.chess.analysis import finding
from corpus_assets_tests.analysis.conftest import MOVES
from corpus_assets_tests.custom.projects import loaded, refusal
from corpus_assets_tests.project import game

CLOCKED = (
    "1. a3 { [%eval 0.1] [%clk 0:01:00] } a6 { [%eval 0.2] [%clk 0:00:09] } "
    "2. b3 { [%clk 0:00:50] } b6 { [%eval #3] [%clk 0:00:08] } 3. c3 { [%clk 0:00:40] }"
)


def test_each_search_starts_afresh_with_one_thread_and_the_games_moves(project, fake):
    fake.declare(skip_plies=3, max_ply=3, where="event < 'a2'", options={"hash": 8})
    project.rebuilt()
    search = [
        *("setoption name Clear Hash", "ucinewgame", "isready"),
        *("position startpos moves a2a3 a7a6 b2b3", "go nodes 50"),
    ]
    heard = fake.heard()
    heard = heard[heard.index("setoption name Threads value 1") + 1 :]
    heard = heard[: heard.index("child")]  # The build then starts an engine to ask for its name.
    options = ["setoption name OwnBook value false", "setoption name Hash value 8"]
    assert heard == [*options, *search, *search, "quit"]
    assert project.rows("select ply, best_move, cp, mate from s.analysis") == 2 * [
        (3, "g8h6", 3, None)
    ]
    fake.assert_all_ended()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"sample": 0.4, "seed": 7},
        {"skip_plies": 1, "max_ply": 3, "where": "event like 'b%' and shard = 'b.pgn'"},
        {"min_clock_s": 10},
        {"with_eval": True},
    ],
)
def test_it_has_the_positions_and_splits_that_positions_has_with_the_same_keys(project, fake, keys):
    project.write("in/b.pgn", game("empty", "") + "".join(game(f"b{n}", CLOCKED) for n in range(8)))
    analysis = {"engine": "bin/fake", **keys}
    project.declare("in/*", holdout={"test": 0.4}, positions=keys, analysis=analysis)
    project.rebuilt(jobs=2)
    rows = project.rows("select game_id, ply, split, shard, cp from s.analysis")
    assert rows == project.rows("select game_id, ply, split, shard, ply from s.positions")
    assert {row[2] for row in rows} == {"train", "test"}


def test_a_branch_has_it_too(project, fake):
    branch = '[sources.b]\nfrom = "s.games"\nwhere = "event = \'a1\'"\n'
    branch += '[sources.b.analysis]\nengine = "bin/fake"\n'
    project.write("corpus.toml", f'[sources.s]\nkind = "pgn"\npath = "in/*"\n{branch}')
    project.rebuilt()
    assert loaded("b.analysis", "cp") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("info score mate -2\nbestmove e2e4 ponder nonsense", (None, -2)),
        (
            "info score cp 12\r\ninfo score cp 99 lowerbound\r\ninfo nodes 50\r\nbestmove e2e4\r",
            (12, None),
        ),
        ("Hello\nbestmove e2e4", (None, None)),
    ],
)
def test_the_score_is_the_last_that_was_given(project, fake, answer, expected):
    fake.declare(max_ply=0)
    fake.tell(fault=answer, after=1)
    project.rebuilt()
    rows = project.rows("select best_move, cp, mate from s.analysis")
    assert rows == [("g1h3", 0, None), *5 * [("e2e4", *expected)]]


def test_a_single_small_part_has_an_engine_for_each_job(project, fake):
    fake.declare(where="event = 'a0'")
    fake.tell(company=3)  # none answers until three are searching
    project.rebuilt(jobs=3)
    assert len(fake.pids("go")) == 3
    assert project.column("select cp from s.analysis") == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_another_version_or_setting_makes_it_stale_but_another_timeout_does_not(project, fake):
    for name in "bcd":
        project.write(f"in/{name}.pgn", game(name, MOVES))
    project.rebuilt()
    fake.declare(timeout_s=99)
    fake.tell()
    assert len(project.status()["s.analysis"]["fresh"]) == 4
    assert fake.starts == 1
    fake.declare(nodes=60, options={"Hash": 2})
    fake.tell(name="Fake 2")
    reasons = project.status()["s.analysis"]["reasons"]["b.pgn"]
    assert {re.sub(r" \(\w{12}\)", "", reason) for reason in reasons} == {
        'the engine changed from "Fake 1" to "Fake 2"',
        "`nodes` changed from 50 to 60",
        "`options.Hash` changed from unset to 2",
    }
    assert {name.split()[0] for name in project.rebuilt()} == {"s.analysis"}


def test_a_machine_without_the_engine_can_use_what_is_built(project, fake):
    project.rebuilt()
    (project.folder / "bin/fake").unlink()
    assert project.status()["s.analysis"]["fresh"] == ["a.pgn"]
    assert project.rebuilt() == []
    assert project.attempt("analysis") is None
    assert sum(len(batch["cp"]) for batch in Corpus().loader("s.analysis")) == 30
    assert project.corpus("report").code == project.corpus("show", "s.analysis").code == 0
    fake.declare(nodes=60)
    assert project.status()["s.analysis"]["reasons"] == {"a.pgn": ["`nodes` changed from 50 to 60"]}
    assert "the engine bin/fake is missing: there is no file" in project.failure()
    assert project.column("select count(*) from s.analysis") == [30]


@pytest.mark.parametrize("place", ["PATH", "games"])
def test_an_engine_is_found_by_its_name(project, fake, monkeypatch, place):
    fake.declare(engine="fake", max_ply=0)
    assert "the engine fake is missing: it is not on PATH, in /usr/games or" in project.failure()
    if place == "PATH":
        monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=":")
    else:
        monkeypatch.setattr(finding, "_DEBIAN_GAMES", str(project.folder / "bin"))
    assert project.rebuilt() == ["s.analysis a.pgn"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"nodes": 0}, "analysis.nodes: expected greater than or equal to 1"),
        ({"depth": 9}, "unknown key 'depth'"),
        ({"key": True}, "unknown key 'key'"),
        ({"timeout_s": 0}, "analysis.timeout_s: expected greater than 0"),
        ({"where": "whte = 'a'"}, "analysis.where cannot be used"),
        ({"skip_plies": 3, "max_ply": 2}, "no position would be kept"),
        ({"options": {"threads": 2}}, "`threads` has to be 1"),
        ({"options": {"MultiPV": 2}}, "`MultiPV` is set for each search"),
        ({"options": {"Hash": [1]}}, "`Hash` has to be a number"),
    ],
)
def test_bad_settings_are_refused(project, fake, keys, message):
    fake.declare(**keys)
    assert message in refusal(project)
