"""Time `analysis` beside the bare engine on the same positions, and measure its memory."""

import argparse
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import chess

from benchmarks.harness import at_least, at_most, build, build_on, join_copies, report
from corpus_assets import Corpus
from corpus_assets.chess.analysis.finding import find_engine
from corpus_assets.config import load_config
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.build.outcomes import Notes
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.util.workers import Workers

_GAMES_PER_COPY, _POSITIONS_PER_COPY = 20_000, 1_306_908
_NODES_PER_SECOND, _SECONDS_PER_POSITION = 250_000, 0.005  # roughly, to size the samples
_SOURCE = '[sources.bench]\nkind = "pgn"\npath = "games.pgn.zst"\ntables = ["games"]\n'
_ANALYSIS = '[sources.bench.analysis]\nengine = "{}"\nnodes = {}\nsample = {:.12f}\n'
_LABELLED = """
SELECT moves[:ply], best_move FROM bench.analysis
JOIN (SELECT DISTINCT game_id, moves FROM bench.games) USING (game_id) ORDER BY game_id, ply"""


def _cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(own.ru_utime + own.ru_stime for own in used)


def _ours(folder: Path) -> tuple[int, float, float]:
    """Return the rows, and the wall and CPU seconds of building, checking and publishing them."""
    config = load_config(folder)
    builder = Builder.of(config, Workers(1), Notes())
    graph = Graph.of(config, builder.inputs, builder.lake, ["bench"])
    table = config.assets["bench.analysis"]
    (partition,) = graph.partitions(table)
    wall, cpu = time.monotonic(), _cpu_seconds()
    outcome = builder.materialize(graph, table.address(partition.id), force=True)
    assert outcome.manifest, outcome.failure
    return outcome.manifest.counts.rows, time.monotonic() - wall, _cpu_seconds() - cpu


def _bare(engine: str, nodes: int, labelled: list[Any]) -> tuple[float, float]:
    """Return the wall and CPU seconds of the same searches through raw pipes."""
    commands = [
        " ".join(["position startpos moves", *map(_uci, moves)]) + f"\ngo nodes {nodes}\n"
        for moves, _ in labelled
    ]
    wall, cpu = time.monotonic(), _cpu_seconds()
    with subprocess.Popen([engine], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(command: str, answer: bytes) -> bytes:
            assert process.stdin
            assert process.stdout
            process.stdin.write(command.encode())
            process.stdin.flush()
            return next(line for line in process.stdout if line.startswith(answer))

        ask("uci\n", b"uciok")
        for command, (_, expected) in zip(commands, labelled, strict=True):
            ask("ucinewgame\nisready\n", b"readyok")
            assert ask(command, b"bestmove").split()[1].decode() == expected
        process.communicate(b"quit\n")
    return time.monotonic() - wall, _cpu_seconds() - cpu


def _uci(move: int) -> str:
    return chess.Move(move % 64, move // 64 % 64, move // 4096 or None).uci()


def _speed_round(folder: Path, engine: str, nodes: int, seconds: float) -> dict[str, float]:
    """Start-up is what each side takes for a few positions, and is taken off both."""
    wanted, runs = seconds / (nodes / _NODES_PER_SECOND + _SECONDS_PER_POSITION), []
    for positions in (max(wanted / 50, 3), wanted):
        section = _ANALYSIS.format(engine, nodes, positions / _POSITIONS_PER_COPY)
        (folder / "corpus.toml").write_text(_SOURCE + section)
        ours = _ours(folder)
        runs.append([*ours, *_bare(engine, nodes, Corpus(folder).sql(_LABELLED).fetchall())])
    rows, wall, cpu, bare_wall, bare_cpu = (many - few for few, many in zip(*runs, strict=True))
    figures = {
        "positions a second": rows / wall,
        "the same, bare": rows / bare_wall,
        "% of bare": 100 * bare_wall / wall,
        "% of bare, by CPU": 100 * bare_cpu / cpu,
        "start-up, seconds": runs[0][1] - runs[0][3],
    }
    return {f"{nodes:,} nodes: {name}": figure for name, figure in figures.items()}


def _memory(folder: Path, engine: str, pgn: Path, games: int) -> dict[str, float]:
    """The peak is of the largest process. One node a position keeps the run short."""
    join_copies(pgn, games // _GAMES_PER_COPY, folder / "games.pgn.zst")
    build(folder, _SOURCE)
    section = _ANALYSIS.format(engine, 1, 0.000005)
    done = build_on(folder, _SOURCE + section, "bench.analysis", "--jobs", "1")
    return {
        f"{games:,} games: positions": done.tables["bench.analysis"]["rows"],
        f"{games:,} games: peak MB": done.peak_bytes / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path, help="20,000 games, of which copies are joined")
    parser.add_argument("--engine", default="stockfish")
    parser.add_argument("--nodes", type=int, nargs="*", default=[100_000, 10_000, 1000])
    parser.add_argument("--seconds", type=float, default=10, help="of each side in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--games", type=int, nargs="*", default=[1_000_000, 10_000_000])
    arguments = parser.parse_args()
    engine = find_engine(Path.cwd(), arguments.engine)
    with TemporaryDirectory() as name:
        join_copies(arguments.pgn, 1, (folder := Path(name)) / "games.pgn.zst")
        build(folder, _SOURCE)
        for nodes in arguments.nodes:
            rounds = [
                _speed_round(folder, engine, nodes, arguments.seconds)
                for _ in range(arguments.rounds)
            ]
            report(rounds, {f"{nodes:,} nodes: % of bare": at_least(90)})
        for games in arguments.games:
            figures = _memory(folder, engine, arguments.pgn, games)
            report([figures], {f"{games:,} games: peak MB": at_most(1000)})


if __name__ == "__main__":
    main()
