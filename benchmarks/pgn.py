"""PGN to `games` and `positions`, beside a Rust parser, python-chess and the codecs alone."""

import argparse
import io
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import chess.pgn
import numpy as np
import pyarrow as pa
import rust_pgn_reader_python_binding as rust

from benchmarks.floors import unpacking_seconds, writing_seconds
from benchmarks.harness import Build, at_least, at_most, build, join_copies, report
from corpus_assets.chess.options import PgnOptions
from corpus_assets.chess.pgn.blocks import PgnBlock, cut_blocks
from corpus_assets.chess.pgn.games import parse_games
from corpus_assets.chess.pgn.scanner import scan_games
from corpus_assets.chess.pgn.windows_text import utf8_or_windows
from corpus_assets.chess.tables.positions import positions_of
from corpus_assets.chess.tables.positions_table import COLUMNS
from corpus_assets.inputs.unpacking import members
from corpus_assets.util.decoding import decoded
from corpus_assets.util.workers import Workers

_COLUMNS = [column.name for column in COLUMNS]
_LOOP_GAMES = 2000
_MEMORY = "peak memory with two jobs, MB"
_TARGETS = {
    "kernel against the Rust peer": at_least(3),
    "build to games against the Rust peer": at_least(1.4),
    "build to positions, times both floors": at_most(1.4),
    "build to positions against the loop": at_least(110),
    "two jobs against one, to games": at_least(1.6),
    "two jobs against one, to positions": at_least(1.6),
    "positions, bytes a row": at_most(12),
    _MEMORY: at_most(1000),
}


@dataclass
class Rate:
    seconds: float = 0.0
    positions: int = 0

    @property
    def nanoseconds(self) -> float:
        return 1e9 * self.seconds / self.positions


def blocks_of(path: Path) -> Iterator[PgnBlock]:
    with path.open("rb") as file:
        for member in members(file, Workers(1)):
            yield from cut_blocks(
                decoded(member.content, by_record=True), PgnOptions().max_record_bytes
            )


def game_texts(block: PgnBlock) -> list[str]:
    games = scan_games(block.text).games
    return [utf8_or_windows(block.text[game["start"] : game["end"]].tobytes()) for game in games]


def run_kernel(block: PgnBlock) -> int:
    batches = parse_games(block).rows.to_batches(1024)
    return sum(len(positions_of(batch, _COLUMNS)["ply"]) for batch in batches)


def time_parsers(path: Path) -> tuple[Rate, Rate]:
    """Block by block in turn, so that both meet the same machine. The peer gets its games cut."""
    kernel, peer = Rate(), Rate()
    run_kernel(next(blocks_of(path)))
    for block in blocks_of(path):
        texts = pa.chunked_array([pa.array(game_texts(block), pa.string())])
        started = time.process_time()
        kernel.positions += run_kernel(block)
        between = time.process_time()
        peer.positions += rust.parse_games(texts, num_threads=1).num_moves
        kernel.seconds += between - started
        peer.seconds += time.process_time() - between
    return kernel, peer


def time_plain_loop(path: Path) -> Rate:
    """What people run today: (state, action, result) for each move, kept nowhere."""
    pgn = io.StringIO("\n\n".join(game_texts(next(blocks_of(path)))[:_LOOP_GAMES]))
    rate, started = Rate(), time.process_time()
    while game := chess.pgn.read_game(pgn):
        rate.positions += sum(1 for _ in _examples(game))
    rate.seconds = time.process_time() - started
    return rate


def _examples(game: chess.pgn.Game) -> Iterator[tuple[object, int, int]]:
    board, result = game.board(), {"1-0": 1, "0-1": -1}.get(game.headers["Result"], 0)
    for move in game.mainline_moves():
        state = np.zeros((8, 8), np.int8)
        for square, piece in board.piece_map().items():
            state[divmod(square, 8)] = piece.piece_type * (1 if piece.color == board.turn else -1)
        yield state, 73 * move.from_square + move.to_square, result if board.turn else -result
        board.push(move)


def build_pgn(path: Path, *arguments: str) -> Build:
    config = f'[sources.bench]\nkind = "pgn"\npath = "{path.name}"\n'
    return build(path.parent, config, *arguments)


def measure_round(path: Path) -> dict[str, float]:
    """CPU figures are from one job, as the peers have one thread."""
    kernel, peer = time_parsers(path)
    games, games_on_two = (build_pgn(path, "bench.games", "--jobs", jobs) for jobs in "12")
    loop_before = time_plain_loop(path)
    whole = build_pgn(path, "--jobs", "1")
    loop_ns = (loop_before.nanoseconds + time_plain_loop(path).nanoseconds) / 2
    whole_on_two = build_pgn(path, "--jobs", "2")
    games_ns, whole_ns = (1e9 * built.cpu_seconds / kernel.positions for built in (games, whole))
    stored_games, positions = whole.tables["bench.games"], whole.tables["bench.positions"]
    unpacking, writing = unpacking_seconds(path), writing_seconds(path.parent)
    return {
        "floor: unpacking, ns": 1e9 * unpacking / kernel.positions,
        "floor: writing both tables, ns": 1e9 * writing / kernel.positions,
        "both floors against the loop": loop_ns * kernel.positions / 1e9 / (unpacking + writing),
        "Rust peer, ns": peer.nanoseconds,
        "python-chess loop, ns": loop_ns,
        "kernel, ns": kernel.nanoseconds,
        "build to games, ns": games_ns,
        "build to positions, ns": whole_ns,
        "kernel against the Rust peer": peer.nanoseconds / kernel.nanoseconds,
        "build to games against the Rust peer": peer.nanoseconds / games_ns,
        "build to positions against the loop": loop_ns / whole_ns,
        "build to positions, times both floors": whole.cpu_seconds / (unpacking + writing),
        "two jobs against one, to games": games.wall_seconds / games_on_two.wall_seconds,
        "two jobs against one, to positions": whole.wall_seconds / whole_on_two.wall_seconds,
        "games, bytes a row": stored_games["bytes"] / stored_games["rows"],
        "positions, bytes a row": positions["bytes"] / positions["rows"],
        _MEMORY: whole_on_two.peak_bytes / 1e6,
    }


def measure(pgn: Path, games: int, rounds: int, has_tenfold: bool, folder: Path) -> None:
    games_per_copy = sum(len(scan_games(block.text).games) for block in blocks_of(pgn))
    copies = math.ceil(games / games_per_copy)
    path = join_copies(pgn, copies, folder / "games")
    print(f"{copies * games_per_copy:,} games. Times are CPU time per position.")
    report([measure_round(path) for _ in range(rounds)], _TARGETS)
    if not has_tenfold:
        return
    tenfold = build_pgn(join_copies(pgn, 10 * copies, path), "--jobs", "2")
    name = "the same at ten times the input"
    report([{name: tenfold.peak_bytes / 1e6}], {name: _TARGETS[_MEMORY]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path, help="a PGN file, plain or compressed, but no archive")
    parser.add_argument("--games", type=int, default=1_000_000, help="join copies up to this many")
    parser.add_argument("--rounds", type=int, default=3, help="report the median of this many")
    parser.add_argument("--no-memory", action="store_true", help="skip ten times the input")
    arguments = parser.parse_args()
    if not arguments.pgn.is_file():
        parser.error(f"there is no {arguments.pgn}. Name a file: make bench PGN=games.pgn.zst")
    with TemporaryDirectory() as folder:
        measure(
            arguments.pgn, arguments.games, arguments.rounds, not arguments.no_memory, Path(folder)
        )


if __name__ == "__main__":
    main()
