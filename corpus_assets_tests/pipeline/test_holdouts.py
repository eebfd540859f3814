"""Holdouts by condition and by player, against the rules written out in plain Python."""

import hashlib
import json
import random
import re
from datetime import UTC, datetime

import pytest

from corpus_assets import Corpus
from corpus_assets_tests.custom.projects import loaded, refusal
from corpus_assets_tests.project import game
from corpus_assets_tests.web.pages import byte_tokenizer, page
from corpus_assets_tests.web.test_parquet import parquet

NOBODY = (None, "", "?")
MONTHS = {"months": "2023-11..2023-12"}
CONDITIONS = {
    "month >= '2023-12'": lambda row: row["month"] >= "2023-12",
    "white_elo > 1700": lambda row: (row["white_elo"] or 0) > 1700,
    "not white_elo > 1200": lambda row: row["white_elo"] is not None and row["white_elo"] <= 1200,
}
DECEMBER, STRONG, WEAK = CONDITIONS


@pytest.fixture
def played(project):
    rng = random.Random(0)
    names = [*(f"p{number}" for number in range(150)), *NOBODY * 10]

    def tags():
        given = {"White": rng.choice(names), "Black": rng.choice(names)}
        given["WhiteElo"] = rng.choice([None, 1000, 1500, 1600, 2000])
        return {name: value for name, value in given.items() if value is not None}

    for month in ("2023-11", "2023-12"):
        project.write(f"{month}.pgn", "".join(game(f"{month} {n}", **tags()) for n in range(150)))
    return project


def expected_split(row, holdout, by=()):
    draws = [row["game_id"] % 2**64]
    if by:
        names = (row[column].encode() for column in by if row[column] not in NOBODY)
        draws = [int.from_bytes(hashlib.md5(name).digest()[8:], "little") for name in names]
    low = 0
    for split, claim in holdout.items():
        if isinstance(claim, str):
            if CONDITIONS[claim](row):
                return split
        elif any(low <= draw / 2**64 < low + claim for draw in draws):
            return split
        else:
            low += claim
    return "train"


@pytest.mark.parametrize(
    ("holdout", "by"),
    [
        ({"test": DECEMBER, "validation": 0.2}, []),
        ({"validation": 0.2, "test": DECEMBER}, []),
        ({"a": STRONG, "b": DECEMBER, "c": WEAK}, []),
        ({"test": 0.15, "validation": 0.2}, ["white", "black"]),
        ({"a": WEAK, "b": 0.1, "c": STRONG, "d": 0.2}, ["white", "black"]),
    ],
)
def test_splits_claim_rows_in_the_order_written(played, holdout, by):
    played.declare("{month}.pgn", **MONTHS, holdout=holdout, holdout_by=by)
    played.rebuilt(jobs=2)
    rows = played.records("from s.games")
    assert len(rows) == 300
    assert [row["split"] for row in rows] == [expected_split(row, holdout, by) for row in rows]
    for split in ("train", *holdout):
        own = {row["game_id"] for row in rows if row["split"] == split}
        assert set(loaded("s.positions", "game_id", split=split)) == own != set()


def test_a_where_on_games_sees_the_split_that_a_condition_gives(played):
    kept = {"where": "split = 'test'"}
    played.declare("{month}.pgn", **MONTHS, holdout={"test": DECEMBER}, games=kept)
    played.rebuilt()
    assert played.rows("select month, count(*) from s.games group by 1") == [("2023-12", 150)]


def test_a_branch_claims_from_what_its_upstream_left_in_train(played):
    played.declare("{month}.pgn", **MONTHS, holdout={"a": STRONG, "b": 0.2})
    branch = f'[sources.b]\nfrom = "s.games"\nholdout = {{ c = "{DECEMBER}", d = 0.3 }}\n'
    played.write("corpus.toml", (played.folder / "corpus.toml").read_text() + branch)
    played.rebuilt()
    rows, holdout = played.records("from b.games"), {"a": STRONG, "b": 0.2, "c": DECEMBER, "d": 0.3}
    assert [row["split"] for row in rows] == [expected_split(row, holdout) for row in rows]
    assert len(set(loaded("b.positions", "game_id", split="c"))) > 50


def test_a_partition_may_lose_all_its_rows_from_train(played):
    played.declare("{month}.pgn", **MONTHS, tables=["games"], holdout={"test": DECEMBER})
    played.rebuilt()
    assert played.status()["s.games"]["fresh"] == ["2023-11", "2023-12"]
    assert (
        len(loaded("s.positions", "ply")) == len(loaded("s.positions", "ply", split="test")) == 450
    )
    assert played.corpus("export", "s.games", "out", "--format", "huggingface").code == 0
    card = (played.folder / "out/README.md").read_text()
    assert all(text in card for text in ("| train | 150 |", "| test | 150 |", DECEMBER))
    played.declare("{month}.pgn", **MONTHS, tables=["games"], holdout={"test": STRONG})
    assert "`holdout` changed" in played.status()["s.games"]["reasons"]["2023-11"][0]


def test_every_stage_of_text_follows_a_condition(project):
    for name, numbers in [("a", range(4)), ("b", range(4, 7))]:
        project.write(f"in/{name}", "".join(json.dumps({"text": page(n)}) + "\n" for n in numbers))
    project.write("t.json", byte_tokenizer())
    stages = {"clean": {}, "dedup": {}, "tokens": {"tokenizer": "t.json", "seq_length": 16}}
    project.declare("in/*", kind="jsonl", holdout={"test": "shard = 'b'"}, words={}, **stages)
    project.rebuilt()
    for table in ("documents", "unique_documents", "tokens", "word_sequences"):
        found = project.rows(f"select distinct shard, split from s.{table} order by 1")
        assert found == [("a", "train"), ("b", "test")]
    assert next(iter(Corpus().loader("s.tokens", split="test")))


def test_records_need_no_holdout_by_for_conditions_which_are_judged_once_columns_are_known(project):
    project.write("in.jsonl", '{"n": 1}\n{"n": null}\n{"n": 3}\n')

    def declare(condition):
        project.declare("in.jsonl", kind="jsonl", tables=["records"], holdout={"test": condition})

    declare("n > 2")
    project.rebuilt()
    assert project.column("select n from s.records where split = 'test'") == [3]
    for condition, message in [
        ("n", "holdout.test = 'n' failed: it has to be true"),
        ("m > 2", "holdout.test ="),
    ]:
        declare(condition)
        assert message in project.failure()
    for condition in ("random() < 0.1", "n >", "n in (select 1)"):
        declare(condition)
        assert "sources.s: `holdout.test` cannot be used" in refusal(project)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("whte = 'a'", "`holdout.test` cannot be used: Binder Error"),
        ("month > '2023'", "`holdout.test` cannot be used: Binder Error"),
        ("white_elo", "`holdout.test` cannot be used: it has to be true or false"),
        ("random() < 0.1", "`holdout.test` cannot be used: `random` would give other rows"),
        ("count(*) > 1", "`holdout.test` cannot be used"),
        ("0.25", "holdout.test: '0.25' is in quotes, .* such as 0.25"),
        ("5 %", "holdout.test: '5 %' is in quotes, .* such as 0.05"),
        (" ", "holdout.test: expected a share"),
        (True, "holdout.test: expected a share"),
        (0, "holdout.test: expected greater than 0"),
    ],
)
def test_a_bad_claim_is_refused_by_its_key(project, claim, message):
    project.declare("a.pgn", holdout={"test": claim})
    assert re.search(message, refusal(project))


def test_a_condition_claims_the_same_rows_in_any_time_zone(project, in_tokyo):
    times = [datetime(2023, 11, 30, 20, tzinfo=UTC), datetime(2023, 12, 1, tzinfo=UTC)]
    project.write("in.parquet", parquet({"n": [1, 2], "seen": times}))
    holdout = {"test": "seen >= '2023-12-01'"}
    project.declare("in.parquet", kind="parquet", tables=["records"], holdout=holdout)
    project.rebuilt()
    assert project.column("select n from s.records where split = 'test'") == [2]


def test_a_where_keeps_the_same_rows_in_any_time_zone(project, in_tokyo):
    times = [datetime(2023, 11, 30, 20, tzinfo=UTC), datetime(2023, 12, 1, tzinfo=UTC)]
    project.write("in.parquet", parquet({"text": ["a", "b"], "seen": times}))
    project.declare("in.parquet", kind="parquet")
    branch = '\n[sources.b]\nfrom = "s.documents"\nwhere = "seen >= \'2023-12-01\'"\n'
    project.write("corpus.toml", (project.folder / "corpus.toml").read_text() + branch)
    project.rebuilt()
    assert project.column("select text from b.documents") == ["b"]


def test_holdout_by_is_refused_where_it_would_do_nothing(project):
    project.declare("a.pgn", holdout={"test": STRONG}, holdout_by="white")
    assert "`holdout` has only conditions" in refusal(project)


def players_in_report(project):
    assert project.corpus("report", "s").code == 0
    page = (project.folder / "s-report.html").read_text()
    section = page.partition('<section id="players">')[2].partition("</section>")[0]
    return re.findall(r"<tr><td>(\w+)</td><td>(\d+)</td><td>(\d+)</td><td>(\d*)", section)


def test_the_report_counts_the_players_that_train_has_too(played):
    played.declare("{month}.pgn", **MONTHS, tables=["games"])
    played.rebuilt()
    assert players_in_report(played) == []
    holdout = {"test": DECEMBER, "validation": 0.2}
    played.declare("{month}.pgn", **MONTHS, holdout=holdout, holdout_by=["white", "black"])
    played.rebuilt()
    expected, rows, train = [], played.rows("select split, white, black from s.games"), None
    for split in ("train", *holdout):
        pairs = [pair for own, *pair in rows if own == split]
        names = {name for pair in pairs for name in pair}.difference(NOBODY)
        shared = str(len(names & train)) if train else ""
        expected.append((split, str(len(pairs)), str(len(names)), shared))
        train = train or names
    assert players_in_report(played) == expected

    played.parquet_files("games")[-1].write_bytes(b"damaged")
    assert players_in_report(played) == []
    assert "players of s.games cannot be counted" in (played.folder / "s-report.html").read_text()
