"""Games in Parquet, Lichess's evaluations, `reached_pattern`, and the exports for NNUE trainers."""

import argparse
import io
import json
import random
import struct
import sys
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import chess
import chess.pgn
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.chess_sets import parsed_games
from benchmarks.harness import Build, at_least, at_most, build, join_copies, measured, report
from benchmarks.pgn import blocks_of, game_texts
from benchmarks.research import run_work
from corpus_assets import Corpus

_Figures = dict[str, float]
_GAMES_PER_COPY, _LOOP_GAMES, _LOOP_RECORDS = 20_000, 300, 20_000
_TEXT_TAGS = [
    *("Event", "Site", "White", "Black", "Result", "WhiteTitle", "BlackTitle"),
    *("ECO", "Opening", "Termination", "TimeControl"),
]
_NUMBER_TAGS = ("WhiteElo", "BlackElo", "WhiteRatingDiff", "BlackRatingDiff")
_POINTS = {"1-0": 2, "1/2-1/2": 1, "0-1": 0}
_WORKS = ("Parquet", "evaluations", "reached_pattern", "bullet", "viriformat")
_TARGETS = {
    "Parquet against PGN": at_most(1.2),
    "evaluations against the loop": at_least(30),
    "reached_pattern against reached_at": at_most(1.5),
    "bullet against the loop": at_least(50),
    "viriformat against the loop": at_least(50),
    **{f"{work}: peak MB": at_most(1000) for work in _WORKS},
}


def _built(folder: Path, kind: str, name: str) -> Build:
    only = "" if kind == "positions" else 'tables = ["games"]'
    return build(folder, f'[sources.bench]\nkind = "{kind}"\npath = "{name}"\n{only}', "--jobs=1")


def _rate_of(loop: Callable[[], int]) -> float:
    """Give a loop's CPU seconds for each of the things that it counts."""
    started, count = time.process_time(), loop()
    return (time.process_time() - started) / count


def _as_record(text: str) -> dict[str, Any]:
    """Lay a game out as in Lichess's Parquet files."""
    tags = chess.pgn.read_headers(io.StringIO(text)) or chess.pgn.Headers()
    began = datetime.strptime(tags["UTCDate"] + tags["UTCTime"], "%Y.%m.%d%H:%M:%S")
    return {
        **{tag: tags.get(tag) for tag in _TEXT_TAGS},
        **{tag: int(tags[tag]) if tags.get(tag, "?") != "?" else None for tag in _NUMBER_TAGS},
        "UTCDate": began.date(),
        "UTCTime": began.time(),
        "movetext": text.partition("\n\n")[2].strip(),
    }


def games(folder: Path, pgn: Path, texts: list[str], count: int) -> Callable[[], _Figures]:
    """Compare Parquet with PGN, both packed by zstd, and then the two searches."""
    copies, rows = count // _GAMES_PER_COPY, pa.Table.from_pylist([*map(_as_record, texts)])
    pq.write_table(rows[:9], folder / "in.parquet")
    _built(folder, "games", "in.parquet")  # This compiles the kernels.
    join_copies(pgn, copies, folder / "in.pgn.zst")
    with pq.ParquetWriter(folder / "in.parquet", rows.schema, compression="zstd") as writer:
        for _ in range(copies):
            writer.write_table(rows)

    def measure() -> _Figures:
        plain, parquet = _built(folder, "pgn", "in.pgn.zst"), _built(folder, "games", "in.parquet")
        assert plain.tables["bench.games"]["rows"] == parquet.tables["bench.games"]["rows"] == count
        (exact, _), (pattern, peak) = (run_work(w, folder) for w in ("reached_at", "pattern"))
        return {
            "PGN, seconds": plain.cpu_seconds,
            "Parquet, seconds": parquet.cpu_seconds,
            "Parquet against PGN": parquet.cpu_seconds / plain.cpu_seconds,
            "Parquet: peak MB": parquet.peak_bytes / 1e6,
            "reached_at, seconds": exact,
            "reached_pattern, seconds": pattern,
            "reached_pattern against reached_at": pattern / exact,
            "reached_pattern: peak MB": peak,
        }

    return measure


def _evaluation(rng: random.Random, fen: str, moves: str) -> str:
    """Make up one to three searches of one to five lines each. The lines are the game's moves."""

    def search() -> dict[str, Any]:
        scores = (rng.randrange(-900, 900) for _ in range(rng.randint(1, 5)))
        lines = [{"cp": score, "line": moves} for score in scores]
        return {"pvs": lines, "knodes": rng.randrange(1 << 22), "depth": rng.randrange(20, 60)}

    record = {"fen": fen.rsplit(" ", 2)[0], "evals": [search() for _ in range(rng.randint(1, 3))]}
    return json.dumps(record, separators=(",", ":")) + "\n"


def evaluations_loop(lines: list[str]) -> int:
    """Check each position and its best move, and fill a board. Nothing is stored."""
    for line in lines:
        record = json.loads(line)
        best = max(record["evals"], key=lambda search: search["depth"])["pvs"][0]
        board, state = chess.Board(record["fen"]), np.zeros(64, np.int8)
        assert board.is_valid()
        board.parse_uci(best["line"].split()[0])
        for square, piece in board.piece_map().items():
            state[square] = piece.piece_type * (1 if piece.color == board.turn else -1)
    return len(lines)


def evaluations(folder: Path, pgn: Path, texts: list[str], count: int) -> Callable[[], _Figures]:
    """Read evaluations of the games' positions, in the layout of Lichess's file."""
    join_copies(pgn, 1, folder / "in.pgn.zst")
    _built(folder, "pgn", "in.pgn.zst")
    found = Corpus(folder).sql(
        f"""select fen_at(moves, start_fen, ply), uci_moves(moves[ply + 1:ply + 10])
        from (select moves, start_fen, unnest(range(plies)) as ply from bench.games)
        limit {count}"""
    )
    rng, sample = random.Random(0), list[str]()
    with pa.output_stream(folder / "in.jsonl.zst", compression="zstd") as file:
        for rows in found.to_arrow_reader(_LOOP_RECORDS):
            lines = [_evaluation(rng, *row.values()) for row in rows.to_pylist()]
            file.write("".join(lines).encode())
            sample = max(sample, lines, key=len)
    (folder / "few.jsonl").write_text("".join(sample[:9]))
    _built(folder, "positions", "few.jsonl")  # This compiles the kernels.

    def measure() -> _Figures:
        before = _rate_of(partial(evaluations_loop, sample))
        start, ours = (_built(folder, "positions", own) for own in ("few.jsonl", "in.jsonl.zst"))
        loop = count * (before + _rate_of(partial(evaluations_loop, sample))) / 2
        assert ours.tables["bench.positions"]["rows"] == count
        return _compared("evaluations", ours.cpu_seconds, start.cpu_seconds, loop, ours.peak_bytes)

    return measure


def _compared(work: str, seconds: float, start: float, loop: float, peak: int) -> _Figures:
    return {
        f"{work}: the whole process, seconds": seconds,
        f"{work}: of that start-up, seconds": start,
        f"{work}: the loop, seconds": loop,
        f"{work} against the loop": loop / (seconds - start),
        f"{work}, with start-up, against it": loop / seconds,
        f"{work}: peak MB": peak / 1e6,
    }


def _score(node: chess.pgn.GameNode) -> int | None:
    return score.white().score(mate_score=32_000) if (score := node.eval()) else None


def bullet_loop(parsed: list[chess.pgn.Game]) -> int:
    out, count = io.StringIO(), 0
    for game in parsed:
        board, points = game.board(), _POINTS[game.headers["Result"]] / 2
        for node in game.mainline():
            board.push(node.move)
            if node.next() and (score := _score(node)) is not None:
                count += bool(out.write(f"{board.fen()} | {score} | {points}\n"))
    return count


def viriformat_loop(parsed: list[chess.pgn.Game]) -> int:
    """Write the moves. Each game's board is left as zeros, which favours the loop."""
    out = io.BytesIO()
    for game in parsed:
        board = game.board()
        out.write(bytes(32))
        for node in game.mainline():
            move, kind = node.move, 3 if node.move.promotion else 0
            target, kind = move.to_square, kind or int(board.is_en_passant(move))
            if board.is_castling(move):
                target, kind = target // 8 * 8 + 7 * (target % 8 > 4), 2
            code = move.from_square + 64 * target + 4096 * ((move.promotion or 2) - 2)
            out.write(struct.pack("<Hh", code + 16384 * kind, _score(node) or 0))
            board.push(move)
        out.write(bytes(4))
    return len(parsed)


def _export(folder: Path, table: str, name: str) -> tuple[float, int]:
    corpus = [sys.executable, "-m", "corpus_assets", "--config", str(folder)]
    return measured(
        [*corpus, "export", table, str(folder / "out"), "--overwrite", "--format", name]
    )


def exports(folder: Path, pgn: Path, texts: list[str], count: int) -> Callable[[], _Figures]:
    """Export copies of the games that have evals: so many games, and about so many positions."""
    scored = [text for text in texts if "[%eval" in text and '[Result "*"]' not in text]
    parsed = parsed_games(scored[:_LOOP_GAMES])
    with pa.output_stream(folder / "one.zst", compression="zstd") as file:
        file.write("\n\n".join([*scored, ""]).encode())
    (folder / "few.pgn").write_text(scored[0])
    copies = -(-count // len(scored))
    join_copies(folder / "one.zst", copies, folder / "many.pgn.zst")
    plies = sum(game.end().ply() - 1 for game in parsed) * len(scored) // len(parsed)
    join_copies(folder / "one.zst", -(-count // plies), folder / "some.pgn.zst")
    build(
        folder,
        """[sources]
        few = { kind = "pgn", path = "few.pgn" }
        some = { kind = "pgn", path = "some.pgn.zst" }
        many = { kind = "pgn", path = "many.pgn.zst", tables = ["games"] }""",
    )

    def one(name: str, source: str, table: str, loop: Callable[..., int]) -> _Figures:
        _export(folder, f"few.{table}", name)  # This compiles the kernels.
        start, _ = _export(folder, f"few.{table}", name)
        seconds, peak = _export(folder, f"{source}.{table}", name)
        written = copies * len(scored)
        if name == "bullet":
            written = (folder / "out/train.txt").read_bytes().count(b"\n")
        return _compared(name, seconds, start, written * _rate_of(partial(loop, parsed)), peak)

    return lambda: (
        one("bullet", "some", "positions", bullet_loop)
        | one("viriformat", "many", "games", viriformat_loop)
    )


def main() -> None:
    parts = {part.__name__: part for part in (games, evaluations, exports)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path, help="20,000 Lichess games, of which copies are joined")
    parser.add_argument("--count", type=int, default=1_000_000, help="of games, or of positions")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    every = (text for block in blocks_of(arguments.pgn) for text in game_texts(block))
    texts = list(islice(every, _GAMES_PER_COPY))
    print("Times are CPU seconds.")
    for part in [parts[arguments.only]] if arguments.only else parts.values():
        with TemporaryDirectory() as name:
            measure = part(Path(name), arguments.pgn, texts, arguments.count)
            report([measure() for _ in range(arguments.rounds)], _TARGETS)


if __name__ == "__main__":
    main()
