"""Choosing games and positions in corpus.toml, stored or replayed."""

import random
import re
from itertools import islice

import pytest

from corpus_assets import ConfigError, Corpus
from corpus_assets_tests.chess.reference import only_game
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.faults.test_resume import crash_after
from corpus_assets_tests.project import ILLEGAL, game, games, sample_games, watching_files

MONTHS = {"months": "2023-01..2023-02", "holdout": {"validation": 0.3}}
KEYS = "select game_id, ply from s.positions"


def write_months(project):
    for month, content in sample_games().items():
        project.write(month, content + game("No clocks").encode())
    project.declare("{month}", **MONTHS)


@pytest.fixture
def months(project, monkeypatch):
    shrink(monkeypatch, rows=128)
    return project.share(write_months)


def served(**options):
    batches = Corpus().loader(
        "s.positions", 1000, columns=["game_id", "ply"], split=None, **{"order": "stored"} | options
    )
    return [
        row
        for batch in batches
        for row in zip(batch["game_id"].tolist(), batch["ply"].tolist(), strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("filters", "sql"),
    [
        ({"skip_plies": 3, "max_ply": 9}, "ply between 3 and 9"),
        ({"min_clock_s": 170}, "clock_ms >= 170000"),
        ({"with_eval": True}, "coalesce(eval_cp, eval_mate) is not null"),
        (
            {
                "where": "white_elo > 1500 and split = 'train' and uci(moves[1]) <> 'e2e4'",
                "skip_plies": 1,
            },
            """ply > 0 and split = 'train' and game_id in
               (select game_id from s.games where white_elo > 1500 and uci(moves[1]) <> 'e2e4')""",
        ),
    ],
)
def test_position_filters_need_no_pgn_and_agree_with_sql(months, filters, sql):
    every, expected = months.rows(KEYS), months.rows(f"{KEYS} where {sql}")
    with_where = months.rows(f"{KEYS} where {sql} and result = 1 and month = '2023-02'")
    assert 0 < len(with_where) < len(expected) < len(every)
    for month in ("2023-01", "2023-02"):
        (months.folder / month).unlink()
    months.declare("{month}", tables=["games"], positions=filters, **MONTHS)
    assert months.rebuilt() == ["s.positions 2023-01", "s.positions 2023-02"]
    replayed, chosen = served(), served(where="result = 1 and month = '2023-02'")
    months.declare("{month}", positions=filters, **MONTHS)
    assert months.rebuilt() == ["s.positions 2023-01", "s.positions 2023-02"]
    assert months.rows(KEYS) == replayed
    assert (sorted(replayed), sorted(chosen)) == (sorted(expected), sorted(with_where))
    counts = [manifest.counts for manifest in months.lake.manifests("s", "positions")]
    assert sum(count.filtered for count in counts) == len(every) - len(expected)


def test_a_sample_is_seeded_and_nested(months):
    every, samples = months.rows(KEYS), []
    for options in ({"sample": 0.1}, {"sample": 0.5}, {"sample": 0.5, "seed": 1}):
        months.declare("{month}", tables=["games"], positions=options, **MONTHS)
        months.rebuilt()
        samples.append(served())
    months.declare("{month}", positions=options, **MONTHS)
    months.rebuilt()
    assert months.rows(KEYS) == samples[2]
    small, half, other = map(set, samples)
    shares = [len(rows) / len(every) for rows in (small, half, half & other)]
    assert (small < half, shares) == (True, pytest.approx([0.1, 0.5, 0.25], rel=0.1))


def test_replayed_positions_resume_on_other_ranks(months):
    every = months.rows(KEYS)
    months.declare("{month}", tables=["games"], **MONTHS)
    options, seen = {"columns": ["game_id", "ply"], "split": None}, []
    for rank in range(2):
        loader = Corpus().loader("s.positions", 1000, rank=rank, world_size=2, **options)
        seen += [row for b in islice(loader, 3) for row in zip(b["game_id"], b["ply"], strict=True)]
    for rank in range(3):
        seen += served(order="shuffle", rank=rank, world_size=3, state=loader.state_dict())
    assert sorted(seen) == sorted(every)


@pytest.mark.slow
def test_games_that_are_not_wanted_are_counted_and_not_stored(project, monkeypatch):
    shrink(monkeypatch, rows=50)
    rng = random.Random(0)
    controls = [rng.choice(["600+0", "60+0", "?"]) for _ in range(900)]
    project.write(
        "a", "".join(game(f"g{n}", TimeControl=c) for n, c in enumerate(controls)) + ILLEGAL
    )
    project.declare("a", games={"where": "speed = 'rapid' and record > 9 and shard = 'a'"})
    crash_after(project, 2)
    counts = project.build()[0].manifest.counts
    expected = [n for n, control in enumerate(controls, 1) if control == "600+0" and n > 9]
    assert project.column("select record from s.games") == expected
    assert (counts.records, counts.filtered, counts.rejects) == (901, 900 - len(expected), 1)
    project.declare("a", games={"where": "false"}, tables=["positions", "evaluations", "openings"])
    project.rebuilt()
    assert project.rows("from s.games") == project.rows("from s.openings") == served() == []
    project.declare("a", games={"where": "event::int > 0"})
    assert "where = 'event::int > 0' failed: Conversion Error" in project.failure()


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"event": "Rated Rapid game", "BlackTitle": "BOT"}, (True, False, True)),
        (
            {"event": "casual blitz game", "WhiteTitle": "BOT", "BlackTitle": "GM"},
            (False, True, False),
        ),
        ({"event": "Hourly Arena", "WhiteRatingDiff": "+4"}, (True, False, False)),
        ({"event": "Ratedale Open", "WhiteTitle": "BOTH"}, (None, False, False)),
    ],
)
def test_rated_and_bots(tags, expected):
    row = only_game(game(**tags))
    assert (row["rated"], row["white_is_bot"], row["black_is_bot"]) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"games": {"where": "sped = 'rapid'"}},
            'games.where cannot be used: Binder Error: Referenced column "sped"',
        ),
        ({"positions": {"where": "ply > 3"}}, "positions.where cannot be used"),
        ({"positions": {"where": "rated and played_at >= '2021-10'"}}, "Conversion Error"),
        ({"games": {"where": "speed = 1"}}, "Conversion Error"),
        ({"games": {"where": "event"}}, "has to be true or false"),
        ({"games": {"where": " "}}, "games.where"),
        ({"games": {"where": "plies >"}}, "it does not parse"),
        ({"games": {"where": "max(plies) > 1"}}, "cannot be used"),
        ({"games": {"where": "plies > (select avg(plies) from games)"}}, "no subquery"),
        ({"games": {"where": "random() < 0.5"}}, "`random` would give other rows"),
        ({"positions": {"sample": 1.5}}, "positions.sample"),
        ({"positions": {"skip_plies": 9, "max_ply": 3}}, "`max_ply` is below"),
        ({"positions": {"skip_ply": 9}}, "Did you mean 'skip_plies'?"),
        ({"openings": {"plies": 0}}, "openings.plies"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(project, settings, message):
    project.write("a", game())
    project.declare("a", **settings)
    ran = project.corpus("build")
    assert (ran.code, message in ran.err, project.lake.root.exists()) == (2, True, False), ran.err


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("positions", {"board": "plane"}, "Did you mean 'planes'?"),
        ("positions", {"move": "san"}, "for `games`"),
        ("games", {"legal_mask": True}, "are for `positions`"),
        ("positions", {"board": "fen", "columns": ["action"]}, "Add that to `columns`"),
    ],
)
def test_an_encoding_that_does_not_fit(project, table, options, message):
    project.declare("a")
    with pytest.raises(ConfigError, match=re.escape(message)):
        Corpus().loader(f"s.{table}", **options)


def test_encodings_of_an_empty_or_padded_batch(project):
    project.write("a", game())
    project.declare("a", tables=["games"])
    project.rebuilt()
    options = {"columns": ["state"], "board": "planes", "move": "leela", "legal_mask": True}
    for tail, rows in [("keep", 0), ("pad", 2)]:
        (batch,) = Corpus().loader("s.positions", 2, rank=4, world_size=5, tail=tail, **options)
        assert (batch["state"].shape, batch["legal_mask"].shape) == ((rows, 18, 8, 8), (rows, 1858))


def test_a_new_month_adds_to_openings_without_replaying_the_old(project):
    project.write("2023-01", game(moves="1. d4 e6 2. c4 d5") + game("Rare", "1. h4"))
    project.write("2023-02", game("B", "1. c4 e6 2. d4 d5", "0-1"))
    settings = {"tables": ["games"], "openings": {"min_games": 2}, "holdout": {"test": 0.5}}
    project.declare("{month}", months="2023-01", **settings)
    project.rebuilt()
    old, opened = {path.name for path in project.parquet_files("games")}, set()
    project.declare("{month}", months="2023-01..2023-02", **settings)
    with watching_files(lambda path, _: path.match("lake/s/games/*/*") and opened.add(path.name)):
        assert project.corpus("build").code == 0
    assert opened == {path.name for path in project.parquet_files("games")} - old
    assert project.rows("select move, games, white_wins, black_wins from s.openings") == [
        ("d7d5", 2, 1, 1)
    ]


def test_repeated_games_are_warned_of(project):
    dated = game("Dated", Date="2020.01.01")
    project.write("train.pgn", games(5) + games(2) + dated + game("Later", Date="2021.01.01"))
    project.write("x.pgn", games(3, "other"))
    project.declare({"train": "train.pgn", "x": "x.pgn"})
    err = project.corpus("build").err
    assert err.count("warning") == 1
    assert "2 occur more than once in the source, and 0 of those in two splits" in err
    project.write("x.pgn", games(1) + dated + games(3, "other"))
    ran = project.corpus("build")
    assert (ran.code, "2 occur more than once in the source, and 2 of those" in ran.err) == (
        0,
        True,
    )


def test_show_and_sql_say_in_a_line_that_an_unstored_table_is_stale(project):
    project.write("a.pgn", game())
    project.declare("a.pgn", unstored=["positions"], positions={"skip_plies": 1})
    project.rebuilt()
    project.declare("a.pgn", unstored=["positions"], positions={"skip_plies": 2})
    for command in (["show", "s.positions"], ["sql", "from s.positions"]):
        ran = project.corpus(*command)
        assert (ran.code, "Traceback" in ran.err) == (1, False)
        assert ran.err.strip().endswith("Run `corpus build`.")
