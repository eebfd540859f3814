"""The manual's recipes for chess, built from their own text and compared with plain Python."""

import pickle
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import chess
import chess.engine
import chess.polyglot
import numpy as np
import pytest

from corpus_assets_tests.project import Project, game

PAGE = (Path(__file__).parents[2] / "docs/chess-recipes.md").read_text()
PLAYER = "DrNykterstein"
BOUNDS = {"lowerbound", "upperbound"}


def blocks(language, page=PAGE):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S))


def made_up(rng, number):
    board = chess.Board()
    for _ in range(rng.randrange(1, 14)):
        board.push(rng.choice(list(board.legal_moves)[:3] or [chess.Move.null()]))
    ratings = [rng.choice([900, 1099, 1100, 1999, 2000, 2600]) for _ in range(2)]
    white, black = rng.sample([PLAYER, "a", "b", "c", "d"], 2)
    tags = {"White": white, "Black": black, "WhiteElo": ratings[0], "BlackElo": ratings[1]}
    tags |= {"Site": number, "TimeControl": rng.choice(["600+0"] * 4 + ["60+0"])}
    return game("Rated game", chess.Board().variation_san(board.move_stack), **tags)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project, rng = Project(tmp_path_factory.mktemp("recipes"), None), random.Random(0)
    texts = [made_up(rng, number) for number in range(400)]
    for month, own in [("01", texts[:300] + texts[:5]), ("02", texts[280:])]:
        project.write(f"lichess_db_standard_rated_2023-{month}.pgn.zst", "".join(own))
    without_exports = re.sub(r"^## From PGN.*?(?=^## )", "", PAGE, flags=re.M | re.S)
    project.write("corpus.toml", blocks("toml", without_exports))
    project.rebuilt()
    project.games = project.records("from lichess.games order by file, record")
    assert len(project.games) == 425
    return project


@pytest.fixture(scope="module")
def exported(built, stockfish):
    # So few games need a larger sample.
    built.write("corpus.toml", blocks("toml").replace("sample = 0.01", "sample = 0.1"))
    built.rebuilt()
    for _, *arguments in filter(None, map(str.split, blocks("sh").splitlines())):
        command = [sys.executable, "-m", "corpus_assets", *arguments]
        subprocess.run(command, cwd=built.folder, check=True)
    return built


def test_balanced_ratings(built):
    seen, expected = Counter(), []
    for row in (row for row in built.games if row["speed"] == "rapid"):
        bands = (sum(row[n] >= edge for edge in range(1100, 2001, 100)) for n in row if "_elo" in n)
        seen[pair := (row["file"], *sorted(bands))] += 1
        expected += [(row["file"], row["record"])] * (seen[pair] <= 20)
    assert max(seen.values()) > 20
    assert built.rows("select file, record from maia.games order by all") == expected
    assert built.rows("select min(ply) from maia.positions") == [(10,)]


@pytest.mark.slow
def test_from_pgn_to_an_nnue_set(exported, stockfish):
    unlabelled = {}
    for row in sorted(exported.games, key=lambda row: (row["split"] == "train", row["game_id"])):
        board = chess.Board()
        for ply, move in enumerate(row["moves"]):
            if ply >= 8 and not board.is_check():
                unlabelled.setdefault(board.epd(), (row["split"], board.fen(), row["result"]))
            board.push(chess.Move(move % 64, move // 64))
    assert exported.column("select count(*) from middle.once") == [len(unlabelled)]
    lines = (exported.folder / "out/nnue/train.txt").read_text().splitlines()
    assert len(lines) > 2
    with chess.engine.SimpleEngine.popen_uci(stockfish) as engine:
        for fen, score, points in (line.split(" | ") for line in lines):
            board, limit = chess.Board(fen), chess.engine.Limit(nodes=5000)
            assert unlabelled[board.epd()] == ("train", fen, 2 * float(points) - 1)
            with engine.analysis(board, limit, game=object()) as search:
                scores = [i for i in search if "score" in i and not {*i} & BOUNDS]
                assert not board.is_capture(search.wait().move)
            assert int(score) == scores[-1]["score"].white().score()


@pytest.mark.slow
def test_from_pgn_to_nanogpt(exported):
    folder = exported.folder / "nanoGPT/data/chess"
    spelt = pickle.loads((folder / "meta.pkl").read_bytes())["itos"]
    for split, name in [("train", "train.bin"), ("validation", "val.bin")]:
        text = "".join(spelt[token] for token in np.fromfile(folder / name, np.uint16).tolist())
        assert sorted(text.split(";")[1:]) == sorted(
            chess.Board()
            .variation_san(chess.Move(move % 64, move // 64) for move in row["moves"])
            .replace(". ", ".")
            for row in exported.games
            if row["split"] == split and row["plies"] >= 10
        )


def test_validation_positions_that_train_lacks(built):
    keys = {"train": [], "validation": []}
    for row in built.games:
        board = chess.Board()
        for move in row["moves"]:
            keys[row["split"]].append(chess.polyglot.zobrist_hash(board))
            board.push(chess.Move(move % 64, move // 64))
    train = set(keys["train"])
    expected = sorted(key for key in keys["validation"] if key not in train)
    assert 0 < len(expected) < len(keys["validation"])
    assert built.column("select position_key from lichess.unseen order by 1") == expected


def test_a_players_own_moves(built, monkeypatch):
    monkeypatch.chdir(built.folder)
    exec(blocks("python"), made := {})
    (batch,) = made["loader"]
    assert sorted(zip(batch["game_id"], batch["ply"], strict=True)) == sorted(
        (row["game_id"], ply)
        for row in built.games
        for ply in range(row["plies"])
        if row["split"] == "train" and row["black" if ply % 2 else "white"] == PLAYER
    )
