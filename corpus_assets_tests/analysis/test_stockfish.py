"""Stockfish's labels, against python-chess driving it from the PGN itself."""

import asyncio
import io

import chess.engine
import chess.pgn
import pytest
import zstandard

from corpus_assets_tests.project import game

NODES = 2000
CHESS960 = "1r2k1r1/pp4pp/8/8/8/8/PP4PP/1R2K1R1 w GBgb - 0 1"
AWKWARD = [
    game("mate", "1. f3 e5 2. g4 Qh4#", "0-1"),
    game("960", "1. O-O O-O-O 2. a3", Variant="Chess960", FEN=CHESS960),
    game("castling", "1. O-O Kd8 2. a3", FEN="4k3/8/8/8/8/8/P7/4K2R w K - 0 1"),
    game("promotion", "40... a1=N 41. Kh2 Nb3", FEN="4k3/7p/8/8/8/8/p7/7K b - - 0 40"),
    game(
        "repetition",
        "1... Kh8 2. Qb1 Kg8 3. Qc1 Kh8 4. Qb1 Kg8 5. Qc1 Kh8",
        FEN="6k1/5pp1/7p/8/8/8/5PPP/2Q3K1 b - - 0 1",
    ),
]


def reference(stockfish, text, is_wanted):
    """Label each wanted position, the last one first."""
    boards, file = [], io.StringIO(text)
    for record, played in enumerate(iter(lambda: chess.pgn.read_game(file), None), 1):
        nodes = enumerate(played.mainline())
        boards += [(record, ply, n.parent.board()) for ply, n in nodes if is_wanted(record, ply)]
    rows = []
    with chess.engine.SimpleEngine.popen_uci(stockfish) as engine:
        for record, ply, board in reversed(boards):
            search = engine.analysis(board, chess.engine.Limit(nodes=NODES), game=object())
            exact = [info for info in search if {"lowerbound", "upperbound"}.isdisjoint(info)]
            *_, score = (info["score"].relative for info in exact if "score" in info)
            move = search.wait().move
            rows.append((record, ply, move.uci(), score.score(), score.mate()))
    return rows[::-1]


def labels(project):
    columns = "record, ply, best_move, cp, mate"
    return project.rows(
        f"select {columns} from s.analysis join s.games using (game_id) order by all"
    )


@pytest.mark.slow
def test_awkward_games_are_labelled_as_python_chess_does(project, stockfish):
    project.write("in.pgn", "".join(AWKWARD))
    project.declare("in.pgn", tables=["games"], analysis={"nodes": NODES})

    async def as_in_a_notebook():
        project.rebuilt()

    asyncio.run(as_in_a_notebook())
    rows = labels(project)
    assert rows == reference(stockfish, "".join(AWKWARD), lambda *_: True)
    assert rows[3] == (1, 3, "d8h4", None, 1)  # for the mover, who is Black
    scores = {ply: cp for record, ply, _, cp, _ in rows if record == len(AWKWARD)}
    assert scores[4] < -200 < -50 < scores[8] < 50  # the same position, but now Black can claim


@pytest.mark.slow
def test_real_games_get_the_same_labels_with_any_jobs_and_sample(project, stockfish, real_data):
    path, found = real_data / "chess/lichess_db_standard_rated_2013-01.pgn.zst", []
    for sample, jobs in [(0.004, 1), (0.01, 2)]:
        project.declare(str(path), tables=["games"], analysis={"nodes": NODES, "sample": sample})
        project.rebuilt(jobs=jobs)
        found.append(labels(project))
    assert set() < set(found[0]) < set(found[1])
    with zstandard.open(path, "rt") as file:
        chosen = {row[:2] for row in found[1]}
        assert found[1] == reference(stockfish, file.read(), lambda *key: key in chosen)
