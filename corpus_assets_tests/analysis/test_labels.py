"""No position is searched twice, and any table of positions can be labelled."""

import chess
import chess.engine
import pytest

from corpus_assets import Corpus
from corpus_assets_tests.project import game

LABELLED = """
[sources.s]
kind = "pgn"
path = "in/*"
tables = ["games"]
[tables.s.some]
partitioned = true
sql = "select * from s.positions where ply in PLIES"
[sources.labelled]
from = "s.some"
analysis = { engine = "bin/fake" }
"""


def test_a_larger_sample_searches_only_the_new_positions(project, fake):
    fake.declare(sample=0.3)
    project.rebuilt()
    before = len(fake.heard("go"))
    fake.declare()
    fake.tell()
    project.rebuilt()
    assert 0 < before == 30 - len(fake.heard("go"))
    assert project.column("select cp from s.analysis") == [0, 1, 2, 3, 4] * 6


@pytest.mark.slow
def test_the_labels_of_a_replaced_version_are_used_too(project, fake):
    for sample in (0.6, 0.1, 0.5):
        fake.declare(sample=sample)
        fake.tell()
        project.rebuilt()
    assert (fake.heard("go"), project.column("select count(*) > 5 from s.analysis")) == ([], [True])


@pytest.mark.slow
def test_forgetting_removes_present_and_kept_labels_without_a_search(project, fake):
    project.write(
        "in/b.pgn", game("b", "1. b3 b6 2. c3", White="Gone") + game("c", "1. a3 b6 2. a4 a6 3. b3")
    )
    for plies in ("(0, 2)", "(2, 4)"):
        project.write("corpus.toml", LABELLED.replace("PLIES", plies))
        project.rebuilt()
    fake.tell()
    assert project.corpus("forget", "--player", "gone", "--yes").code == 0
    assert (fake.heard("go"), project.corpus("forget", "--verify").code) == ([], 0)
    for version in (1, None):
        assert Corpus(at=version).sql("select count(*) from labelled.analysis").fetchall() == [
            (14,)
        ]


@pytest.mark.slow
def test_a_game_whose_moves_a_query_has_changed_is_searched_again(project, fake):
    for first in (1032, 1097):  # a3 and b3, each before a6
        query = f"* replace ([{first}, 2608]::usmallint[] as moves, 2 as plies) from s.games"
        old = "* from s.positions where ply in PLIES"
        project.write("corpus.toml", LABELLED.replace(old, query))
        fake.tell()
        project.rebuilt()
        assert len(fake.heard("go")) == 12


@pytest.mark.slow
def test_games_that_share_an_id_share_labels_only_if_their_moves_are_the_same(project, fake):
    moves = "[first, 2608]::usmallint[] as moves, 2 as plies"  # a3 or b3, and then a6
    query = f"games.* replace ({moves}) from s.games, unnest([1032, 1097, 1097]) as own(first)"
    project.write("corpus.toml", LABELLED.replace("* from s.positions where ply in PLIES", query))
    project.rebuilt()
    heard = [line.partition(" moves ")[2] for line in fake.heard("position")]
    assert (heard.count("a2a3"), heard.count("b2b3")) == (6, 6)
    assert project.rows("select count(*) from labelled.analysis") == [(36,)]


@pytest.mark.slow
def test_other_settings_or_force_search_again(project, fake):
    project.rebuilt()
    for options in ({}, {"force": True}):
        fake.declare(nodes=60)
        fake.tell()
        project.rebuilt(**options)
        assert len(fake.heard("go")) == 30


@pytest.mark.slow
def test_a_position_is_searched_once_whatever_its_game_or_partition(project, fake):
    project.write("in/b.pgn", game("b", "1. a3 a6 2. b3"))
    for plies, searches, rows in [("(0, 2)", 2, 14), ("(0, 2, 4)", 1, 20)]:
        project.write("corpus.toml", LABELLED.replace("PLIES", plies))
        fake.tell()
        project.rebuilt()
        assert len(fake.heard("go")) == searches
        assert project.column("select count(*) from labelled.analysis") == [rows]


@pytest.mark.slow
def test_stockfish_labels_fens_as_it_does_for_python_chess(project, stockfish):
    fens = [
        "6k1/5ppp/8/8/8/8/8/R3K3 w Q - 3 40",
        "rnb1kbnr/pppp1ppp/8/4p3/6Pq/5P2/PPPPP2P/RNBQKBNR w KQkq - 1 3",  # checkmate
        "rnb1kbnr/pppp1ppp/8/4p1q1/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 3",
        "4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 9",
    ]
    project.write("a.fen", "\n".join(fens))
    project.declare("a.fen", kind="positions", analysis={"nodes": 2000})
    project.rebuilt()
    expected = []
    with chess.engine.SimpleEngine.popen_uci(stockfish) as engine:
        engine.configure({"UCI_ShowWDL": True})
        for board in (board for board in map(chess.Board, fens) if not board.is_checkmate()):
            move = engine.play(board, chess.engine.Limit(nodes=2000), game=object()).move
            expected.append((move.uci(), board.is_capture(move)))
    assert project.rows("select best_move, best_is_capture from s.analysis") == expected
    assert "Best is a1a8" in project.corpus("show", "s.analysis").out
    mated, queen_up, _ = project.rows("select mate, wdl from s.analysis")
    assert (mated, queen_up[1][0] > 900, sum(queen_up[1])) == ((1, [1000, 0, 0]), True, 1000)
