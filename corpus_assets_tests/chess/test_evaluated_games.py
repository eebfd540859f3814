import random
import struct

import chess
import pytest
import xxhash
import zstandard

from corpus_assets import Corpus
from corpus_assets_tests.chess.random_games import as_pgn, random_game, tokens_of
from corpus_assets_tests.project import read_all

FIRST, SECOND = "8/8/8/8/8/8/k7/K7 b - -", "8/8/8/8/8/k7/8/K7 w - -"
LISTS = f"{FIRST},{SECOND};b1a1,a2a3;-20,I"
GAME = f"1492 1489\n{LISTS}\n"


def test_evaluations(project):
    project.write("2023/01/0_fen", f"{GAME}1 2\n;;\n3 4\n{FIRST};b1a1;2147483647")
    tables = ["evaluated_games", "evaluations"]
    project.declare(
        "{year}/{mm}/{shard}_fen", kind="fen", months="2023-01", shards=1, tables=tables
    )
    project.rebuilt()
    assert project.rows(
        "select ply, fen, move, next_move, score, terminal, black_elo from s.evaluations"
    ) == [
        (0, FIRST, "b1a1", "a2a3", -20, None, 1489),
        (1, SECOND, "a2a3", None, None, "I", 1489),
        (0, FIRST, "b1a1", None, 2**31 - 1, None, 4),
    ]
    assert project.column("select len(fens) from s.evaluated_games") == [2, 0, 1]


def test_evaluations_hold_the_positions_of_their_games(project):
    rng = random.Random(5)
    boards = [random_game(rng, 30) for _ in range(40)]
    scored = ([f"{t} {{[%eval 0.1]}}" for t in tokens_of(b, chess.Board.san)] for b in boards)
    project.write("a.pgn", "".join(map(as_pgn, (board.root() for board in boards), scored)))
    project.write(
        "corpus.toml",
        """sources.s = { kind = "pgn", path = "a.pgn", tables = ["positions", "evaluations"] }
        sources.b = { from = "s.evaluations" }
        tables.s.drawn.sql = "select *, 0 as result from s.evaluations"
        """,
    )
    project.rebuilt()
    columns = "game_id, ply, state, white_to_move, castling"
    played = project.rows(f"select {columns} from s.positions where ply > 0")
    assert project.rows(f"select {columns} from b.positions where action is not null") == played
    fens = project.column("select fen from s.evaluations")
    assert any(chess.Board(fen, chess960=True).has_chess960_castling_rights() for fen in fens)
    loader = Corpus().loader(
        "s.evaluations", len(fens), order="stored", columns=["ply"], board="fen"
    )
    assert next(iter(loader))["state"].tolist() == [f"{fen} 0 1" for fen in fens]
    assert project.corpus("export", "s.drawn", "out", "--format", "bullet").code == 0
    lines = (project.folder / "out/train.txt").read_text().splitlines()
    scored = project.column("select fen from s.drawn where score is not null")
    assert [line.partition(" | ")[0] for line in lines] == [f"{fen} 0 1" for fen in scored]


def test_game_id_is_xxh64_of_the_documented_bytes():
    message = struct.pack("<hh", 1492, 1489) + f"{FIRST}b1a1a2a3".encode()
    (row,), _ = read_all("fen", GAME)
    assert row["game_id"] == int.from_bytes(xxhash.xxh64_digest(message), signed=True)


@pytest.mark.parametrize("size", [1, 90, 1 << 20])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (GAME.replace(",a2a3", ""), "unequal_lists"),
        (GAME.replace("1492", "?"), "bad_ratings"),
        (GAME.replace("1492 1489\n", ""), "bad_ratings"),
        ("a stray line\n", "bad_ratings"),
        ("1500 1500\n", "truncated"),
        ("1500 1500\nnonsense\n", "bad_lists"),
        (GAME.replace(";-20", ";-20,"), "bad_lists"),
        (GAME.replace("-20", "C"), "bad_score"),
        (GAME.replace("-20", "2147483648"), "bad_score"),
        (GAME.replace("b1", "é"), "bad_encoding"),
        (GAME.replace(" b ", "\xc2\xa0b "), "bad_encoding"),
    ],
)
def test_a_bad_record_does_not_shift_the_others(block_bytes, size, bad, reason):
    block_bytes(size)
    (good,), _ = read_all("fen", GAME)
    rows, rejects = read_all("fen", ((GAME + bad) * 2).encode("latin-1"))
    assert rows == [good, good | {"record": 3}]
    assert rejects == [(2, reason), (4, reason)]


def test_spacing_and_line_breaks_change_nothing():
    other = "\ufeff" + GAME.replace(",", " , ").replace("\n", " \r\n\r\n").replace(
        "1492 ", "1492\t"
    )
    assert read_all("fen", (other * 2).rstrip()) == read_all("fen", GAME * 2)


def test_damaged_shards_keep_only_games_that_split_evenly():
    rng, text = random.Random(0), bytearray((GAME * 5000).encode())
    for _ in range(4000):
        place = rng.randrange(len(text))
        text[place : place + rng.randrange(3)] = bytes([rng.choice(b",;\n 1-C\0\xff")])
    rows, rejects = read_all("fen", bytes(text))
    assert len(rows) > 2000 < len(rejects) * 2
    lines = {line.replace(b" ", b"") for line in bytes(text).split(b"\n")}
    for row in rows:
        lists = [row[name] for name in ("fens", "moves", "scores")]
        assert len(set(map(len, lists))) == 1
        assert ";".join(map(",".join, lists)).replace(" ", "").encode() in lines


def test_real_shards(real_data, project):
    assert (
        project.corpus(
            "add", "lichess-evals", "--months", "2023-01..2023-02", "--base-url", str(real_data)
        ).code
        == 0
    )
    config = (project.folder / "corpus.toml").read_text().replace("shards = 4", "shards = 2")
    project.write("corpus.toml", config + 'tables = ["evaluations"]\n')
    project.rebuilt()
    counts = "select count(*) from evals.{} group by month, shard order by month, shard"
    assert project.column(counts.format("evaluated_games")) == [150, 20, 100, 220]
    assert project.column(counts.format("evaluations")) == [9990, 1227, 6611, 16_180]
    expected = []
    for path in sorted(real_data.glob("fen/2023/*/*")):
        with zstandard.open(path, "rt") as file:
            for ratings, line in zip(file, file, strict=True):
                lists = (part.split(",") for part in line.strip().split(";"))
                expected.append((*map(int, ratings.split()), *lists))
    assert (
        project.rows("select white_elo, black_elo, fens, moves, scores from evals.evaluated_games")
        == expected
    )
