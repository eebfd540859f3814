"""`Corpus.build`, `status` and `connect`, the reasons for being stale, and `corpus sql`."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets_tests.custom.projects import UPSETS, declare, month_of_games, query
from corpus_assets_tests.web.pages import byte_tokenizer


@pytest.mark.dagster
@pytest.mark.slow
def test_build_status_and_connect_follow_edits_as_in_a_notebook(chess):
    async def cell(*targets, **options):  # a notebook's cells run in an event loop
        corpus.build(*targets, **options)

    declare(chess, "")
    corpus = Corpus()
    asyncio.run(cell("s.games", partitions=["2023-02"], jobs=1))
    assert corpus.status()["tables"]["s.games"]["fresh"] == ["2023-02"]
    query(chess, UPSETS)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(corpus.build).result()
    assert corpus.status() == json.loads(chess.corpus("status", "--json").out)
    with corpus.connect() as connection:
        connection.execute("create temp table mine as from s.t")
        assert connection.sql("from mine").fetchall() == chess.rows(UPSETS) != []
    before = chess.lake.manifests("s", "t")[0].built_at
    corpus.build("s.t", force=True)
    assert chess.lake.manifests("s", "t")[0].built_at > before


@pytest.mark.slow
@pytest.mark.dagster
def test_build_raises_what_went_wrong_and_builds_the_rest(chess):
    chess.write("2023-01.pgn", "<html>")
    declare(chess, "")
    with pytest.raises(DataError, match=r"s\.games 2023-01: .*HTML page"):
        Corpus().build()
    assert chess.column("select count(*) from s.games") == [40]
    for targets, options in [
        (["t"], {}),
        ([["s"]], {}),
        ([], {"jobs": 0}),
        ([], {"partitions": []}),
    ]:
        with pytest.raises(ConfigError):
            Corpus().build(*targets, **options)


def test_status_and_a_dry_run_say_what_changed(chess):
    query(chess, UPSETS, partitioned=True, more="[sources.b]\nfrom = 's.t'\nsample = 0.5")
    chess.rebuilt()
    chess.write("2023-02.pgn", month_of_games("2023-02", 41))
    query(chess, f"{UPSETS} + 1", partitioned=True, more="[sources.b]\nfrom = 's.t'\nsample = 0.6")
    expected = [
        "stale: s.raw 2023-02: 2023-02.pgn changed.",
        "stale: s.games 2023-02: 2023-02.pgn changed.",
        "stale: s.t 2023-01: its query changed.",
        "stale: s.t 2023-02: its query changed; s.games is stale.",
        "stale: b.games 2023-01, 2023-02: `sample` changed from 0.5 to 0.6; s.t is stale.",
        "stale: b.positions 2023-01, 2023-02: b.games is stale.",
    ]
    expected.append("stale: s.positions 2023-02: s.games is stale.")
    for command in (["status"], ["build", "--dry-run"]):
        lines = chess.corpus(*command).out.splitlines()
        assert sorted(line for line in lines if line.startswith("stale:")) == sorted(expected)
    assert chess.corpus("build", "s.games").code == 0
    assert chess.status()["s.t"]["reasons"]["2023-02"] == [
        "its query changed",
        "the rows of s.games changed",
    ]


def test_the_reasons_name_the_settings_and_files_of_our_stages(web):
    stages = 'clean = {{ bad_words = "bad.txt", c4 = {{ min_sentences = {} }} }}\n'
    stages += 'tokens = {{ tokenizer = "t.json" }}'
    web.write("bad.txt", "one")
    web.write("t.json", byte_tokenizer())
    declare(web, stages.format(5))
    web.rebuilt()
    web.write("bad.txt", "two")
    web.write("t.json", byte_tokenizer(spare=1))
    declare(web, stages.format(6))
    reasons = {name: table["reasons"].get("train-a") for name, table in web.status().items()}
    assert reasons["web.dropped_documents"] == [
        "`c4.min_sentences` changed from 5 to 6",
        "bad.txt changed",
    ]
    assert reasons["web.tokens"] == ["the tokenizer t.json changed", "web.clean_documents is stale"]


@pytest.mark.parametrize(
    "sql",
    [
        "create table s.mine as from s.games",
        'select 1; /* Keep it. */ CREATE OR REPLACE TABLE "My Table" (a int); -- done',
        "create temp table mine as select 1",
        "create view mine as select 1",
        "attach 'own.duckdb'; create table mine as select 1",
        "attach ':memory:' as own; create table own.mine as select 1",
    ],
)
def test_a_table_that_would_not_be_kept_points_to_tables(chess, sql):
    declare(chess, "")
    ran = chess.corpus("sql", sql)
    assert (ran.code, "[tables]" in ran.err) == (2, True)


def test_temporary_and_attached_tables_keep_working(chess):
    declare(chess, "")
    assert (
        chess.corpus("sql", "create temp table t as select 7 as n; from t", "--format", "csv").out
        == "n\n7\n"
    )
    assert chess.corpus("sql", "attach 'own.duckdb'; create table own.a as select 1").code == 0
    assert chess.corpus("sql", "attach 'own.duckdb'; use own; create table b as select 2").code == 0
    with duckdb.connect("own.duckdb") as own:
        assert own.sql("from a, b").fetchall() == [(1, 2)]
