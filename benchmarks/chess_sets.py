"""Encodings, replayed positions and evaluated games, beside python-chess and the stored table."""

import argparse
import io
import json
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import chess
import chess.pgn
import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import at_least, at_most, build, join_copies, report
from benchmarks.loader import read
from benchmarks.pgn import blocks_of, game_texts

_SOURCE = '[sources.bench]\nkind = "pgn"\npath = "in.pgn.zst"\n'
_PLANES = json.dumps({"board": "planes", "move": "stored", "legal_mask": True})
_LOOP_GAMES = 2000
_TARGETS = {
    "planes and masks against the loop": at_least(100),
    "replayed against stored": at_least(1),
    "evaluated_games against the loop": at_least(100),
    "games, bytes per byte of input": at_most(1),
    **{f"{work}: peak MB": at_most(1000) for work in ("planes", "replayed", "evaluated_games")},
}


def parsed_games(texts: list[str]) -> list[chess.pgn.Game]:
    pgn = io.StringIO("\n\n".join(texts))
    return list(iter(lambda: chess.pgn.read_game(pgn), None))


def planes_of(board: chess.Board, viewer: bool = chess.WHITE) -> NDArray[np.uint8]:
    """The 18 planes, as one side sees the board."""
    planes, flip = np.zeros((18, 64), np.uint8), 0 if viewer else 56
    for square, piece in board.piece_map().items():
        planes[piece.piece_type - 1 + 6 * (piece.color != viewer), square ^ flip] = 1
    planes[12] = board.turn
    for plane, color in ((13, viewer), (15, not viewer)):
        planes[plane] = board.has_kingside_castling_rights(color)
        planes[plane + 1] = board.has_queenside_castling_rights(color)
    if board.ep_square and board.has_legal_en_passant():
        planes[17, board.ep_square ^ flip] = 1
    return planes


def planes_loop(texts: list[str]) -> float:
    """Positions per CPU-second. The games are parsed before the clock starts."""
    games, positions = parsed_games(texts), 0
    started = time.process_time()
    for game in games:
        board = game.board()
        for move in game.mainline_moves():
            _, mask = planes_of(board), np.zeros(4672, np.bool_)
            mask[[73 * legal.from_square + legal.to_square for legal in board.legal_moves]] = True
            board.push(move)
            positions += 1
    return positions / (time.process_time() - started)


def evaluated_loop(texts: list[str]) -> float:
    """Games read per CPU-second. Only those with evals are replayed, and nothing is stored."""
    pgn, started, rows = io.StringIO("\n\n".join(texts)), time.process_time(), []
    while game := chess.pgn.read_game(pgn):
        first, board = game.next(), game.board()
        for node in game.mainline() if first and first.eval() else ():
            board.push(node.move)
            score = node.eval()
            rows.append(
                (board.epd(), node.move.uci(), score and score.relative.score(mate_score=32_000))
            )
    return len(texts) / (time.process_time() - started)


def measure_round(folder: Path, texts: list[str]) -> dict[str, float]:
    loop_games = evaluated_loop(texts)
    evaluated = build(folder, _SOURCE + 'tables = ["evaluated_games"]', "--jobs", "1")
    loop_games = (loop_games + evaluated_loop(texts)) / 2
    games = evaluated.tables["bench.games"]
    read("ours", folder, "{}", "1")  # counts the positions, and compiles
    replayed = read("ours", folder)
    build(folder, _SOURCE)
    stored, loop_positions = read("ours", folder), planes_loop(texts[: _LOOP_GAMES // 2])
    read("ours", folder, _PLANES, "1")
    planes, our_games = read("ours", folder, _PLANES), games["rows"] / evaluated.cpu_seconds
    return {
        "planes and masks, thousand rows": planes["rate"] / 1e3,
        "their python-chess loop, thousand rows": loop_positions / 1e3,
        "planes and masks against the loop": planes["rate"] / loop_positions,
        "stored positions, million rows": stored["rate"] / 1e6,
        "replayed positions, million rows": replayed["rate"] / 1e6,
        "replayed against stored": replayed["rate"] / stored["rate"],
        "replayed: first batch, seconds": replayed["first_seconds"],
        "build to evaluated_games, games": our_games,
        "its python-chess loop, games": loop_games,
        "evaluated_games against the loop": our_games / loop_games,
        "games, bytes per byte of input": games["bytes"] / evaluated.tables["bench.raw"]["bytes"],
        "planes: peak MB": planes["peak_bytes"] / 1e6,
        "replayed: peak MB": replayed["peak_bytes"] / 1e6,
        "evaluated_games: peak MB": evaluated.peak_bytes / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path, help="a compressed file, of which copies are joined")
    parser.add_argument("--copies", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    texts = list(islice(game_texts(next(blocks_of(arguments.pgn))), _LOOP_GAMES))
    with TemporaryDirectory() as name:
        folder = Path(name)
        join_copies(arguments.pgn, 1, folder / "in.pgn.zst")
        build(folder, _SOURCE + 'tables = ["evaluated_games"]')  # compiles the kernels
        join_copies(arguments.pgn, arguments.copies, folder / "in.pgn.zst")
        print("Rates are per CPU-second.")
        report([measure_round(folder, texts) for _ in range(arguments.rounds)], _TARGETS)


if __name__ == "__main__":
    main()
