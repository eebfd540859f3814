"""Searching positions in SQL, histories and a new `where`, where `positions` is not stored."""

import argparse
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import chess
import numpy as np

from benchmarks.chess_sets import parsed_games, planes_of
from benchmarks.harness import at_least, at_most, build, build_on, join_copies, measured, report
from benchmarks.pgn import blocks_of, game_texts
from corpus_assets import Corpus

_SOURCE = """
[sources.bench]
kind = "pgn"
path = "in/*"
tables = ["games"]
positions = { extra = ["material"] }
"""
_GAMES_PER_COPY, _LOOP_GAMES, _HISTORY, _HISTORY_BATCHES = 20_000, 500, 7, 2000
_MIDDLEGAME = "select fen_at(moves, start_fen, 30) from bench.games where plies > 30 limit 1"
_CARLSBAD = "8/pp3ppp/2p5/3p4/3P4/4P3/PP3PPP/8"  # a pawn structure
_TARGETS = {
    "reached_at against list_sum": at_most(2.5),
    "material against the loop": at_least(300),
    "history against the loop": at_least(100),
    **{
        f"{work}: peak MB": at_most(1000) for work in ("reached_at", "material", "history", "where")
    },
}


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _query(corpus: Corpus, query: str) -> float:
    """CPU seconds on one thread. The same query on a few rows first loads the kernels."""
    with corpus.connect() as connection:
        connection.execute("SET threads = 1")
        fen = connection.sql(_MIDDLEGAME).fetchall()[0][0]
        for table in ("games", "positions"):
            connection.sql(f"create view few_{table} as from bench.{table} limit 9")
        connection.sql(query.format(fen=fen).replace("bench.", "few_")).fetchall()
        return _seconds(lambda: connection.sql(query.format(fen=fen)).fetchall())


def _history(corpus: Corpus) -> float:
    """CPU seconds for each row, over the first batches of a shuffle."""
    options = {"columns": ["state", "action"], "history": _HISTORY}
    loader = corpus.loader("bench.positions", board="mover_planes", **options)  # type: ignore[arg-type]
    next(iter(loader))
    batches = min(_HISTORY_BATCHES, len(loader) - 1)
    return _seconds(lambda: sum(1 for _ in islice(loader, batches))) / (4096 * batches)


def _where(corpus: Corpus) -> float:
    """CPU seconds to make a loader with a condition that it has not seen."""
    corpus.loader("bench.positions", where=f"mover_elo > 0 -- {time.time()}", partitions=["0"])
    where = f"mover_elo between 1500 and 1900 and opponent_elo > 1400 -- {time.time()}"
    return _seconds(lambda: corpus.loader("bench.positions", where=where))


_WORK: dict[str, Callable[[Corpus], float]] = {
    "list_sum": lambda c: _query(c, "select sum(list_sum(moves)) from bench.games"),
    "reached_at": lambda c: _query(
        c, "select count(reached_at(moves, start_fen, '{fen}')) from bench.games"
    ),
    "pattern": lambda c: _query(
        c, f"select count(reached_pattern(moves, start_fen, '{_CARLSBAD}')) from bench.games"
    ),
    "material": lambda c: _query(c, "select material, count(*) from bench.positions group by 1"),
    "history": _history,
    "where": _where,
}


def run_work(work: str, folder: Path) -> tuple[float, float]:
    """Return what the work returns in a process of its own, and that process's peak MB."""
    result = folder / "result"
    _, peak = measured([sys.executable, "-m", __spec__.name, str(folder), "--only", work])
    return float(result.read_text()), peak / 1e6


def material_loop(texts: list[str]) -> float:
    """CPU seconds for each position. The games are parsed before the clock starts."""
    games, counts = parsed_games(texts), Counter[str]()
    started = time.process_time()
    for game in games:
        board = game.board()
        for move in game.mainline_moves():
            sides = (
                "".join(
                    chess.piece_symbol(piece) * board.pieces_mask(piece, color).bit_count()
                    for piece in reversed(chess.PIECE_TYPES)
                )
                for color in (chess.WHITE, chess.BLACK)
            )
            counts["v".join(sides).upper()] += 1
            board.push(move)
    return (time.process_time() - started) / counts.total()


def history_loop(texts: list[str]) -> float:
    """CPU seconds for each position, when each row encodes its own boards as in a shuffle."""
    games, positions = parsed_games(texts), 0
    started = time.process_time()
    for game in games:
        board = game.board()
        for move in game.mainline_moves():
            planes, earlier = np.zeros((1 + _HISTORY, 18, 64), np.uint8), board.copy(stack=_HISTORY)
            for back in range(1 + len(earlier.move_stack)):
                planes[back] = planes_of(earlier, board.turn)
                if earlier.move_stack:
                    earlier.pop()
            board.push(move)
            positions += 1
    return (time.process_time() - started) / positions


def measure_round(folder: Path, texts: list[str], positions: int) -> dict[str, float]:
    took = {work: run_work(work, folder)[0] for work in _WORK if work != "pattern"}
    loops = material_loop(texts), history_loop(texts[:100])
    return {
        "list_sum, ns a move": 1e9 * took["list_sum"] / positions,
        "reached_at, ns a move": 1e9 * took["reached_at"] / positions,
        "reached_at against list_sum": took["reached_at"] / took["list_sum"],
        "material, ns a position": 1e9 * took["material"] / positions,
        "its loop, ns a position": 1e9 * loops[0],
        "material against the loop": loops[0] * positions / took["material"],
        "history, ns a row": 1e9 * took["history"],
        "its loop, ns a row": 1e9 * loops[1],
        "history against the loop": loops[1] / took["history"],
        "a new where on ratings, ns a position": 1e9 * took["where"] / positions,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path, help="20,000 games, of which copies are joined")
    parser.add_argument("--games", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--times", type=int, default=10, help="as many games for the memory")
    parser.add_argument("--only", choices=_WORK, help="do one piece of work on a built folder")
    arguments = parser.parse_args()
    if arguments.only:
        (arguments.pgn / "result").write_text(str(_WORK[arguments.only](Corpus(arguments.pgn))))
        return
    texts = list(islice(game_texts(next(blocks_of(arguments.pgn))), _LOOP_GAMES))
    with TemporaryDirectory() as name:
        (folder := Path(name, "in")).mkdir()
        first = join_copies(arguments.pgn, arguments.games // _GAMES_PER_COPY, folder / "0")
        build(folder := folder.parent, _SOURCE)
        ((positions,),) = Corpus(folder).sql("select sum(plies) from bench.games").fetchall()
        report([measure_round(folder, texts, positions) for _ in range(arguments.rounds)], _TARGETS)
        if arguments.times > 1:
            for number in range(1, arguments.times):
                shutil.copyfile(first, first.with_name(str(number)))
            build_on(folder, _SOURCE)
            works = [work for work in _WORK if work not in ("list_sum", "pattern")]
            report([{f"{work}: peak MB": run_work(work, folder)[1] for work in works}], _TARGETS)


if __name__ == "__main__":
    main()
