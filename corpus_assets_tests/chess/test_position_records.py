"""`kind = "positions"`, against python-chess."""

import json
import random

import chess
import chess.polyglot
import pyarrow as pa
import pytest

from corpus_assets.chess.positions.keys import fen_keys
from corpus_assets.chess.records.evaluations import read_evaluations
from corpus_assets.chess.records.recognition import (
    holds_games,
    holds_positions,
    suggest_for_positions,
)
from corpus_assets.errors import DataError
from corpus_assets.kernels.records import cut_records
from corpus_assets.text.readers.json_records import record_finder
from corpus_assets.util.streams import Stream
from corpus_assets_tests.chess.random_games import STARTS, random_game
from corpus_assets_tests.chess.reference import action_of, state_of
from corpus_assets_tests.chess.test_game_records import API, as_csv, lines, read_parquet
from corpus_assets_tests.project import read_all

WHITE, BLACK = "r3k3/8/8/8/8/8/8/4K2R w Kq -", "r3k3/8/8/8/8/8/8/4K2R b Kq -"
EXTRA = {"key": True, "extra": ["fen", "san", "material", "in_check", "is_capture"]}


def boards(count, chess960=False):
    rng = random.Random(1)
    every = (random_game(rng, 12) for _ in range(count))
    return [board for board in every if chess960 or not board.chess960]


def picked(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_epd_gives_what_python_chess_does():
    rng, given, expected = random.Random(0), [], []
    for board in [*boards(120), *map(chess.Board, STARTS)]:
        legal = sorted(board.legal_moves, key=lambda m: (not board.is_en_passant(m), rng.random()))
        move = legal[0] if legal and rng.random() < 0.9 else None
        clocks = {"hmvc": board.halfmove_clock, "fmvn": board.fullmove_number}
        given.append(board.epd({**clocks, "ce": -5, **({"bm": [move]} if move else {})}))
        expected.append(
            {
                "state": state_of(board),
                "fen": board.fen(),
                "eval_cp": -5,
                "action": move and action_of(move),
                "san": move and board.san(move),
                "in_check": board.is_check(),
                "is_capture": move and board.is_capture(move),
                "position_key": chess.polyglot.zobrist_hash(chess.Board(board.fen())),
            }
        )
    rows, rejects = read_all("positions", "\n".join(given), positions=EXTRA)
    assert ([{name: row[name] for name in expected[0]} for row in rows], rejects) == (expected, [])


def test_the_forms_of_a_line():
    text = f"""\ufeff# A suite.

{WHITE}\u00a03 9
  {BLACK} bm Ra1+ O-O-O; id "a; b"; dm -3; acd 12; c9 "1-0"\r
{BLACK} 0 1 | 25 | 0.0
"{WHITE} id ""quoted"";"
{WHITE} ;D1 15 ;D2 220
{WHITE} bm Ra1;
{WHITE} bm O-O Qh5;
{WHITE} ce much;
{WHITE},0.5
8/8/8/8/8/8/8/8 w - -
4k3/8/8/8/8/8/8/4K3
"""
    rows, rejects = read_all("positions", text.encode() + WHITE.encode() + b' id "\xe9";')
    assert picked(rows, "halfmove_clock", "action", "eval_cp", "eval_mate", "result", "depth") == [
        (3, None, None, None, None, None),
        (0, 73 * 56, None, -3, -1, 12),
        (0, None, -25, None, 1, None),
        *[(0, None, None, None, None, None)] * 2,
    ]
    assert [json.loads(row["tags"]).get("id") for row in rows] == [
        None,
        "a; b",
        None,
        "quoted",
        None,
    ]
    assert rows[0]["game_id"] == rows[3]["game_id"] != rows[1]["game_id"]
    reasons = ["illegal_move"] * 2 + ["bad_epd"] * 2 + ["invalid_fen"] * 2 + ["bad_encoding"]
    assert rejects == list(enumerate(reasons, 6))


def test_a_suite_of_mates_may_give_them_as_best_moves():
    rows, rejects = read_all("positions", f"{WHITE} bm #3;\n{BLACK} bm #-2;\n{WHITE} bm #;")
    assert (picked(rows, "action", "eval_mate"), rejects) == (
        [(None, 3), (None, -2)],
        [(3, "bad_epd")],
    )


def test_the_mates_beside_cp_are_read():
    table = as_csv({"fen": BLACK, "cp": 5, "mate": ""}, {"fen": BLACK, "cp": "", "mate": 3.0})
    rows, _ = read_all("positions", table, score_field="cp")
    assert picked(rows, "eval_cp", "eval_mate") == [(-5, None), (None, -3)]


def test_a_castling_right_on_the_b_file_is_not_blacks_turn():
    rows, _ = read_all("positions", "rr2k3/8/8/8/8/8/8/4K3 w b - 0 1 | 50 | 1.0")
    assert picked(rows, "white_to_move", "eval_cp", "result") == [(True, 50, 1)]


def test_ids_are_frozen():
    (row,), _ = read_all("positions", chess.STARTING_FEN)
    assert row["game_id"] == 4224649321057624554


def search(depth, *lines):
    return {"pvs": list(lines), "knodes": 5, "depth": depth}


@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":")}, {"indent": 1}])
def test_lichess_evaluations_take_the_first_line_of_the_deepest_search(layout):
    shallow, second = search(9, {"cp": 1, "line": "e8d8"}), {"cp": 2, "line": "e8d7"}
    records = [
        {"fen": BLACK, "evals": [shallow, search(30, {"cp": -48, "line": "e8a8 e1h1"}, second)]},
        {"evals": [search(40, {"line": "e1h1", "mate": 15}), search(40, second)], "fen": WHITE},
        {"fen": WHITE, "evals": [search(1, {"cp": 0, "line": "e1e3"})]},
        {"fen": "8/8/8/8/8/8/8/8 w - -", "evals": [shallow]},
        {"fen": BLACK, "evals": [search(7, {"mate": 2, "line": "e8c8", "new": None})]},
        {"evals": []},
        {"fen": WHITE, "evals": [{"pvs": 5}]},
    ]
    text = "".join(json.dumps(record, **layout) + "\n" for record in records)
    rows, rejects = read_all("positions", text)
    assert picked(rows, "action", "eval_cp", "eval_mate", "depth", "chess960") == [
        (73 * 60 + 58, 48, None, 30, False),
        (73 * 4 + 6, None, 15, 40, False),
        (73 * 60 + 58, None, -2, 7, False),
    ]
    assert rejects == [
        (3, "illegal_move"),
        (4, "invalid_fen"),
        (6, "missing_fen"),
        (7, "bad_record"),
    ]


def test_the_kernel_takes_only_what_python_reads_alike():
    searches = [
        search(3, {"cp": -12, "line": "e1d1 a8a1"}),
        search(20, {"mate": 4, "line": "h1h8"}),
    ]
    whole, rng = (
        json.dumps({"fen": WHITE, "evals": searches}, separators=(",", ":")),
        random.Random(0),
    )
    texts = [whole]
    for _ in range(1500):
        place = rng.randrange(1, len(whole))
        texts.append(
            whole[:place] + rng.choice('"{}[],:- 19\\é') + whole[place + rng.randrange(3) :]
        )
    text = "\n".join(texts).encode()
    (records,) = cut_records(Stream([text]), record_finder(b"", None), 1 << 20)
    assert 100 < read_evaluations(records)[1].sum() < 1000
    assert read_all("positions", text) == read_all("positions", text, fen_field="fen")


LABELS = [
    {"FEN": WHITE, "best": "O-O", "Evaluation": "+56", "r": "1-0", "note": "é"},
    {"FEN": BLACK, "best": "a8a1", "Evaluation": "\u201320.0", "r": "0", "note": ""},
    {"FEN": BLACK, "best": "", "Evaluation": "#+3", "r": "0.5", "note": ""},
    {"FEN": BLACK, "best": "NA", "Evaluation": "", "r": "1-0", "note": ""},
    {"FEN": WHITE, "best": "", "Evaluation": "good", "r": "", "note": ""},
    {"FEN": WHITE, "best": "", "Evaluation": "1e30", "r": "", "note": ""},
    {"FEN": WHITE, "best": "", "Evaluation": "", "r": "2", "note": ""},
]
FIELDS = {"move_field": "best", "score_field": "evaluation", "result_field": "r"}


@pytest.mark.parametrize(("whose", "sign"), [("white", -1), ("mover", 1)])
def test_records_of_any_format(whose, sign):
    options = FIELDS | {"score_for": whose}
    rows, rejects = found = read_all("positions", as_csv(*LABELS), **options)
    assert picked(rows, "action", "eval_cp", "eval_mate", "result") == [
        (73 * 4 + 6, 56, None, 1),
        (73 * 56, sign * -20, None, -sign),
        (None, None, sign * 3, 0),
        (None, None, None, -1),
    ]
    assert rows[0]["tags"] == '{"note":"é"}'
    assert rejects == [(5, "bad_score"), (6, "bad_score"), (7, "bad_result")]
    assert read_all("positions", lines(*LABELS), **options) == found
    assert read_parquet("positions", LABELS, **options) == found


def test_numbers_that_could_mean_two_things_name_the_key():
    text = as_csv({"fen": WHITE, "s": "0.35", "r": "0"})
    for options, cure in [
        ({"score_field": "s"}, 'score_unit = "pawns"'),
        ({"result_field": "r"}, "loss_result = -1"),
        ({"move_field": "m"}, "no 'm', only fen, s, r"),
    ]:
        with pytest.raises(DataError, match=cure):
            read_all("positions", text, **options)
    settled = {"score_field": "s", "score_unit": "pawns", "result_field": "r", "loss_result": -1}
    assert picked(read_all("positions", text, **settled)[0], "eval_cp", "result") == [(35, 0)]


def test_files_are_recognised_by_their_records():
    table, documents = as_csv(*LABELS).encode(), lines({"text": "a", "fen": WHITE}).encode()
    puzzles = f"PuzzleId,FEN,Moves\na,{WHITE},e2e4 e7e5\n".encode()
    files = [
        table,
        lines({"fen": WHITE, "evals": []}).encode(),
        lines(API).encode(),
        puzzles,
        documents,
    ]
    assert [holds_positions(start, None) for start in files] == [True, True, False, False, False]
    assert [holds_games(start, None) for start in files] == [False, False, True, False, False]
    keys = {key: value for key, value, _ in suggest_for_positions(table, None)}
    assert keys == {"fen_field": "FEN", "score_field": "Evaluation", "score_for": "white"}


def test_the_key_of_a_fen_is_polyglots():
    every = boards(60, chess960=True)
    for spelt in (lambda b: b.fen(en_passant="fen"), lambda b: f" {b.epd(en_passant='fen')} "):
        keys = fen_keys(pa.array([None, *map(spelt, every)])).to_pylist()
        assert keys == [None, *map(chess.polyglot.zobrist_hash, every)]
    stale = "4k3/8/8/8/8/8/8/4K2R  w KQkq - 0 1"
    assert fen_keys(pa.array([stale]))[0].as_py() == chess.polyglot.zobrist_hash(chess.Board(stale))
    for wrong in ("", "4k3/8/8/8/8/8/8/4K3 w", "4k3/8 w - -"):
        with pytest.raises(DataError, match="cannot be read as a FEN"):
            fen_keys(pa.array([wrong]))


@pytest.mark.slow
def test_real_files_are_added_and_built(project, real_data):
    for name in ("bratko-kopec.epd", "endgame-dm-4.epd", "lichess_db_eval.jsonl"):
        assert project.corpus("add", str(real_data / "chess/positions" / name)).code == 0
    project.rebuilt()
    counts = "select count(*), count(action) from {}.positions"
    sources = {"bratko_kopec": (24, 24), "endgame_dm_4": (48, 0), "lichess_db_eval": (4, 4)}
    assert {name: project.rows(counts.format(name))[0] for name in sources} == sources
    assert project.column("select eval_cp from lichess_db_eval.positions") == [-48, None, 104, 0]
    assert project.corpus("show", "endgame_dm_4.positions").code == 0


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("a.txt", f"{WHITE} 0 1 | 5 | 1.0\n", "positions"),
        ("a.txt", f"Plain words.\nLook at\n{WHITE} 0 1\nand think.\nThe end.\n", "text"),
        ("a_fen", f"1500 1600\n{WHITE},{BLACK};e2e4,e7e5;1,2\n", "fen"),
        ("a.jsonl", lines({"fen": WHITE, "instruction": "Move.", "output": "O-O"}), "chat"),
    ],
)
def test_only_a_file_of_positions_is_added_as_one(project, name, text, kind):
    project.write(name, text)
    assert f'kind = "{kind}"' in project.corpus("add", name).out
