"""The exports `bullet` and `viriformat`, read back by readers that use only python-chess."""

import io
import random
import struct
from collections import Counter

import chess
import chess.pgn
import pytest
from chess.engine import Cp, Mate, PovScore

from corpus_assets_tests.chess.random_games import random_game

RESULTS = ["0-1", "1/2-1/2", "1-0"]


def scored_game(rng):
    board = random_game(rng, 30)
    game = chess.pgn.Game.from_board(board)
    game.headers["Result"] = rng.choice([*RESULTS, *RESULTS, "*"])
    for node in game.mainline():
        score = Mate(rng.choice([-3, 1, 9])) if rng.random() < 0.1 else Cp(rng.randrange(-900, 900))
        node.set_eval(PovScore(score, chess.WHITE) if rng.random() < 0.95 else None)
    return game


def made_up():
    rng = random.Random(3)
    mated = "1. f3 {[%eval -0.5]} e5 {[%eval -999]} 2. g4 {[%eval #-1]} Qh4# 0-1"
    return [*(scored_game(rng) for _ in range(60)), chess.pgn.read_game(io.StringIO(mated))]


GAMES = made_up()


def fill(project):
    project.write("a.pgn", "\n\n".join(map(str, GAMES)))
    project.declare("a.pgn", tables=["games"])


def scored_moves():
    """Yield the board before each move of a finished game, its node, its score and the result."""
    for game in (game for game in GAMES if game.headers["Result"] != "*"):
        board = game.board()
        for node in game.mainline():
            score = node.eval() and node.eval().white().score(mate_score=32_000)
            score = score if score is None or node.eval().is_mate() else max(score, -31_999)
            yield board.copy(stack=False), node, score, RESULTS.index(game.headers["Result"])
            board.push(node.move)


def read_viriformat(content):
    """Yield each move with the board before it, checking each field against the rules."""
    file = io.BytesIO(content)
    while header := file.read(32):
        occupied, nibbles, turn, clock, number, _, result, _ = struct.unpack("<Q16sBBHhBB", header)
        board = chess.Board(None, chess960=True)
        for place, square in enumerate(chess.SquareSet(occupied)):
            code = nibbles[place // 2] >> 4 * (place % 2) & 15
            kind = chess.ROOK if code & 7 == 6 else (code & 7) + 1
            board.set_piece_at(square, chess.Piece(kind, code < 8))
            board.castling_rights |= (code & 7 == 6) << square
        board.turn, board.ep_square = turn < 128, None if turn & 127 == 64 else turn & 127
        board.halfmove_clock, board.fullmove_number = clock, number
        while (pair := struct.unpack("<Hh", file.read(4))) != (0, 0):
            code, kind = pair[0], pair[0] >> 14
            move = chess.Move(
                code & 63, code >> 6 & 63, (code >> 12 & 3) + 2 if kind == 3 else None
            )
            assert board.is_legal(move)
            assert (kind == 1, kind == 2) == (board.is_en_passant(move), board.is_castling(move))
            yield board.fen(), board.san(move), pair[1], result, kind
            board.push(move)


def test_viriformat(project):
    ran = project.share(fill).corpus("export", "s.games", "out", "--format", "viriformat")
    assert "without evals or a result are left out" in ran.err
    found = list(read_viriformat((project.folder / "out/train.vf").read_bytes()))
    expected = [
        (board.fen(), board.san(node.move), score, result)
        for board, node, score, result in scored_moves()
        if score is not None
    ]
    mate = "rnbqkbnr/pppp1ppp/8/4p3/6P1/5P2/PPPPP2P/RNBQKBNR b KQkq - 0 2", "Qh4#", -32_000, 0
    assert [row[:4] for row in found] == [*expected, mate]
    assert min(Counter(row[4] for row in found)[kind] for kind in range(4)) > 0


def test_bullet(project):
    ran = project.share(fill).corpus("export", "s.positions", "out", "--format", "bullet")
    expected, before = [], None
    for board, node, score, result in scored_moves():
        if before is not None and node.parent.parent:
            expected.append(f"{board.fen()} | {before} | {result / 2}")
        before = score
    assert (project.folder / "out/train.txt").read_text().splitlines() == expected
    assert "without a score and" in ran.err
    assert f"Wrote {len(expected):,} rows of train" in ran.out


@pytest.mark.parametrize(
    ("table", "name", "cause"),
    [
        ("s.games", "bullet", "and has no score in"),
        ("s.positions", "viriformat", "lacks start_fen"),
    ],
)
def test_a_table_that_falls_short_is_told_what_it_lacks(project, table, name, cause):
    ran = project.share(fill).corpus("export", table, "out", "--format", name)
    assert cause in " ".join(ran.err.split())
    assert not (project.folder / "out").exists()
