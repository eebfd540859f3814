"""`unique`, `against`, inherited filters and users' tables of positions, against python-chess."""

import hashlib
import json
import random

import chess
import numpy as np
import pytest

from corpus_assets import Corpus
from corpus_assets.chess.leaks import exclusion, sorting
from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.project import Project, game, games

SUITE = "rnbqkbnr/pppppppp/8/8/8/7N/PPPPPPPP/RNBQKB1R b KQkq -"
PUZZLE = (
    "a,rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1,g1f3 g8f6,1500,80,9,9,short,u\n"
)
CONFIG = """
[sources.s]
kind = "pgn"
path = "in/*"
holdout = { validation = 0.15, test = 0.1 }
holdout_by = ["white", "black"]
games = { unique = true }
unstored = UNSTORED
[sources.s.positions]
skip_plies = 1
where = "event <> '7'"
against = ["puzzles", "suite", "s"]
extra = ["fen", "mover_is_held_out", "white", "black"]
key = true

[sources.suite]
kind = "positions"
path = "suite.epd"

[sources.puzzles]
kind = "puzzles"
path = "puzzles.csv"
positions = { key = true, extra = ["fen", "rating"] }

[sources.branch]
from = "s.games"
where = "plies > 3"
tables = ["games"]

[tables.s.sampled]
sql = "select * exclude (action) from s.positions where ply > 2 order by hash(game_id, ply)"
[tables.s.shifted]
sql = "select * replace (ply - 1 as ply) from s.sampled"
[tables.s.fens]
sql = "select fen, action_uci(action) as move, split from s.positions where ply = 1"
[tables.s.nothing]
sql = "from s.positions where position_key not in (select position_key from suite.positions)"
"""


def made_up(rng, number):
    board = chess.Board()
    for _ in range(rng.randrange(1, 9)):
        board.push(rng.choice(list(board.legal_moves)[:3]))
    white, black = (f"player {n}" for n in rng.sample(range(30), 2))
    moves = chess.Board().variation_san(board.move_stack)
    return game(str(number), moves, White=white, Black=black)


def fill(project, unstored):
    rng = random.Random(0)
    texts = [made_up(rng, number) for number in range(90)]
    project.write("in/a.pgn", "".join(texts[:60] + texts[:5]))
    project.write("in/b.pgn", "".join(texts[50:]))
    project.write("suite.epd", SUITE)
    project.write("puzzles.csv", PUZZLE)
    project.write("corpus.toml", CONFIG.replace("UNSTORED", str(unstored)))


@pytest.fixture(scope="module", params=[["positions"], pytest.param([], marks=pytest.mark.slow)])
def built(tmp_path_factory, request):
    project = Project(tmp_path_factory.mktemp("leaks"), None)
    fill(project, request.param)
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch, rows=40)
        patch.setattr(exclusion, "_KEYS_PER_WINDOW", 16)
        patch.setattr(sorting, "_ROWS_PER_BATCH", 7)
        project.outcomes = project.build()
    assert [outcome.failure for outcome in project.outcomes if outcome.failure] == []
    project.loader = Corpus(project.folder).loader
    return project


def counts_of(project, table):
    return [o.manifest.counts for o in project.outcomes if o.address.table_id == table]


def positions_in(games):
    for row in games:
        board = chess.Board()
        for ply, move in enumerate(row["moves"]):
            if ply and row["event"] != "7":
                yield row["game_id"], ply, row["split"], board.epd()
            board.push(chess.Move(move % 64, move // 64))


def test_unique_keeps_the_first_copy_and_counts_the_others(built):
    found = built.rows("select event::int, file, record from s.games order by 1")
    assert found == [
        (n, "in/a.pgn", n + 1) if n < 60 else (n, "in/b.pgn", n - 49) for n in range(90)
    ]
    assert sorted(own.other["repeated_games"] for own in counts_of(built, "s.games")) == [5, 10]


def test_against_takes_from_train_just_what_the_others_have(built):
    every = list(positions_in(built.records("from s.games")))
    (puzzle,) = built.column("select fen from puzzles.positions")
    excluded = {SUITE, chess.Board(puzzle).epd(), *(p[3] for p in every if p[2] != "train")}
    kept = sorted(p[:3] for p in every if p[2] != "train" or p[3] not in excluded)
    assert sorted(built.rows("select game_id, ply, split from s.positions")) == kept
    assert built.column("select count(*) from s.leaked_positions") == [len(every) - len(kept)]
    assert built.column("select count(*) from s.excluded_positions") == [len(excluded)]
    loaded = [
        p for b in built.loader("s.positions") for p in zip(b["game_id"], b["ply"], strict=True)
    ]
    assert 0 < len(loaded) < len(kept) < len(every)
    assert sorted(loaded) == [p[:2] for p in kept if p[2] == "train"]


def test_a_branch_keeps_the_filters_of_its_upstream(built):
    theirs = "s.positions semi join branch.games using (game_id)"
    found = built.rows("select game_id, ply from branch.positions order by all")
    assert found == built.rows(f"select game_id, ply from {theirs} order by all") != []


def test_the_drawn_players_moves_are_told_from_the_opponents(built):
    def split_of(player):
        draw = int.from_bytes(hashlib.md5(player.encode()).digest()[8:], "little") / 2**64
        return "validation" if draw < 0.15 else "test" if draw < 0.25 else "train"

    rows = built.rows(
        "select if(white_to_move, white, black), split, mover_is_held_out from s.positions"
    )
    assert [flag for *_, flag in rows] == [split_of(p) == split != "train" for p, split, _ in rows]
    assert {flag for _, split, flag in rows if split == "validation"} == {True, False}


def test_keys_join_whatever_the_number_of_fields(built):
    for table in ("s.positions", "puzzles.positions"):
        assert built.column(f"select bool_and(position_key(fen) = position_key) from {table}") == [
            True
        ]
    assert built.rows("select rating from puzzles.positions") == [(1500,)]


def test_a_table_that_comes_out_empty_warns(built):
    warned = {
        outcome.address.table_id: result.problem
        for outcome in built.outcomes
        for result in outcome.results
        if result.problem and result.check.name == "drop_rate"
    }
    assert list(warned) == ["s.nothing"]
    assert "and gave none. If the table in a subquery lacks a column" in warned["s.nothing"]


@pytest.mark.slow
def test_a_users_table_has_the_history_of_its_games(built):
    def histories(table, **more):
        (batch,) = built.loader(table, 4096, split=None, board="fen", history=3, **more)
        keys = zip(batch["game_id"].tolist(), batch["ply"].tolist(), strict=True)
        return dict(zip(keys, batch["history"].tolist(), strict=True))

    assert histories("s.sampled") == histories("s.positions", where="ply > 2") != {}
    with pytest.raises(DataError, match="that game has another `state` there"):
        histories("s.shifted")
    with pytest.raises(ConfigError, match="is made from none"):
        histories("suite.positions")


def test_a_table_of_fens_is_encoded_as_positions_are(built):
    options = {"split": None, "order": "stored", "board": "planes", "move": "leela"}
    (ours,) = built.loader("s.positions", where="ply = 1", legal_mask=True, **options)
    (theirs,) = built.loader("s.fens", legal_mask=True, **options)
    for name in ("state", "action", "legal_mask"):
        assert np.array_equal(ours[name], theirs[name])
    for move, null in [("uci", None), ("leela", 0)]:
        (suite,) = built.loader("suite.positions", move=move)
        assert (suite["action"].tolist(), suite["action_valid"].tolist()) == ([null], [False])
    with pytest.raises(ConfigError, match=r"s\.games lacks state, .* and has no `fen`"):
        built.loader("s.games", board="planes")


@pytest.mark.slow
def test_each_form_of_a_board_and_a_move_is_encoded_alike(project):
    start = "1r2k3/8/8/8/8/8/8/4K3 w q - 0 1"  # Only `chess960` shows that this right is real.
    project.write("a.pgn", game("a", "1. Ke2 O-O-O", Variant="Chess960", FEN=start))
    forms = {
        "numbers": "fen, chess960, action",
        "texts": "fen, chess960, action_uci(action) as action",
        "labels": "* exclude (action, fen), action_uci(action) as best_move",
    }
    config = '[sources.s]\nkind = "pgn"\npath = "a.pgn"\npositions = { extra = ["fen"] }\n'
    for name, columns in forms.items():
        config += f'[tables.s.{name}]\nsql = "select {columns} from s.positions order by ply"\n'
        config += f'[sources.{name}]\nfrom = "s.{name}"\n'
    project.write("corpus.toml", config)
    project.rebuilt()
    options = {"order": "stored", "board": "planes", "move": "leela", "legal_mask": True}
    loader = Corpus(project.folder).loader
    (ours,) = loader("s.positions", **options)
    for table in (table for name in forms for table in (f"s.{name}", f"{name}.positions")):
        (theirs,) = loader(table, **options)
        for name in ("state", "action", "legal_mask"):
            assert np.array_equal(ours[name], theirs[name]), (table, name)


def test_a_pattern_needs_only_its_own_pieces(built):
    for pattern in [
        "8/8/8/8/8/7N/8/8",
        "r7/8/7n/8/8/8/PP6/8 w",
        "8/8/8/8/8/7n/8/8",
        "8/8/8/8/8/8/8/8 b",
    ]:
        wanted, turn = chess.BaseBoard(pattern.split()[0]).piece_map().items(), pattern.split()[1:]
        query = f"select moves, reached_pattern(moves, start_fen, '{pattern}') from s.games"
        for moves, found in built.rows(query):
            board, plies = chess.Board(), []
            for ply, move in enumerate([*moves, 0]):
                plies += [ply] * (
                    wanted <= board.piece_map().items() and turn in ([], ["bw"[board.turn]])
                )
                board.push(chess.Move(move % 64, move // 64))
            assert found == min(plies, default=None)


@pytest.mark.parametrize(
    ("own", "settings"),
    [
        ("", {"min_clock_s": 30}),
        ("positions = { key = true }", {"min_clock_s": 30, "key": True}),
        ("positions = { skip_plies = 2 }", {"skip_plies": 2}),
        ("positions = { skip_plies = 0 }", {}),
    ],
)
def test_a_branch_that_sets_a_filter_has_only_its_own(project, own, settings):
    project.write(
        "corpus.toml",
        f"""[sources]
s = {{ kind = "pgn", path = "a.pgn", positions = {{ min_clock_s = 30, extra = "fen" }} }}
a = {{ from = "s.games" }}
[sources.b]
from = "a.games"
{own}""",
    )
    assert load_config(project.folder).tables["b.positions"].settings == settings


@pytest.mark.slow
def test_pins_diff_trace_and_forget_reach_the_tables_of_both_settings(project):
    def every_table(at=None):
        corpus = Corpus(at=at)
        return {name: corpus.sql(f"from {name}").fetchall() for name in corpus._config.tables}

    fill(project, ["positions"])
    config = (project.folder / "corpus.toml").read_text().partition("[tables.s.shifted]")[0]
    config = config.replace("games = {", 'tokens = { vocabulary = "uci" }\ngames = {')
    project.write("corpus.toml", config)
    project.rebuilt()
    pinned, loader = every_table(), Corpus().loader("s.sampled", 4096, history=1)
    assert project.corpus("pin", "old").code == 0
    both = "s.games semi join s.repeated_games using (game_id) semi join s.leaked_positions"
    repeated, player = project.rows(f"select game_id, white from {both} using (game_id)")[0]
    way = project.corpus("trace", f"--id={repeated}").out
    assert all(f"s.{name}" in way for name in ("repeated_games", "leaked_positions", "tokens"))
    assert Corpus().loader("s.tokens", 1).trace(0)["id"].null_count == 0

    project.write("corpus.toml", config.replace("true }\nun", "true, where = 'plies < 5' }\nun"))
    project.rebuilt()
    difference = json.loads(project.corpus("diff", "s.games", "--json").out)
    assert difference["removed"] == 90 - len(every_table()["s.games"]) > 0
    assert every_table("old") == pinned
    assert sum(len(batch["history"]) for batch in loader) == loader.summary.rows > 0

    assert project.corpus("forget", "--player", player, "--yes").code == 0
    assert project.corpus("forget", "--verify").code == 0
    old = every_table("old")
    project.write("corpus.toml", config)
    project.rebuilt(force=True)
    assert old == every_table() != pinned


@pytest.mark.slow
def test_a_copy_outside_train_stays_and_other_partitions_are_not_built_again(project):
    project.write("train/a.pgn", games(3))
    project.write("train/b.pgn", games(2, "other"))
    project.declare({"train": "train/", "zest": "zest/"}, games={"unique": True})
    project.write("zest/c.pgn", games(1, "third"))
    project.rebuilt()
    project.write("zest/d.pgn", games(1))
    assert sum(name.startswith("s.games") for name in project.rebuilt()) == 2
    assert project.rows("select split from s.games where event = 'g0'") == [("zest",)]


@pytest.mark.slow
def test_positions_without_games_lose_what_another_source_has(project):
    project.write("a.epd", f"{SUITE} 5 9\n{chess.STARTING_FEN}\n")
    project.write("b.epd", SUITE)
    project.write(
        "corpus.toml",
        """[sources]
a = { kind = "positions", path = "a.epd", positions = { against = ["a", "b"], extra = "fen" } }
b = { kind = "positions", path = "b.epd" }
c = { from = "a.fens", positions = { against = "b", key = true, extra = "material" } }
[tables.a.fens]
sql = "select fen, split from a.all_positions"
""",
    )
    ran = project.corpus("build")
    assert "removes nothing for a, which has no positions outside train" in ran.err
    assert project.column("select record from a.positions") == [2]
    assert project.column("select position_key from c.positions") == [0x463B96181691FC9C]


def test_a_query_is_told_how_to_get_an_optional_column(project):
    project.write("a.pgn", games(1))
    query = '[tables.s.quiet]\nsql = "from s.positions where not in_check"\n'
    project.write("corpus.toml", f'[sources.s]\nkind = "pgn"\npath = "a.pgn"\n{query}')
    assert 'extra = ["in_check"]' in project.corpus("status").err
