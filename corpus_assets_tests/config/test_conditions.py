"""Every SQL condition follows the same rules, wherever it is written."""

import subprocess
import sys
from os import environ

import pytest
import tomlkit

from corpus_assets import ConfigError, Corpus
from corpus_assets.config import parse_config
from corpus_assets_tests.project import game

PGN = {"kind": "pgn", "path": "a.pgn"}
PLACES = {
    "games.where": lambda text: {"sources": {"s": PGN | {"games": {"where": text}}}},
    "positions.where": lambda text: {"sources": {"s": PGN | {"positions": {"where": text}}}},
    "holdout.test": lambda text: {"sources": {"s": PGN | {"holdout": {"test": text}}}},
    "holdout_by": lambda text: {
        "sources": {"s": PGN | {"holdout": {"test": 0.5}, "holdout_by": text}}
    },
    "sources.b": lambda text: {"sources": {"s": PGN, "b": {"from": "s.games", "where": text}}},
    "expect": lambda text: {
        "sources": {"s": PGN},
        "checks": {"s": {"games": {"c": {"expect": text}}}},
    },
}
UNSTEADY = [
    "random() < 0.5",
    "played_at < now()",
    "played_at < current_date",
    "played_at < today()",
    "age(played_at) > interval 1 day",
    "played_at.age() > interval 1 day",
    "played_at > ago(interval 1 day)",
    "uuid()::varchar < '8'",
]
NO_SINGLE_CONDITION = ["true) or (true", "true) from (select 1", "true; select 1"]


def read(tmp_path, place, text):
    return parse_config(tomlkit.dumps(PLACES[place](text)), tmp_path / "corpus.toml")


def by_hour(project):
    hours = (
        game(f"g{hour}", UTCDate="2023.01.01", UTCTime=f"{hour:02}:00:00") for hour in range(24)
    )
    project.write("a.pgn", "".join(hours))
    project.declare("a.pgn")


@pytest.mark.parametrize("place", PLACES)
def test_corpus_toml_refuses_the_clock_and_chance_when_it_is_read(tmp_path, place):
    read(tmp_path, place, "plies > 2")
    for text in UNSTEADY:
        with pytest.raises(ConfigError, match=f"{place}.*would give other rows each time"):
            read(tmp_path, place, text)


@pytest.mark.parametrize("place", sorted({*PLACES} - {"expect"}))
@pytest.mark.parametrize(
    "text",
    ["exists (from games where plies > 2)", "plies in (values (1))", "row_number() over () < 3"],
)
def test_a_build_judges_each_row_by_itself(tmp_path, place, text):
    with pytest.raises(ConfigError, match="with no subquery or window"):
        read(tmp_path, place, text)


@pytest.mark.parametrize("place", sorted({*PLACES} - {"holdout_by"}))
def test_a_condition_is_one_expression_that_is_true_or_false(tmp_path, place):
    read(tmp_path, place, "event <> 'select; random()' -- now()")
    for text in NO_SINGLE_CONDITION:
        with pytest.raises(ConfigError, match=r"has to be one|does not parse"):
            read(tmp_path, place, text)
    with pytest.raises(ConfigError, match="true or false, and gives INTEGER"):
        read(tmp_path, place, "plies")


@pytest.mark.parametrize("place", sorted({*PLACES} - {"expect"}))
def test_a_condition_names_its_columns(tmp_path, place):
    read(tmp_path, place, "played_at.age(played_at) = interval 0 day")
    read(tmp_path, place, "hash(white_elo, black_elo) > 9")
    for text in ["#6 > 9", "hash(games) > 9", "hash(games.*) > 9", "hash(*columns(*)) > 9"]:
        with pytest.raises(ConfigError, match="has to name its columns"):
            read(tmp_path, place, text)


@pytest.mark.parametrize("place", PLACES)
def test_a_wrong_constant_is_found_when_corpus_toml_is_read(tmp_path, place):
    with pytest.raises(ConfigError, match=f"{place}.*2021-13-01"):
        read(tmp_path, place, "played_at > '2021-13-01'")


def test_a_condition_may_choose_columns_by_a_pattern(tmp_path):
    text = "greatest(*columns('_elo')) > 9"
    assert read(tmp_path, "games.where", text).tables["s.games"].method.where == text


def test_a_column_may_have_the_name_of_a_clock(project):
    project.write("a.csv", "id,localtime\n1,5\n2,6\n")
    project.declare("a.csv", kind="csv", tables=["records"])
    project.rebuilt()
    with pytest.raises(ConfigError, match=r"A column of that name is TABLE\.localtime"):
        Corpus().loader("s.records", where="localtime::int > 5")
    assert Corpus().loader("s.records", where="records.localtime::int > 5").summary.rows == 1


def test_a_check_in_python_is_in_utc(project):
    project.write("a.pgn", game())
    zone = "rows.project(\"current_setting('TimeZone')\").fetchall()[0][0]"
    project.write("mine.py", f"def check(rows):\n    return 'It is in ' + {zone}\n")
    checks = {"s": {"games": {"c": {"python": "mine.py:check"}}}}
    project.write("corpus.toml", tomlkit.dumps({"sources": {"s": PGN}, "checks": checks}))
    assert "It is in UTC" in project.failure()


def test_readers_refuse_what_corpus_toml_does(project):
    project.share(by_hour)
    hidden = "game_id in (from query('select game_id from s.games where random() < 0.5'))"
    sampled = "game_id in (select game_id from s.games using sample 5)"
    for text in [*UNSTEADY, *NO_SINGLE_CONDITION, hidden, sampled, "plies"]:
        with pytest.raises(ConfigError, match="cannot be used"):
            Corpus().loader("s.games", where=text)
        ran = project.corpus("show", "s.games", "--where", text)
        assert (ran.code, "--where cannot be used" in ran.err) == (2, True)


def test_a_check_on_several_columns_fails_if_any_does(project):
    project.write("a.pgn", game(WhiteElo="1500", BlackElo="900"))
    project.write("corpus.toml", tomlkit.dumps(PLACES["expect"]("columns('_elo') > 1000")))
    assert "1 of its 1 rows does not meet" in project.failure()


@pytest.mark.slow
def test_readers_in_tokyo_get_the_rows_of_utc(project):
    project.share(by_hour)
    script = """
from corpus_assets import Corpus
from corpus_assets.cli.main import app
where = "played_at < timestamptz '2023-01-01 12:00:00+00'"
print(Corpus().loader("s.games", where=where).summary.rows, flush=True)
app(["show", "s.games", "-n", "99", "--where", where])
"""
    command, tokyo = [sys.executable, "-c", script], environ | {"TZ": "Asia/Tokyo"}
    out = subprocess.run(command, env=tokyo, capture_output=True, text=True, check=True).stdout
    assert (out.split()[0], out.count("file a.pgn")) == ("12", 12)
