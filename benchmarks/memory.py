"""Measure the peak memory of the work that could grow with its input, at two sizes."""

import argparse
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from benchmarks.harness import at_most, build_on, measured, report

_CAP_BYTES = 4 << 30  # of each process's data, so that a leak fails and does not swap
_WORDS_PER_BOOK = 100_000
_REPEATS = """
import glob, sys
from pathlib import Path
from corpus_assets.chess.tables.pgn_kind import GAMES
from corpus_assets.pipeline.checks.repeats import repeats_in
from corpus_assets.util.scratch import spilling_database
with spilling_database(Path(sys.argv[1], "spill"), 2) as database:
    found = repeats_in(GAMES.checks.unique, glob.glob(f"{sys.argv[1]}/games/*"), [], database)
assert " 1,000 occur more than once" in found, found
"""


def _peak(folder: Path, config: str, before: str | None, target: str) -> int:
    if before:
        build_on(folder, config, before)
    return build_on(folder, config, target, "--jobs", "2").peak_bytes


def _write_words(path: Path, lines: int, length: int, distinct: int, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    with path.open("w") as file:
        for _ in range(lines):
            print(*random.integers(distinct, size=length).tolist(), sep=" w", file=file)


def repeats(folder: Path, games: int) -> int:
    """Check made-up ids, since parsing so many games would take an hour."""
    rows = f"""
        SELECT (hash(n % {games - 1000}) >> 1)::BIGINT AS game_id, 'train' AS split,
        make_timestamp(n) AS played_at FROM range({games}) t(n)"""
    duckdb.sql(f"COPY ({rows}) TO '{folder}/games' (FORMAT parquet, FILE_SIZE_BYTES '1MB')")
    return measured([sys.executable, "-c", _REPEATS, str(folder)])[1]


def _write_games(folder: Path, games: int) -> None:
    """Play twelve pawn moves at random, so that most positions occur in one game only."""
    random = np.random.default_rng(0)
    with (folder / "games.pgn").open("w") as file:
        for _ in range(games // 1000):
            orders = random.random((1000, 2, 8)).argsort()[:, :, :6]
            ranks = random.integers(2, size=orders.shape) + np.array([[3], [5]])
            squares = np.char.add(np.array(list("abcdefgh"))[orders], ranks.astype(str))
            for moves in squares.transpose(0, 2, 1).reshape(1000, -1).tolist():
                print("1.", *moves, "1-0", file=file)


def openings(folder: Path, games: int) -> int:
    """Count the moves from each position of made-up games."""
    _write_games(folder, games)
    config = '[sources.s]\nkind = "pgn"\npath = "games.pgn"\ntables = ["openings"]'
    return _peak(folder, config, "s.opening_counts", "s.openings")


def leaks(folder: Path, games: int) -> int:
    """Remove repeated games, and then from train the positions of a third of the games."""
    _write_games(folder, games)
    config = """[sources.s]
        kind = "pgn"
        path = "games.pgn"
        tables = ["games"]
        holdout = { test = 0.33 }
        games = { unique = true }
        positions = { against = ["s"] }"""
    return _peak(folder, config, "s.all_games", "s")


def vocabulary(folder: Path, words: int) -> int:
    """Count words of which most occur once or twice."""
    _write_words(folder / "a.txt", words // 1000, 1000, distinct=words // 2)
    config = '[sources.s]\nkind = "text"\npath = "a.txt"\nwords = { size = 100_000 }'
    return _peak(folder, config, "s.documents", "s.vocabulary")


def against(folder: Path, books: int) -> int:
    """Search a few documents for the runs of words of whole books."""
    _write_words(folder / "books.txt", books, _WORDS_PER_BOOK, distinct=30_000)
    _write_words(folder / "a.txt", 1000, 1000, distinct=30_000, seed=1)
    config = """
        sources.books = { kind = "text", path = "books.txt" }
        sources.s = { kind = "text", path = "a.txt", dedup = { against = ["books"] } }"""
    return _peak(folder, config, "books", "s")


def empty_lines(folder: Path, lines: int) -> int:
    """Read a file that has a row for each of its bytes."""
    (folder / "a.txt").write_bytes(b"\n" * lines)
    return _peak(folder, '[sources.s]\nkind = "text"\npath = "a.txt"', None, "s")


_WORK: dict[Callable[[Path, int], int], int] = {
    repeats: 10_000_000,
    openings: 1_000_000,
    leaks: 1_000_000,
    vocabulary: 10_000_000,
    against: 100,
    empty_lines: 10_000_000,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these")
    names = parser.parse_args().names
    resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
    for work, usual in _WORK.items():
        for size in (usual, 10 * usual) if work.__name__ in names or not names else ():
            with TemporaryDirectory() as folder:
                name, peak = f"{work.__name__}, {size:,}: peak MB", work(Path(folder), size)
            report([{name: peak / 1e6}], {name: at_most(1000)})


if __name__ == "__main__":
    main()
