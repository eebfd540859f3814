"""A tiny lake of each released format, which every later version must open. Never rebuild one."""

import json
import shutil
from pathlib import Path

import pytest

from corpus_assets import Corpus
from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def frozen(project, request):
    shutil.copytree(Path(__file__).with_name(f"format_{request.param}"), ".", dirs_exist_ok=True)
    return project


def assert_whole(project, is_rebuilt=False):
    """Later versions may add columns."""
    for view, rows in json.loads(Path("expected.json").read_text()).items():
        query = f"select {', '.join(rows[0])} from {view}"
        if is_rebuilt and view == "chess.openings":  # It once called held-out games `train`.
            rows = [row | {"split": "validation"} for row in rows]
        assert json.loads(project.corpus("sql", query, "--format", "json").out) == rows


def test_it_opens_without_its_inputs(frozen):
    shutil.rmtree("in")
    assert_whole(frozen)
    assert frozen.corpus("verify").out.startswith("11 partitions intact")


def test_only_the_games_are_read_again_and_give_the_same_rows(frozen):
    rebuilt = {name.split()[0] for name in frozen.rebuilt() if ".raw " not in name}  # of new times
    assert rebuilt == {
        *("chess.games", "chess.evaluated_games", "evals.evaluated_games", "chess.openings"),
        "story.vocabulary",  # It records its settings differently.
        *("chess.positions", "story.word_sequences"),  # They have the encoding BYTE_STREAM_SPLIT.
    }
    assert_whole(frozen, is_rebuilt=True)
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


def test_of_text_only_the_stages_with_a_new_version_are_built_again(project):
    shutil.copytree(Path(__file__).with_name("format_1_stages"), ".", dirs_exist_ok=True)
    # The steps that CHANGELOG.md gives for `filters` and `rules`.
    config = Path("corpus.toml").read_text().replace("rules =", "steps =")
    steps = 'steps = ["bad_words", "c4", "gopher", "keep.py:every"]'
    project.write("corpus.toml", config.replace('filters = "keep.py:every"', steps))
    tokens = project.rows("from web.tokens")
    state = json.loads(Path(__file__).with_name("format_1_tokens_state.json").read_text())
    (before,) = Corpus().loader("web.tokens", allow_stale=True, state=state)
    project.rebuilt()
    assert project.rows("select * exclude upstream_rows from web.tokens") == tokens
    assert project.column("select upstream_rows from web.tokens") == [[0]]
    (after,) = Corpus().loader("web.tokens", state=state)
    assert before.keys() == after.keys()
    assert after["input_ids"][0, :523].tolist() == tokens[0][0]
    assert [len(table["fresh"]) for table in project.status().values()] == [1] * 15
    assert project.column("select reason from web.duplicates") == ["exact", "contaminated"]


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_unstored_tables_open_and_their_saved_states_resume(project, is_rebuilt):
    shutil.copytree(Path(__file__).with_name("format_1_unstored"), ".", dirs_exist_ok=True)
    if is_rebuilt:
        project.rebuilt()
    for table, saved in json.loads(Path("expected.json").read_text()).items():
        column = saved["column"]
        assert project.column(f"select {column} from {table}") == saved["rows"]
        loader = Corpus().loader(table, 1, seed=3, columns=[column], state=saved["state"])
        assert [batch[column].tolist()[0] for batch in loader] == saved["rest"]


def test_a_column_that_came_later_is_null_until_a_build(project):
    shutil.copytree(Path(__file__).with_name("format_1_unstored"), ".", dirs_exist_ok=True)
    (old,) = Corpus().loader("web.dropped_documents")
    assert (len(old["reason"]), old["value_valid"].any()) == (1, False)
    project.rebuilt()
    assert project.rows('select value < "limit" from web.dropped_documents') == [(True,)]


def test_an_edit_is_noticed_in_a_table_that_an_earlier_release_read(frozen):
    with Path("corpus.toml").open("a") as config:
        config.write('[sources.chess.games]\nwhere = "plies > 99"\n')
    with pytest.raises(DataError, match=r"chess\.games"):
        Corpus().loader("chess.games", split=None)
