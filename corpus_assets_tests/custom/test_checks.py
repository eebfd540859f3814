"""Users' checks, on new partitions and on published ones."""

import pytest

from corpus_assets_tests.custom.projects import SCORE, SCORED, UPSETS, declare, failures, refusal

FOLLOWERS = f"""
[tables.s.upsets]
sql = "{UPSETS}"
partitioned = true
[tables.stats.total]
sql = "select count(*) from s.games"
"""


def check(expect, blocking=True, name="sane"):
    return (
        f"[checks.s.games.{name}]\nexpect = '''{expect} '''\nblocking = {str(blocking).lower()}\n"
    )


def files(project):
    return {path: path.stat().st_mtime_ns for path in project.lake.root.rglob("*.parquet")}


@pytest.mark.parametrize(
    ("expect", "problem"),
    [
        ("white_elo between 1000 and 2000", None),
        ("eco > 'B'", None),  # which is null
        ("count(*) = 40 and min(plies) > 1", None),
        ("count(*) over (partition by game_id) = 1", None),
        ("plies <= (select max(plies) from games) and uci(moves[1]) <> 'a2a3'", None),
        ("count(*) > 1000", "its 40 rows do not meet"),
        ("record <> 7 -- a comment", "1 of its 40 rows does not meet"),
        ("event::int > 0", "Conversion Error"),
    ],
)
def test_expect_is_about_each_row_or_the_partition(chess, expect, problem):
    declare(chess, check(expect))
    found = failures(chess)
    assert len(found) == (2 if problem else 0)
    assert all(text.startswith("check `sane` failed: ") and problem in text for text in found)
    assert chess.column("select count(*) from s.games") == [0 if problem else 80]


def test_a_failure_counts_the_rows_and_shows_some(chess):
    declare(chess, check("white_elo > 1500", blocking=False))
    ran = chess.corpus("build", "--partition", "2023-01")
    low = chess.rows("select record, game_id, white_elo from s.games where white_elo <= 1500")
    assert ran.code == 0
    assert f"warning: s.games 2023-01: check `sane` failed: {len(low)} of its 40 rows" in ran.err
    assert "record = {}, game_id = {}, white_elo = {}".format(*low[0]) in ran.err
    status = chess.status()["s.games"]
    assert (status["fresh"], list(status["warnings"])) == (["2023-01"], ["2023-01"])


def test_a_blocking_check_keeps_a_rebuild_from_being_published(chess):
    declare(chess, check("count(*) >= 40"))
    chess.rebuilt()
    chess.write("2023-02.pgn", "")
    assert "check `sane` failed" in chess.failure()
    assert chess.column("select count(*) from s.games") == [80]


@pytest.mark.slow
def test_a_new_check_runs_on_published_partitions_and_never_rebuilds_them(chess):
    declare(chess, FOLLOWERS)
    chess.rebuilt()
    before = files(chess)
    for month in ("2023-01", "2023-02"):
        (chess.folder / f"{month}.pgn").rename(
            chess.folder / month
        )  # so that no rebuild could work
    declare(chess, FOLLOWERS + check("month = '2023-01'"))
    status = chess.status()
    assert status["s.games"]["reasons"]["2023-02"] == ["its check `sane` has not run on it yet"]
    assert status["s.upsets"]["fresh"] == ["2023-01", "2023-02"]
    assert "Would only run the checks of s.games" in chess.corpus("build", "--dry-run").out
    for _ in range(2):
        ran = chess.corpus("build")
        assert (ran.code, "s.games 2023-02: check `sane` failed" in ran.err) == (1, True)
    status = chess.status()["s.games"]
    assert (status["fresh"], status["failed"]) == (["2023-01"], ["2023-02"])
    assert chess.column("select count(*) from s.games") == [80]

    for cure in ("", check("month = '2023-01'", blocking=False)):
        declare(chess, FOLLOWERS + cure)
        assert not any(table["stale"] or table["failed"] for table in chess.status().values())
    declare(chess, FOLLOWERS + check("month >= '2023-01'"))
    assert chess.rebuilt() == []
    assert chess.status()["s.games"]["fresh"] == ["2023-01", "2023-02"]
    assert files(chess) == before


def test_nothing_is_built_from_a_partition_that_failed_a_check_or_has_not_met_it(
    chess, built_chess
):
    declare(chess, "")
    chess.rebuilt()
    declare(chess, FOLLOWERS + check("month = '2023-02'"))
    assert "has not run on s.games 2023-01" in chess.attempt("upsets")
    assert chess.corpus("build").code == 1
    assert chess.column("select distinct month from s.upsets") == ["2023-02"]
    assert "nothing is built from s.games 2023-01, whose check `sane`" in chess.attempt(
        "total", "stats"
    )
    assert chess.rows("from stats.total") == []


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("return None if rows.filter('score > 0').fetchall() else 'none'", None),
        ('return f"{len(rows.fetchall())} are too few"', "12 are too few"),
        ("return True", "has to return None or a message, and gave True"),
        ("return 1 / 0", "mine.py:check raised ZeroDivisionError"),
    ],
)
def test_a_function_gets_the_partition_and_an_edit_to_it_rebuilds_nothing(web, body, problem):
    sections = SCORED + '[checks.web.scored.mine]\npython = "mine.py:check"'
    declare(web, sections, f"{SCORE}\ndef check(rows):\n    pass")
    web.rebuilt()
    before = files(web)
    declare(web, sections, f"{SCORE}\ndef check(rows):\n    {body}")
    assert len(web.status()["web.scored"]["stale"]) == 3
    found = failures(web)
    assert (len(found), all(problem in text for text in found)) == (3 if problem else 0, True)
    assert files(web) == before


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            check("whte > 0"),
            'checks.s.games.sane: `expect` cannot be used: Binder Error: Referenced column "whte"',
        ),
        (check("plies"), "has to be true or false, and gives INTEGER"),
        (check("plies >"), "checks.s.games.sane: `expect` cannot be used: it does not parse"),
        (check("random() < 2"), "`random` would"),
        (check("plies in (from x.y)"), "sees only its own table"),
        (check("true", name="counts"), "checks.s.games.counts: 'counts' names a built-in check"),
        (check("true", name="'A b'"), "cannot name a check"),
        (check("true").replace("games", "gmes"), "Did you mean 's.games'?"),
        (check("true").replace("games", "raw"), "unknown table 's.raw'"),
        (
            check("true").replace(".sane", ""),
            "[checks.s.games] has to be [checks.SOURCE.TABLE.NAME]",
        ),
        ("[checks.s.games.a]", "needs either `expect` or `python`"),
    ],
)
def test_a_bad_check_is_refused(chess, sections, message):
    declare(chess, sections)
    assert message in refusal(chess)


def test_a_missing_function_is_refused_before_any_work(chess):
    declare(chess, '[checks.s.games.a]\npython = "mine.py:check"', "")
    ran = chess.corpus("build")
    assert (ran.code, "checks.s.games.a: mine.py: unknown function" in ran.err) == (2, True)
    assert chess.lake.manifests() == []
