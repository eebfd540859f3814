import csv
import io
import random

import chess
import chess.pgn
import pyarrow as pa
import pytest
import xxhash
import zstandard

from corpus_assets import Corpus, DataError
from corpus_assets.chess.puzzles import reader
from corpus_assets.chess.puzzles.as_games import puzzles_as_games
from corpus_assets_tests.chess.reference import reference_positions, uci
from corpus_assets_tests.project import read_all

NAMES = "PuzzleId,FEN,Moves,Rating,RatingDeviation,Popularity,NbPlays,Themes,GameUrl,OpeningTags"
HEADER = NAMES.split(",")
CASTLES = "r3k2r/1P6/8/8/8/8/6p1/R3K2R b KQkq - 3 20"


def puzzle(name, fen=chess.STARTING_FEN, moves="e2e4 e7e5", rating="1500"):
    url = f"https://example.org/{name}#1"
    return [name, fen, moves, rating, "80", "-12", "123456", "fork short", url, "Some_Opening"]


PUZZLES = [
    puzzle("00008", moves="f2f3 e7e5 g2g4 d8h4", rating="650"),
    puzzle("under", CASTLES, "e8g8 b7b8n g2h1r e1d2"),
    puzzle("passant", "4k3/3p4/8/4P3/8/8/8/4K3 b - - 0 9", "d7d5 e5d6", rating="2100"),
    # A double check, which the kernel leaves to python-chess.
    puzzle("double", "4k3/8/5N2/8/8/8/8/K3R3 b - - 0 1", "e8f7 f6d5"),
]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


FILE, BARE = saved([HEADER, *PUZZLES]), saved(PUZZLES)


def reference(cells):
    """The row of `puzzles`, and those of `positions`."""
    name, fen, moves, *numbers, themes, url = cells[:9]
    board, (first, *solution) = chess.Board(fen), moves.split()
    board.push_uci(first)
    key = {"game_id": int.from_bytes(xxhash.xxh64_digest(name.encode()), signed=True)}
    row = key | {"puzzle_id": name, "fen": board.fen(), "solution": solution}
    row |= zip(
        ("rating", "rating_deviation", "popularity", "plays"), map(int, numbers), strict=True
    )
    row |= {"themes": themes.split(), "game_url": url, "previous_fen": fen, "previous_move": first}
    game = chess.pgn.Game()
    game.setup(board.fen())
    game.add_line(map(chess.Move.from_uci, solution))
    return row, [key | position for position in reference_positions(game)[::2]]


def assert_as_reference(project, puzzles, source="s"):
    rows, positions = zip(*map(reference, puzzles), strict=True)
    others = "split, shard, file, record"
    assert project.records(f"select * exclude ({others}) from {source}.puzzles") == list(rows)
    assert project.records(f"select * exclude (split, shard) from {source}.positions") == [
        position for own in positions for position in own
    ]


def random_puzzles(count):
    rng, board = random.Random(0), chess.Board()
    for number in range(count):
        fen, moves = board.fen(), []
        while len(moves) < 2 + 2 * (number % 4) and (legal := list(board.legal_moves)):
            board.push(move := rng.choice(legal))
            moves.append(move.uci())
        if moves and len(moves) % 2 == 0:
            yield puzzle(f"r{number}", fen, " ".join(moves), str(400 + number))
        if board.is_game_over():
            board.reset()


@pytest.mark.parametrize("tables", [["puzzles", "positions"], ["puzzles"]])
def test_both_tables_equal_python_chess(project, monkeypatch, tables):
    monkeypatch.setattr(reader, "BLOCK_ROWS", 100)
    puzzles = [*PUZZLES, *random_puzzles(600)]
    project.write("p.csv", saved([HEADER, *puzzles]))
    project.declare("p.csv", kind="puzzles", tables=tables)
    project.rebuilt()
    assert_as_reference(project, puzzles)

    boards = {}
    for id_, fen, solution in project.rows("select game_id, fen, solution from s.puzzles"):
        board, boards[id_] = chess.Board(fen), [fen]
        for move in solution:
            board.push_uci(move)
            boards[id_].append(board.fen())
    options = {"columns": ["game_id", "ply", "state"], "board": "fen", "history": 2}
    (batch,) = Corpus().loader("s.positions", 10**4, **options)
    assert len(batch["ply"]) == sum(len(own) // 2 for own in boards.values())
    for row, (id_, ply) in enumerate(zip(batch["game_id"], batch["ply"], strict=True)):
        earlier = batch["history"][row][batch["history_valid"][row]]
        assert [batch["state"][row], *earlier] == boards[id_][ply::-1][:3]


def test_the_real_file_through_the_preset(real_data, project):
    text = (real_data / "puzzles/lichess_db_puzzle.csv").read_text()
    project.write("mirror/lichess_db_puzzle.csv.zst", zstandard.compress(text.encode()))
    assert project.corpus("add", "lichess-puzzles", "--base-url", "mirror").code == 0
    project.rebuilt()
    assert_as_reference(project, list(csv.reader(text.splitlines()))[1:], "puzzles")
    totals = "select count(*), sum(len(solution) + 1), sum(rating) from puzzles.puzzles"
    assert project.rows(totals) == [(1499, 5628, 1_565_844)]


def test_the_preset_takes_no_other_option(project):
    ran = project.corpus("add", "lichess-puzzles", "--months", "2023-01")
    assert (ran.code, ran.err.split(": ")[-1].strip()) == (2, "corpus add lichess-puzzles")


FORMS = {
    "published": FILE,
    "no header": BARE,
    "older columns": saved([[*row[:9], "Family", "Variation"] for row in PUZZLES]),
    "no later columns": saved(row[:9] for row in [HEADER, *PUZZLES]),
    "semicolons": saved([HEADER, *PUZZLES], delimiter=";"),
    "tabs, no header": saved(PUZZLES, delimiter="\t"),
    "quotes": "\ufeff" + saved([HEADER, *PUZZLES], quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "mark, no header": "\ufeff" + BARE,
    "spaces": FILE.replace(",", ", "),
    "case": NAMES.lower().replace("puzzleid", "Puzzle ID") + "\n" + BARE,
    "empty rows": "\n" + FILE.replace("\n", "\n,,,\n\n"),
    "title": "My puzzles, 1/2/2024\n\n" + FILE,
    "hint": "sep=;\n" + saved(PUZZLES, delimiter=";"),
    "utf-16": FILE.encode("utf-16"),
    "joined": saved(PUZZLES[:1]) + saved([HEADER, PUZZLES[1]]) + saved([HEADER, *PUZZLES[2:]]),
    "reordered": saved([HEADER, PUZZLES[0]]) + saved(r[::-1] for r in [HEADER, *PUZZLES[1:]]),
    "index column": saved([n or "", *row[::-1]] for n, row in enumerate([HEADER, *PUZZLES])),
    "numbers": FILE.replace("123456", '"123,456"').replace("1500", "1500.0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_recognised_and_gives_the_same_rows(project, form):
    expected = [reference(cells)[0] | {"record": n} for n, cells in enumerate(PUZZLES, 1)]
    assert read_all("puzzles", FORMS[form]) == (expected, [])
    project.write("p.csv", FORMS[form])
    assert 'kind = "puzzles"' in project.corpus("add", "p.csv").out


def test_other_tables_stay_csv_and_puzzles_can_be_read_as_csv(project):
    project.write("other.csv", f"id,fen,moves\n1,{chess.STARTING_FEN},e2e4 e7e5\n")
    assert 'kind = "csv"' in project.corpus("add", "other.csv").out
    project.write("p.csv", FILE)
    project.declare("p.csv", kind="csv", tables=["records"])
    project.rebuilt()
    assert project.column("select Moves from s.records") == [row[2] for row in PUZZLES]


def test_moves_are_stored_in_one_spelling():
    rows, _ = read_all("puzzles", saved([puzzle("a", CASTLES, "e8h8  b7b8Q")]))
    assert (rows[0]["previous_move"], rows[0]["solution"]) == ("e8g8", ["b7b8q"])


BAD = [
    (puzzle("x", moves="e2e5 e7e5"), "illegal_move", "ply 0: 1. e2e5 is illegal"),
    (puzzle("x", moves="e2e4 e7e5 g1f3 e8e6"), "illegal_move", "ply 3: 2... e8e6"),
    (puzzle("x", CASTLES, "e8g8 b7b8"), "illegal_move", "b7b8"),
    (puzzle("x", moves="e2e4 é"), "illegal_move", "not a move"),
    (puzzle("x", moves="e2e4 0000"), "null_move", "0000"),
    (puzzle("x", moves="e2e4 e7e5 g1f3"), "odd_moves", "Moves has 3"),
    (puzzle("x", moves=" "), "missing_field", "Moves is empty"),
    (puzzle("x", fen=""), "missing_field", "FEN is empty"),
    (puzzle(""), "missing_field", "PuzzleId is empty"),
    (puzzle("x", fen="8/8/8/8/8/8/8/8 w - - 0 1"), "invalid_fen", "impossible"),
    (puzzle("x", fen="nonsense"), "invalid_fen", "nonsense"),
    (puzzle("x", "1k5r/8/8/8/8/8/8/1K5R w Hh - 0 1", "b1b2 b8b7"), "invalid_fen", "Chess960"),
    (puzzle("x", rating="hard"), "bad_number", "Rating is 'hard'"),
    (puzzle("x", rating="1500.5"), "bad_number", "1500.5"),
    (puzzle("x", rating="40000"), "bad_number", "up to 32,767"),
    (puzzle("x")[:4], "bad_csv", "4 cells"),
    (puzzle("x")[:9] + puzzle("y"), "bad_csv", "a second puzzle"),
]


def test_a_bad_row_is_a_reject_that_says_why(project):
    good = [puzzle(f"g{number}") for number in range(len(BAD))]
    pairs = zip((cells for cells, *_ in BAD), good, strict=True)
    project.write("p.csv", saved([HEADER, *(row for pair in pairs for row in pair)]))
    project.declare("p.csv", kind="puzzles", max_reject_rate=1.0)
    project.rebuilt()
    assert_as_reference(project, good)
    rejects = project.rows("select reason, detail, raw from s.rejects order by record")
    for (cells, reason, words), (found, detail, raw) in zip(BAD, rejects, strict=True):
        assert (found, raw) == (reason, saved([cells]))
        assert words in detail


@pytest.mark.parametrize(("cells", "reason"), [bad[:2] for bad in BAD])
def test_a_block_may_hold_nothing_but_a_bad_row(cells, reason):
    assert read_all("puzzles", saved([HEADER, cells])) == ([], [(1, reason)])


@pytest.mark.parametrize("content", ["", NAMES])
def test_a_file_may_have_no_puzzles(content):
    assert read_all("puzzles", content) == ([], [])


def test_a_wrong_table_is_named_with_the_cause(project):
    project.write("p.csv", "name,age\nAnn,3\n")
    project.declare("p.csv", kind="puzzles")
    assert "p.csv: it starts with neither a header" in project.failure()
    with pytest.raises(DataError, match="its header lacks Moves"):
        read_all("puzzles", FILE.replace("Moves", "Line"))


def test_a_title_lacking_columns_and_repeats_are_warned_of(project):
    project.write("p.csv", "Mine\n" + saved(row[:3] for row in [HEADER, *PUZZLES, PUZZLES[0]]))
    project.declare("p.csv", kind="puzzles")
    ran = project.corpus("build")
    assert ran.code == 0
    for words in ("from 'Mine' on", "lacks Rating", "1 occur more than once"):
        assert words in " ".join(ran.err.split())
    assert project.rows("select distinct rating, themes, game_url from s.puzzles") == [
        (None, [], None)
    ]


def test_a_slice_of_puzzles_becomes_games():
    puzzles = pa.RecordBatch.from_pylist(read_all("puzzles", FILE)[0]).slice(1, 2)
    games = puzzles_as_games(puzzles).to_pylist()
    assert [(game["plies"], uci(game["moves"])) for game in games] == [
        (3, "b7b8n g2h1r e1d2"),
        (1, "e5d6"),
    ]


def test_holdouts_the_loader_show_and_the_report(project):
    project.write("p.csv", saved([HEADER, *random_puzzles(100)]))
    project.declare("p.csv", kind="puzzles", holdout={"test": 0.3})
    project.rebuilt()
    splits = "select distinct a.split, b.split from s.puzzles a join s.positions b using (game_id)"
    assert sorted(project.rows(splits)) == [("test", "test"), ("train", "train")]
    options = {"split": "test", "board": "fen", "move": "uci", "where": "ply = 0"}
    (batch,) = Corpus().loader("s.positions", **options)
    assert sorted(zip(batch["state"], batch["action"], strict=True)) == sorted(
        project.rows("select fen, solution[1] from s.puzzles where split = 'test'")
    )
    assert "Black to move" in project.corpus("show", "s.puzzles").out
    assert project.corpus("report").code == 0
    assert "Solution lengths" in (project.folder / "s-report.html").read_text()
