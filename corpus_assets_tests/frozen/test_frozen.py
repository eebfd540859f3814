"""A tiny lake of each released format, which every later version must open. Never rebuild one."""

import json
import shutil
from pathlib import Path

import pytest

from corpus_assets import Corpus
from corpus_assets.lake.manifest import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def frozen(project, request):
    shutil.copytree(Path(__file__).with_name(f"format_{request.param}"), ".", dirs_exist_ok=True)
    return project


def assert_whole(project):
    """Later versions may add columns."""
    for view, rows in json.loads(Path("expected.json").read_text()).items():
        query = f"select {', '.join(rows[0])} from {view}"
        assert json.loads(project.corpus("sql", query, "--format", "json").out) == rows


def test_it_opens_without_its_inputs(frozen):
    shutil.rmtree("in")
    assert_whole(frozen)
    assert frozen.corpus("verify").out.startswith("11 partitions intact")


def test_only_the_games_are_read_again_and_give_the_same_rows(frozen):
    rebuilt = {name.split()[0] for name in frozen.rebuilt() if ".raw " not in name}  # of new times
    assert rebuilt == {"chess.games", "chess.evaluated_games"}  # which has gained `first_ply`
    assert_whole(frozen)
    assert frozen.status()["chess.games"]["outdated"] == []


def test_games_whose_input_is_gone_are_outdated_and_still_built_on(frozen):
    shutil.rmtree("in")
    games = frozen.status()["chess.games"]
    assert (games["fresh"], games["outdated"]) == (["2023-01"], ["2023-01"])
    with Path("corpus.toml").open("a") as config:
        config.write("[sources.chess.positions]\nskip_plies = 1\n")
    ran = frozen.corpus("build", "chess")
    assert (ran.code, "chess: outdated, but still in use: 2023-01" in ran.err) == (0, True)
    assert frozen.column("select min(ply) from chess.positions") == [1]
    assert frozen.attempt("games", "chess") is None


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_saved_loader_state_resumes(frozen, is_rebuilt):
    if is_rebuilt:
        frozen.rebuilt()
    saved = json.loads(Path(__file__).with_name("format_1_loader_state.json").read_text())
    loader = Corpus().loader("chess.positions", 2, split=None, where="ply < 50", seed=3)
    loader.load_state_dict(saved["state"])
    rest = [list(row) for b in loader for row in zip(b["game_id"], b["ply"], strict=True)]
    assert rest == saved["rest"]


def test_only_the_text_stages_that_learnt_other_scripts_are_built_again(project):
    shutil.copytree(Path(__file__).with_name("format_1_stages"), ".", dirs_exist_ok=True)
    rebuilt = {name.split()[0].partition(".")[2] for name in project.rebuilt()}
    assert rebuilt <= {
        "raw",
        "dropped_documents",
        "clean_documents",
        "benchmark_ngrams",
        "signatures",
    }
    assert [len(table["fresh"]) for table in project.status().values()] == [1] * 14
    assert project.column("select reason from web.duplicates") == ["exact", "contaminated"]
