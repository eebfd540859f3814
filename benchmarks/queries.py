"""Time users' SQL tables beside DuckDB's own COPY of the same query, and measure their memory."""

import argparse
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_most, build, build_on, join_copies, measured, report

_GAMES_PER_COPY = 20_000
_SOURCE = """
[sources.bench]
kind = "pgn"
path = "{}"
tables = ["games"]
"""
_FILTERS = {
    "upsets": "select * from bench.games where result = 1 and white_elo + 80 < black_elo",
    "half": "select * from bench.games where result = 1",
}
# The copies of a game differ in their shard and record, so this has a group for each game.
_GROUPS = {
    "players": "select white, count(*), avg(white_elo) from bench.games group by all",
    "games": "select white, shard, record, count(*), avg(white_elo) from bench.games group by all",
}
_COPY = """
import duckdb, sys
files, query, target, options = sys.argv[1:]
connection = duckdb.connect(config={"threads": 1})
connection.execute(f"CREATE SCHEMA bench; CREATE VIEW bench.games AS FROM read_parquet({files})")
connection.execute(f"COPY ({query}) TO '{target}' ({options})")
"""
_CODECS = {"COPY": "FORMAT parquet", "zstd COPY": "FORMAT parquet, CODEC zstd, COMPRESSION_LEVEL 1"}
_TARGETS = {
    **{f"{name}: against COPY": at_most(1.5) for name in _FILTERS},
    **{f"group by {name}: peak MB": at_most(2000) for name in _GROUPS},
}


def _table(
    folder: Path, source: str, query: str, is_partitioned: bool, jobs: int
) -> tuple[float, int, int]:
    """Return the CPU seconds, peak bytes and rows of a build of just this table."""
    section = f'[tables.bench.made]\nsql = "{query}"\npartitioned = {json.dumps(is_partitioned)}'
    done = build_on(folder, source + section, "bench.made", "--force", "--jobs", str(jobs))
    return done.cpu_seconds, done.peak_bytes, done.tables["bench.made"]["rows"]


def _copy(folder: Path, query: str, options: str) -> float:
    files = sorted(map(str, folder.glob("lake/bench/games/*/*.parquet")))
    return measured(
        [sys.executable, "-c", _COPY, repr(files), query, str(folder / "copy"), options]
    )[0]


def _filter_round(large: Path, tiny: Path, source: str) -> dict[str, float]:
    """Start-up is what the same command takes on a single game, and is taken off both sides."""
    figures = dict[str, float]()
    for name, query in _FILTERS.items():
        (seconds, peak, rows), (start, *_) = (
            _table(f, source, query, True, 1) for f in (large, tiny)
        )
        figures |= {f"{name}: thousand rows": rows / 1e3, f"{name}: CPU seconds": seconds - start}
        for peer, options in _CODECS.items():
            theirs = _copy(large, query, options) - _copy(tiny, query, options)
            figures[f"{name}: {peer}, CPU seconds"] = theirs
            figures[f"{name}: against {peer}"] = (seconds - start) / theirs
        figures |= {f"{name}: start-up, CPU seconds": start, f"{name}: peak MB": peak / 1e6}
    return figures


def _group_round(folder: Path, source: str) -> dict[str, float]:
    figures = {}
    for name, query in _GROUPS.items():
        seconds, peak, rows = _table(folder, source, query, False, 2)
        figures[f"group by {name}: thousand rows"] = rows / 1e3
        figures[f"group by {name}: CPU seconds"] = seconds
        figures[f"group by {name}: peak MB"] = peak / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path, help="20,000 games, of which copies are joined")
    parser.add_argument("--games", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--times", type=int, default=10, help="as many games for the group by")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        large, tiny, source = Path(name, "large"), Path(name, "tiny"), _SOURCE.format("in/*")
        for folder in (large, tiny):
            (folder / "in").mkdir(parents=True)
        (tiny / "in/0").write_text('[WhiteElo "1"]\n[BlackElo "999"]\n\n1. e4 1-0\n')
        first = join_copies(arguments.pgn, arguments.games // _GAMES_PER_COPY, large / "in/0")
        for folder in (tiny, large):
            build(folder, source)
        report([_filter_round(large, tiny, source) for _ in range(arguments.rounds)], _TARGETS)
        if arguments.times > 1:
            for number in range(1, arguments.times):
                shutil.copyfile(first, large / f"in/{number}")
            build_on(large, source)
            report([_group_round(large, source)], _TARGETS)


if __name__ == "__main__":
    main()
