"""Tables from SQL, against DuckDB's own answer to the same query."""

import shutil
from datetime import timedelta

import pytest

from corpus_assets import ConfigError, Corpus
from corpus_assets.pipeline.build import from_query, row_streams
from corpus_assets_tests.custom.projects import (
    UPSETS,
    declare,
    failures,
    loaded,
    month_of_games,
    query,
    refusal,
    tables_built,
)
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.faults.test_resume import crash_after
from corpus_assets_tests.pipeline.damage import flip_byte

PLAYERS = "select white, count(*) as games, avg(white_elo) as elo from s.games group by white"


@pytest.mark.parametrize(
    "sql",
    [
        UPSETS,
        "select game_id, uci(moves[1]) as first, split from s.games where year(played_at) = 2023",
        "with g as (from S.Games) select unnest(moves) as move, split from (from g);",
        "select array_to_string(moves, ' ') as spelt, list_sum(moves) as total from s.games",
    ],
)
@pytest.mark.parametrize("partitioned", [False, True])
def test_filtering_and_projecting_keeps_the_order(chess, small_parts, sql, partitioned):
    query(chess, sql, partitioned)
    chess.rebuilt(jobs=2)
    assert chess.records("from s.t") == chess.records(sql) != []


def test_a_long_list_of_values_keeps_the_order(chess, small_parts):
    names = tuple(f"p{number}" for number in range(99, 1, -1))
    query(chess, f"select event, split from s.games where white in {names}")
    chess.rebuilt(jobs=2)
    rows = chess.rows("select event, white from s.games")
    assert chess.column("select event from s.t") == [key for key, white in rows if white in names]


def test_a_filter_with_a_subquery_keeps_the_order_in_each_split(chess, built_chess):
    sql = "from s.games where white in (select black from s.games where black_elo > 1950)"
    query(chess, sql)
    chess.rebuilt(jobs=2)
    rows = chess.rows("select game_id, white from s.games where split = 'train'")
    strong = chess.column("select black from s.games where black_elo > 1950")
    assert loaded("s.t", "game_id") == [key for key, white in rows if white in strong] != []


@pytest.mark.parametrize(
    ("sql", "ordered"),
    [
        (PLAYERS, f"{PLAYERS} order by white"),
        (f"{PLAYERS} order by games desc limit 4", f"{PLAYERS} order by games desc, white limit 4"),
        ("select distinct black from s.games", "select distinct black from s.games order by 1"),
        ("select geomean(plies) as g from s.games", "select geomean(plies) as g from s.games"),
        ("select 2 as n union all select 1", "values (1), (2)"),
        (
            "select event, rank() over (order by white_elo) as place from s.games",
            "select event, rank() over (order by white_elo) from s.games order by event",
        ),
        (
            "pivot (select white, result from s.games) on result in (1, -1) using count(*)",
            "select white, countif(result = 1), countif(result = -1) "
            "from s.games group by 1 order by 1",
        ),
    ],
)
def test_any_other_query_gets_a_fixed_order(chess, built_chess, sql, ordered):
    query(chess, sql, name="stats.t")
    chess.rebuilt(jobs=2)
    assert chess.rows("from stats.t") == [pytest.approx(row) for row in chess.rows(ordered)]


def test_a_partitioned_query_sees_its_partition_and_other_tables_whole(chess, built_chess):
    sql = """select any_value(month) as month, count(*) as own,
        (select count(*) from all_.games) as every, (select count(*) from s.rejects) as refused
        from s.games"""
    query(chess, sql, partitioned=True, more='[sources.all_]\nfrom = "s.games"')
    chess.rebuilt()
    assert chess.rows("from s.t") == [("2023-01", 40, 80, 1), ("2023-02", 40, 80, 1)]


@pytest.mark.slow
def test_a_new_month_builds_only_that_month_and_an_edit_only_what_follows(chess, built_chess):
    others = """
        [tables.stats.players]
        sql = "queries/players.sql"
        [tables.stats.upset_count]
        sql = "select count(*) from s.t"
        [sources.branch]
        from = "s.t"
        """
    chess.write("queries/players.sql", f"\ufeff-- By player\r\n{PLAYERS};\r\n")
    query(chess, UPSETS, partitioned=True, more=others)
    chess.rebuilt()
    chess.write("2023-03.pgn", month_of_games("2023-03"))
    by_month = ["s.raw", "s.games", "s.positions", "s.t", "branch.games", "branch.positions"]
    whole = ["stats.players", "stats.upset_count"]
    assert set(chess.rebuilt()) == {*(f"{name} 2023-03" for name in by_month), *whole}
    query(chess, f"{UPSETS} - 100", partitioned=True, more=others)
    assert tables_built(chess) == {"s.t", "branch.games", "branch.positions", "stats.upset_count"}
    query(chess, f"{UPSETS} - 100 and true", partitioned=True, more=others)
    assert tables_built(chess) == {"s.t"}
    chess.write("queries/players.sql", f"{PLAYERS} having games > 9")
    assert chess.rebuilt() == ["stats.players"]


def test_a_table_that_becomes_partitioned_or_whole_holds_its_rows_once(chess, built_chess):
    for partitioned in (False, True, False):
        query(chess, UPSETS, partitioned)
        chess.rebuilt()
        assert chess.rows("from s.t") == chess.rows(UPSETS)


def test_files_are_found_from_the_config_and_fingerprinted(
    chess, built_chess, monkeypatch, tmp_path_factory
):
    chess.write("lists/keep.csv", "name\np1\n")
    chess.write("lists/more/a.csv", "name\np2\n")
    sql = """select distinct white from s.games
        where white in (select keep.name from 'lists/keep.csv'
            union from read_csv('lists/more/*.csv'))"""
    query(chess, sql, more='files = ["lists/keep.csv", "lists/more/"]')
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    monkeypatch.setenv("CORPUS_CONFIG", str(chess.folder))
    chess.rebuilt()
    assert chess.column("from s.t") == ["p1", "p2"]
    chess.write("lists/more/b.csv", "name\np3\n")
    assert chess.status()["s.t"]["reasons"] == {"": ["lists/more/ changed"]}
    assert (chess.rebuilt(), chess.column("from s.t")) == (["s.t"], ["p1", "p2", "p3"])
    shutil.rmtree(chess.folder / "lists")
    assert loaded("s.t", "white", split=None) == ["p1", "p2", "p3"]
    ran = chess.corpus("build")
    assert (ran.code, "tables.s.t: no file matches lists/keep.csv" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select 1\nfrom from", "it does not parse: syntax error at or near"),
        ("select 1; select 2", "one SELECT statement"),
        ("create table a as select 1", "one SELECT statement"),
        ("-- nothing", "one SELECT statement"),
        ("pivot s.games on white", "list its values with IN"),
        ("from s.gmes", "Did you mean 'games'?"),
        ("from z.games", "unknown source 'z'"),
        ("from games", "SOURCE.games"),
        ("from s.raw", "has no raw"),
        ("select whte from s.games", 'column "whte" not found'),
        ("from s.t", "circle: s.t reads s.t"),
        ("from s.games where random() < 0.5", "`random` would give other rows"),
        ("select now()", "`now` would"),
        ("select current_date", "`current_date` would"),
        ("select ago(interval 1 day)", "`ago` would"),
        ("select age(played_at) from s.games", "`age` would"),
        ("from s.games using sample 10%", "SAMPLE without a seed"),
        ("from read_csv('2023-01.pgn')", "2023-01.pgn, which `files` has to list"),
        ("from 'other.csv'", "other.csv, which `files` has to list"),
        ("from query_table('s.games')", "does not exist"),
        ("select 1 as split", "`split` names a row's split"),
        ("select union_value(a := 1) as u", "Parquet cannot hold the column 'u'"),
        ("missing.sql", "missing.sql cannot be read"),
    ],
)
def test_a_bad_query_is_refused_with_its_section(chess, sql, message):
    query(chess, sql)
    assert "corpus.toml: tables.s.t: " in refusal(chess)
    assert message in refusal(chess)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ("[tables.s.games]\nsql = 'select 1'", "tables.s.games: the name is taken"),
        ("[tables.s.games]\nsql = 'from s.games'", "tables.s.games: the name is taken"),
        ("[tables.stats.raw]\nsql = 'select 1'", "tables.stats.raw: the name is taken"),
        ("[tables.s.rejects]\nsql = 'select 1'", "tables.s.rejects: the name is taken"),
        ("[tables.s.Top]\nsql = 'select 1'", "tables.s.Top: 'Top' cannot name a table"),
        ("[tables.main.a]\nsql = 'select 1'", "DuckDB uses it"),
        ("[tables.top]\nsql = 'select 1'", "[tables.top] has to be [tables.SOURCE.NAME]"),
        ("[tables.s.a]", "tables.s.a: a table needs either"),
        ("[tables.s.a]\nslq = 'select 1'", "Did you mean 'sql'?"),
        ("[tables.s.a]\npython = 'mine.py:f'", "needs the table that it reads"),
        ("[tables.s.a]\npython = 'mine.py'\nfrom = 's.games'", "names no function"),
        ("[tables.x.a]\nsql = 'from s.games'\npartitioned = true", "Declare it as [tables.s.a]"),
        (
            "[tables.x.a]\nsql = 'from b.games'\n[sources.b]\nfrom = 'x.c'\n"
            "[tables.x.c]\nsql = 'from x.a'",
            "circle: b reads x.c reads x.a reads b",
        ),
    ],
)
def test_a_bad_section_is_refused(chess, sections, message):
    declare(chess, sections)
    assert message in refusal(chess)


def test_a_name_is_free_while_the_source_has_no_such_table(chess, built_chess):
    query(chess, "select 7 as n", name="s.openings")
    chess.rebuilt()
    assert loaded("s.openings", "n") == [7]


def test_a_query_that_fails_on_the_rows_leaves_the_published_table(chess, built_chess):
    query(chess, PLAYERS)
    chess.rebuilt()
    before = chess.rows("from s.t")
    query(chess, "select event::int as n from s.games")
    assert "its query failed: Conversion Error" in chess.failure()
    assert chess.rows("from s.t") == before


def test_nothing_is_made_from_a_damaged_file(chess, built_chess):
    declare(chess, "")
    chess.rebuilt()
    flip_byte(chess.parquet_files("games")[0])
    query(chess, PLAYERS)
    assert "has been altered" in chess.failure()
    assert chess.rebuilt() == ["s.games 2023-01", "s.t"]


def test_a_query_that_drops_one_of_several_splits_has_none(chess, built_chess):
    query(chess, PLAYERS, more="[tables.s.u]\nsql = 'select count(*) as n from s.t'")
    chess.rebuilt()
    for table in ("s.t", "s.u"):
        with pytest.raises(ConfigError, match="split=None"):
            Corpus().loader(table)
    assert sum(loaded("s.t", "games", split=None)) == 80
    assert chess.corpus("export", "s.t", "out", "--format", "jsonl").code == 0
    assert len((chess.folder / "out/data.jsonl").read_text().splitlines()) == 9
    chess.start = chess.start.replace("holdout", "# holdout")
    query(chess, PLAYERS)
    chess.rebuilt()
    assert sum(loaded("s.t", "games")) == 80


def test_a_query_can_make_splits_and_its_own_months(chess, built_chess):
    sql = "select event, 3 as month, if(white = 'p1', 'test', 'train') as split from s.games"
    query(chess, sql, partitioned=True)
    chess.rebuilt()
    assert loaded("s.t", "event", split="test") == chess.column(
        "select event from s.games where white = 'p1'"
    )
    assert set(loaded("s.t", "month")) == {3}
    with pytest.raises(ConfigError, match="unknown split 'tset'"):
        Corpus().loader("s.t", split="tset")
    for value, message in [("'../x'", "'../x' cannot name a split"), ("null::text", "a null")]:
        query(chess, f"select {value} as split")
        assert message in chess.failure()


def test_columns_that_are_passed_on_keep_their_types(chess):
    chess.start = chess.start.replace('tables = ["games"]', "")
    query(
        chess,
        "from s.positions where ply = 1",
        partitioned=True,
        more=f"[tables.s.u]\nsql = '{UPSETS}'",
    )
    chess.rebuilt()
    options = {"order": "stored", "board": "planes", "legal_mask": True}
    (ours,), (theirs,) = (
        Corpus().loader("s.positions", where="ply = 1", **options),
        Corpus().loader("s.t", **options),
    )
    assert {n: v.tolist() for n, v in theirs.items()} == {n: v.tolist() for n, v in ours.items()}
    assert chess.corpus("export", "s.u", "out", "--format", "pgn").code == 0
    exported = sum(path.read_text().count("[Event ") for path in chess.folder.glob("out/*"))
    assert exported == len(chess.rows(UPSETS))


def test_an_interval_stays_one(chess, built_chess):
    query(chess, "select max(played_at) - min(played_at) as span from s.games")
    chess.rebuilt()
    assert chess.column("from s.t") == [timedelta(days=58)]
    assert loaded("s.t", "span", split=None, where="span > interval 1 day") == [timedelta(days=58)]
    query(chess, "select interval 1 month as span")
    assert "no fixed length" in chess.failure()


@pytest.mark.slow
def test_the_rows_do_not_depend_on_jobs_or_on_a_crash(chess, monkeypatch):
    shrink(monkeypatch, rows=7)
    monkeypatch.setattr(row_streams, "_PART_ROWS", 2)
    monkeypatch.setattr(from_query, "_MOST_BATCH_ROWS", 2)
    declare(chess, "")
    chess.rebuilt()
    query(chess, UPSETS, more=f"[tables.s.u]\nsql = '{PLAYERS}'")

    def published():
        return [m.model_dump(exclude={"built_at"}) for m in chess.lake.manifests("s")]

    crash_after(chess, 5)
    assert "resuming after" in chess.corpus("build", "--jobs", "2").err
    resumed = published()
    assert failures(chess, jobs=1, force=True) == []
    assert published() == resumed


def test_a_table_that_is_no_longer_declared_is_reported_and_pruned(chess, built_chess):
    query(chess, PLAYERS, name="stats.t")
    chess.rebuilt()
    declare(chess, "")
    assert "no longer lists: stats.t" in chess.corpus("status").err
    assert "Pruned 1 orphaned partition of stats" in chess.corpus("build", "--prune").out
    assert chess.lake.manifests("stats") == []
