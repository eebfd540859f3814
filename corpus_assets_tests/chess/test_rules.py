"""Legality, against python-chess on seeded games."""

import random
import re
from collections import Counter

import chess
import pytest

from corpus_assets_tests.chess.random_games import STARTS, as_pgn, random_game, tokens_of
from corpus_assets_tests.chess.reference import (
    kernel_positions,
    only_game,
    parse,
    reference_games,
    reference_positions,
    uci,
)
from corpus_assets_tests.rounds import rounds


@pytest.mark.parametrize("notation", [chess.Board.san, chess.Board.lan, chess.Board.uci])
def test_random_legal_games_equal_python_chess(notation):
    rng = random.Random(notation.__name__)
    boards = [random_game(rng) for _ in range(250)]
    pgn = "".join(as_pgn(board.root(), tokens_of(board, notation)) for board in boards)
    parsed = parse(pgn)
    assert (parsed.rejects, parsed.counters) == ([], {"games_via_python_chess": 0})
    played = [" ".join(move.uci() for move in board.move_stack) for board in boards]
    assert [uci(moves) for moves in parsed.rows["moves"].to_pylist()] == played
    for ours, game in zip(kernel_positions(parsed.rows), reference_games(pgn), strict=True):
        assert ours == reference_positions(game)

    met = Counter(rule for board in boards for rule in tokens_of(board, _rare_rule))
    assert min(met[rule] for rule in ("castling", "960", "en passant", "minor", "pinned")) >= 5


def _rare_rule(board, move):
    if board.is_castling(move):
        return "960" if board.chess960 else "castling"
    if board.is_en_passant(move):
        return "en passant"
    if board.is_pinned(board.turn, move.from_square):
        return "pinned"
    return "minor" if move.promotion in (chess.KNIGHT, chess.BISHOP, chess.ROOK) else None


def _doubtful_tokens(rng, board):
    """Moves that are nearly legal: into check, ambiguous, blocked, or with a wrong promotion."""
    yield from ("O-O", "O-O-O")
    for move in board.pseudo_legal_moves:
        if not board.is_legal(move) or rng.random() < 0.1:
            letter = board.piece_at(move.from_square).symbol().upper().replace("P", "")
            origin, target = chess.square_name(move.from_square), chess.square_name(move.to_square)
            yield from (letter + target, f"{letter}{origin[0]}x{target}", origin + target)
    own = list(chess.SquareSet(board.occupied_co[board.turn]))
    for _ in range(25):
        origin = rng.choice(own)
        near = [square for square in chess.SQUARES if chess.square_distance(origin, square) <= 2]
        name = chess.square_name(origin)
        yield (
            rng.choice(["", "", "", *"NBRQK"])
            + rng.choice(["", name, name[0], name[1]])
            + rng.choice(["", "", "x"])
            + chess.square_name(rng.choice(rng.choice([near, chess.SQUARES])))
            + rng.choice([""] * 9 + ["=Q", "N", "=K"])
        )


@rounds(80, 400)
def test_wrong_moves_are_refused_whenever_python_chess_refuses_them(count):
    rng, texts, expected = random.Random(1), [], []
    for _ in range(count):
        board = random_game(rng)
        start = board.copy(stack=2).root()
        before = tokens_of(board.copy(stack=2), chess.Board.san)
        for token in _doubtful_tokens(rng, board):
            if token[0].isdigit():  # PGN reads that as a move number
                continue
            texts.append(as_pgn(start, [*before, token]))
            is_promotion = token[0] not in "NBRQK" and token[-2] in "18"
            try:  # any other last N marks a novelty
                move = board.parse_san(token if is_promotion else token.removesuffix("N"))
                expected.append(board.uci(move))
            except ValueError:
                expected.append(None)
    parsed = parse("".join(texts))
    kept = {row["record"]: uci(row["moves"][-1:]) for row in parsed.rows.to_pylist()}
    for record, (text, move) in enumerate(zip(texts, expected, strict=True), 1):
        assert kept.get(record) == move, text
    assert {reject.reason for reject in parsed.rejects} == {"illegal_move"}
    assert len(kept) > 2.5 * count
    assert len(parsed.rejects) > 12.5 * count


def test_damaged_fens_are_refused_exactly_when_python_chess_finds_them_impossible():
    rng, fens = random.Random(2), []
    for _ in range(300):
        board = random_game(rng, 30)
        for _ in range(20):
            fen = list(rng.choice([board.fen, board.shredder_fen])(en_passant="fen"))
            for _ in range(rng.randint(0, 2)):
                place = rng.randrange(len(fen))
                fen[place : place + rng.randint(0, 1)] = rng.choice("pnbrqkPNBRQKaehAH1368/ w-")
            fens.append("".join(fen))
    parsed = parse("".join(f'[FEN "{fen}"]\n\n*\n\n' for fen in fens))
    kept = {row["record"]: row for row in parsed.rows.to_pylist()}
    for record, fen in enumerate(fens, 1):
        try:
            given = chess.Board(fen)
        except ValueError:
            given = chess.Board.empty()
        without_rights = given.copy()
        without_rights.castling_rights = 0
        given.chess960 = given.has_chess960_castling_rights()
        if given.is_valid():
            assert record in kept, fen
        if record in kept:
            row = kept[record]
            found = chess.Board(row["start_fen"] or chess.STARTING_FEN, chess960=row["chess960"])
            assert (without_rights.is_valid(), found.is_valid()) == (True, True), fen
            given.chess960 = row["chess960"]
            assert found == given, fen  # in which only the rights that can be used count
        else:
            assert not without_rights.is_valid() or re.search("[A-Ha-h]", fen.split()[2]), fen
    assert {reject.reason for reject in parsed.rejects} == {"invalid_fen"}
    assert 1000 < len(kept) < 5000


@pytest.mark.parametrize(
    ("fen", "move"),
    [
        ("8/8/8/KPp4r/8/8/8/7k w - c6 0 2", "bxc6"),  # en passant opens the rank
        ("4k3/8/8/8/8/8/8/rRK5 w B - 0 1", "O-O-O"),  # the rook was the king's shield
        ("4kr2/8/8/8/8/8/8/4K2R w K - 0 1", "O-O"),  # through check
        ("4k3/P7/8/8/8/8/8/4K3 w - - 0 1", "a8"),
        (STARTS[-1], "Qb2"),
    ],
)
def test_known_traps(fen, move):
    (reject,) = parse(f'[FEN "{fen}"]\n\n{move} *').rejects
    assert reject.reason == "illegal_move"
    assert reject.detail.startswith("ply 0: ")
    assert move in reject.detail


def test_documented_actions():
    pgn = '[FEN "4k3/P7/8/8/8/8/4P3/4K2R w K - 0 1"]\n\n1. e4 Kd7 2. O-O Kd6 3. a8=N *'
    (positions,) = kernel_positions(parse(pgn).rows)
    assert [row["action"] for row in positions[::2]] == [904, 298, 3569]


def test_a_double_check_start_goes_to_python_chess_and_is_counted():
    pgn = '[FEN "4k3/8/5N2/8/8/8/8/K3R3 b - - 0 1"]\n\n1... Kf7 *'
    assert parse(pgn).counters == {"games_via_python_chess": 1}
    assert uci(only_game(pgn)["moves"]) == "e8f7"
