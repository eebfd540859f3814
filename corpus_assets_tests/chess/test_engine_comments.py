import json

import pytest

from corpus_assets import Corpus
from corpus_assets_tests.chess.reference import engine_score, only_game, parse, reference_games
from corpus_assets_tests.project import game

BLACK_FIRST = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
TABLES = ["games", "positions", "evaluated_games", "evaluations"]
NOTES = ("evals_cp", "evals_mate", "clocks_ms")
TCEC = "d=25, sd=52, mt=69138, tl=1733862, s=27938 kN/s, pv=e5 Nf3, tb=null, wv=0.64, R50=49,"


def notes_of(row, ply):
    return tuple(row[name] and row[name][ply] for name in NOTES)


@pytest.mark.parametrize("space", [" ", "\n", "\r\n"])
@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("+0.98/18 0.17s", (-98, None, None)),
        ("-12.05/9 48s, White wins by adjudication", (1205, None, None)),
        ("0.00/31 0s", (0, None, None)),
        ("+1.16/8, 0.004s", (-116, None, None)),
        ("+0.16/17/932682 338ms", (-16, None, None)),
        ("+M5/30 0.1s", (None, -2, None)),
        ("-M4/30 0.1s", (None, 2, None)),
        ("-M2/2 0.1s", (None, 1, None)),
        ("+M1/127 0.002s, Black mates", (None, None, None)),
        ("+0.95/12 0.025s tl=0.995s n=6261", (-95, None, 995)),
        ('+4.57/15 0.057s, tl=12.3s, n=42103, pv="e7e5 g1f3"', (-457, None, 12_300)),
        ("+4.57/15 0.057s, tl=-0.010s", (-457, None, None)),
        (TCEC, (64, None, 1_733_862)),
        (" ev=-0.82, mt=00:01:27, tl=01:59:50, wv=0.82, ", (82, None, 7_190_000)),
        ("wv=-1.07, mt=739, pd=, tl=0", (-107, None, 0)),
        ("d=9, wv=M53,", (None, 26, None)),
        ("d=9, wv=-M5,", (None, -2, None)),
        ("d=9, wv=-M1,", (None, None, None)),
        ("d=9, ttl=5, awv=1.00, wv=, tl=1:2,", (None, None, None)),
        ("d=9, wv=99999999999.00, tl=99999999999", (None, None, None)),
        ("[%eval 0.1] [%clk 0:00:09] +0.98/18 0.17s, tl=1s", (10, None, 9000)),
        ("+M5/18 0.17s, tl=1s [%eval 0.1]", (10, None, 1000)),
        ("[%clk 0:00:09] +0.98/18 0.17s", (-98, None, 9000)),
        (f"[%eval #3]}} {{{TCEC}", (None, 3, 1_733_862)),
        (f"{TCEC}}} {{ [%eval #3] [%clk 0:00:09] ", (None, 3, 9000)),
        ("Good.} $1 (1... c5 {+9.00/9 1s}) {+0.98/18 0.17s", (-98, None, None)),
    ],
)
def test_a_comment_on_blacks_move(comment, expected, space):
    row = only_game(game(moves=f"1. e4 e5 {{{comment.replace(' ', space)}}} 2. Nf3"))
    assert [notes_of(row, ply) for ply in range(3)] == [(None,) * 3, expected, (None,) * 3]


@pytest.mark.parametrize(
    "comment",
    [
        *("+1 for White", "1/2", "0-1 was agreed", "1/2-1/2", "2.5/3", "+0.35/20", "0.17s"),
        *("3.5/4 so far", "1.5/2 3seconds later", "+/- 5s", "+= and 0.50/18 1s", "M/2 1s", "book"),
        *("He had tl=5, and wv=1.00", "wv=1 is wrong", "tl=5 minutes", "e8=Q wins", "/", "="),
    ],
)
def test_prose_changes_nothing(comment):
    assert only_game(game(moves=f"1. e4 {{{comment}}} e5")) == only_game(game(moves="1. e4 e5"))


def test_comments_that_belong_to_no_mainline_move_change_nothing():
    moves = "{wv=1.00,} 1. e4 {a/b} (1. d4 {+1.00/9 1s} (1. c4) {tl=5,}) ; {wv=2.00,}\ne5"
    assert only_game(game(moves=moves)) == only_game(game(moves="1. e4 e5"))


@pytest.mark.parametrize("fen", [BLACK_FIRST, BLACK_FIRST.replace(" ", "  ")])
def test_black_may_move_first(fen):
    moves = "1... e5 {+0.10/9 1s} 2. Nf3 {+0.20/9 1s} Nc6 {wv=0.30,}"
    other = game(moves="1. e4 {+0.10/9 1s}")
    rows = parse(game(moves="1. e5 {+0.10/9 1s}") + game(moves=moves, FEN=fen) + other).rows
    assert rows["evals_cp"].to_pylist() == [[-10, 20, 30], [10]]


def test_a_game_without_tags_gets_its_book_plies():
    row = only_game("1. e4 {book} e5 {+0.10/9 1s} *")
    assert json.loads(row["tags"]) == {"BookPlies": "1"}


ENGINE_GAMES = {
    "book": "1. e4 {book} e5 {book} 2. Nf3 {+0.30/9 1s} Nc6 {-0.20/9 1s}",
    "tcec": "1. e4 {book, mb=+0+0+0+0+0,} e5 {d=9, tl=900, wv=0.25,}",
    "own books": "1. e4 {book} e5 {-0.10/9 1s} 2. Nf3 {book} Nc6 {-0.20/9 1s}",
    "mate": "1. f3 {book} e5 {+1.00/9 1s} 2. g4 {-M2/9 1s} Qh4# {+M1/9 1s, Black mates}",
    "adjudicated": "1. e4 {+0.30/9 1s} e5 {White wins by adjudication}",
    "gap": "1. e4 {+0.30/9 1s} e5 {0.001s} 2. Nf3 {+0.30/9 1s}",
    "only book": "1. e4 {book} e5 {book, mb=+0+0+0+0+0,}",
    "late evals": "1. e4 {book} e5 { [%eval 0.1] } 2. Nf3 { [%eval 0.2] }",
    "early evals": "1. e4 { [%eval 0.1] } e5 { [%eval 0.2] } 2. Nf3 {1/2 offered}",
    "all evals": "1. e4 { [%eval 0.1] } e5 { [%eval 0.2] }",
}
ENTRIES = """select event, first_ply, e.moves, scores
from s.evaluated_games e join s.games using (game_id) order by e.record"""


@pytest.fixture
def engine_games(project):
    project.write("a.pgn", "".join(game(*pair) for pair in ENGINE_GAMES.items()))
    project.declare("a.pgn", tables=TABLES)
    project.rebuilt()
    return project


def test_an_entry_leaves_out_book_moves_and_an_unscored_last_move(engine_games):
    assert engine_games.rows(ENTRIES) == [
        ("book", 2, ["g1f3", "b8c6"], ["-30", "20"]),
        ("tcec", 1, ["e7e5"], ["25"]),
        ("own books", 3, ["b8c6"], ["20"]),
        ("mate", 1, ["e7e5", "g2g4", "d8h4"], ["-100", "31999", "C"]),
        ("adjudicated", 0, ["e2e4"], ["-30"]),
        ("all evals", 0, ["e2e4", "e7e5"], ["-10", "20"]),
    ]


def test_evaluations_count_plies_from_the_start_of_the_game(engine_games):
    same = """select move = action_uci(action)
    from s.evaluations left join s.positions using (game_id, ply)"""
    assert engine_games.column(same) == [True] * 10


def test_exports_read_back_as_the_same_entries(engine_games):
    project, lists = engine_games, "select fens, moves, scores from s.evaluated_games"
    entries, expected = project.rows(ENTRIES), project.rows(lists)
    assert project.corpus("export", "s.games", "p", "--format", "pgn").code == 0
    assert project.corpus("export", "s.evaluated_games", "f", "--format", "fen").code == 0
    project.declare("p/train.pgn", {"lake": "second"}, tables=TABLES)
    project.rebuilt()
    assert project.rows(ENTRIES) == entries
    project.declare("f/train_fen.zst", {"lake": "third"}, kind="fen")
    project.rebuilt()
    assert project.rows(lists) == expected


def test_entries_mix_with_those_of_a_fen_source(engine_games):
    engine_games.write("b_fen", "1 2\n8/8/8/8/8/8/k7/K7 b - -;b1a1;5\n")
    with (engine_games.folder / "corpus.toml").open("a") as config:
        config.write('[sources.f]\nkind = "fen"\npath = "b_fen"\n[mixes.m]\nstop = "all"\n')
        config.write('tables = { "s.evaluated_games" = 1, "f.evaluated_games" = 1 }\n')
    engine_games.rebuilt()
    assert sum(len(batch["game_id"]) for batch in Corpus().loader("m", 4)) == 7


@pytest.mark.parametrize(
    "name",
    [
        "other/fishtest.pgn",
        "parser_tests/cutechess-fischerrandom.pgn",
        "parser_tests/stockfish-learning.pgn",
    ],
)
def test_real_engine_games(real_data, project, name):
    path = real_data / "chess" / name
    project.declare(str(path), tables=TABLES)
    project.rebuilt()
    rows, expected = project.records("from s.games order by record"), []
    for row, reference in zip(rows, reference_games(path.read_text()), strict=True):
        nodes = list(reference.mainline())
        scores = [engine_score(node) for node in nodes]
        assert [notes_of(row, ply) for ply in range(len(nodes))] == [(*s, None) for s in scores]
        for ply, (node, (cp, mate)) in enumerate(zip(nodes, scores, strict=True)):
            board = node.board()
            if node.comments != ["book"]:
                score = cp if mate is None else (32_000 if mate > 0 else -32_000) - mate
                is_over = not any(board.legal_moves) or board.is_insufficient_material()
                score = None if is_over else score if board.turn else -score
                expected.append((row["game_id"], ply, board.epd(), score))
    assert project.rows("select game_id, ply, fen, score from s.evaluations") == expected
