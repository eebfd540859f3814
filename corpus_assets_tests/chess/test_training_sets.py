"""Every chess table and encoding beside python-chess: on made-up games, and on all real ones."""

import hashlib
import random
from collections import Counter, defaultdict
from itertools import islice
from typing import NamedTuple

import chess
import chess.polyglot
import numpy as np
import pytest
from chess.engine import Cp, Mate, PovScore

from corpus_assets import Corpus, decode_move
from corpus_assets.chess.pgn.windows_text import utf8_or_windows
from corpus_assets_tests.chess import published
from corpus_assets_tests.chess.random_games import as_pgn, random_game, tokens_of
from corpus_assets_tests.chess.reference import engine_score, reference_games
from corpus_assets_tests.chess.test_real_files import TAGS_ONLY, content_of
from corpus_assets_tests.project import Project, game

ENDINGS = [
    ("7k/8/5K2/8/8/8/8/6Q1 w - - 0 1", "Qg6"),  # stalemate
    ("7k/8/5K2/8/8/8/8/6Q1 w - - 0 1", "Qg7#"),
    ("7k/8/8/8/8/8/6r1/4K2B w - - 0 1", "Bxg2"),  # and then the ways to lack material
    ("b6k/8/8/8/8/8/6r1/4K2B w - - 0 1", "Bxg2"),
    ("1b5k/8/8/8/8/8/6r1/4K2B w - - 0 1", "Bxg2"),
    ("7k/8/8/8/8/8/6r1/K3N3 w - - 0 1", "Nxg2"),
    ("n6k/8/8/8/8/8/6r1/K3N3 w - - 0 1", "Nxg2"),
    ("8/8/8/8/k3p2R/8/3P4/K7 w - - 0 1", "d4 Kb5"),  # en passant, but for a pin
    ("rr2k2r/8/8/8/8/8/8/RR2K1RR w GBhb - 0 1", "Rh2 Rh7"),  # inner rooks may castle
]


def made_up():
    rng, texts = random.Random(0), []
    for _ in range(70):
        board = random_game(rng, 60)
        notes = [
            f"{{[%eval {rng.choice(['#3', '#-1', '0.0', '-1.25', '33.1'])}]}}"
            for _ in board.move_stack
        ]
        notes = [note * (rng.random() < 0.98) for note in notes]
        texts.append(
            as_pgn(board.root(), map(str.__add__, tokens_of(board, chess.Board.san), notes))
        )
    for fen, moves in ENDINGS:
        texts.append(
            game(FEN=fen, moves=" ".join(f"{move} {{[%eval 0.5]}}" for move in moves.split()))
        )
    transposed = [("1. d4 e6 2. c4 d5", "1-0"), ("1. c4 e6 2. d4 d5", "1/2-1/2"), ("1. c4", "0-1")]
    return "".join(texts + [game("T", *pair) for pair in transposed])


def real_texts(folder, part):
    """The timing file in the parts from 1 on, and all other files in part 0."""
    if part:
        games = content_of(folder / "chess/timing_20k.pgn.zst").decode().split("[Event ")[1:]
        return "".join("[Event " + text for text in games[part - 1 :: TIMING_PARTS])
    paths = [*folder.glob("chess/*/*.pgn"), *folder.glob("chess/lichess_*.zst")]
    texts = (
        utf8_or_windows(content_of(p)).strip("\ufeff") for p in sorted(paths) if p.name != TAGS_ONLY
    )
    return "\n\n".join(text for text in texts if "1." in text)


class Built(NamedTuple):
    corpus: Corpus
    games: list  # python-chess's, of those that were kept

    def positions(self):
        for one in self.games:
            board = one.board()
            for move in one.mainline_moves():
                yield board, move
                board.push(move)

    def rows(self, table, **options):
        for batch in self.corpus.loader(f"s.{table}", 1000, order="stored", **options):
            yield from (
                dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)
            )


TIMING_PARTS = 20
_REAL = [pytest.param(0, marks=[pytest.mark.slow, pytest.mark.xdist_group("training_sets")])]
_REAL += [pytest.param(part, marks=pytest.mark.exhaustive) for part in range(1, TIMING_PARTS + 1)]


@pytest.fixture(scope="module", params=["made up", *_REAL])
def built(request, tmp_path_factory):
    is_made_up = request.param == "made up"
    text = (
        made_up() if is_made_up else real_texts(request.getfixturevalue("real_data"), request.param)
    )
    project = Project(tmp_path_factory.mktemp("chess"), None)
    project.write("a.pgn", text)
    tables = ["positions", "evaluations", "openings"]
    project.declare("a.pgn", tables=tables, positions={"key": True}, mate_score=10_000)
    project.rebuilt()
    references = list(reference_games(text))
    kept = project.column("select record from s.games")
    assert len(kept) + project.column("select count(*) from s.rejects")[0] == len(references)
    return Built(Corpus(project.folder), [references[record - 1] for record in kept])


def test_boards(built):
    loaders = [built.rows("positions", columns=["state"], board=name) for name in published.BOARDS]
    for (board, _), *rows in zip(built.positions(), *loaders, strict=True):
        for row, (name, expected) in zip(rows, published.BOARDS.items(), strict=True):
            assert np.array_equal(row["state"], expected(board)), (name, board.fen())


def test_moves_masks_and_decoding(built):
    names = [*published.MOVES, "uci"]
    loaders = [built.rows("positions", columns=["action"], move=n, legal_mask=True) for n in names]
    for (board, move), *rows, as_uci in zip(built.positions(), *loaders, strict=True):
        legal = list(board.legal_moves)
        for row, (name, number) in zip(rows, published.MOVES.items(), strict=True):
            assert row["action"] == number(board, move), (name, board.fen())
            expected = sorted(number(board, other) for other in legal)
            assert np.flatnonzero(row["legal_mask"]).tolist() == expected, (name, board.fen())
            assert decode_move(row["action"], board, name) == move.uci()
        assert as_uci["action"] == move.uci()
        assert np.array_equal(as_uci["legal_mask"], rows[-1]["legal_mask"])


def test_keys_and_macros(built):
    query = "select position_key, action_uci(action, state), board_fen(state, white_to_move)"
    expected = [
        (chess.polyglot.zobrist_hash(b), m.uci(), b.board_fen()) for b, m in built.positions()
    ]
    assert built.corpus.sql(f"{query} from s.positions").fetchall() == expected
    readable = [(" ".join(map(chess.Move.uci, one.mainline_moves())),) for one in built.games]
    assert built.corpus.sql("select uci_moves(moves) from s.games").fetchall() == readable


def test_whole_games(built):
    names, positions = [*published.MOVES, "uci", "san", "pgn"], built.positions()
    loaders = [built.rows("games", columns=["moves"], move=name) for name in names]
    for one, *rows in zip(built.games, *loaders, strict=True):
        moves, expected = list(one.mainline_moves()), defaultdict(list)
        for board, move in islice(positions, len(moves)):
            expected["uci"].append(move.uci())
            expected["san"].append(board.san(move))
            for name, number in published.MOVES.items():
                expected[name].append(number(board, move))
        *numbered, uci, san, pgn = (row["moves"] for row in rows)
        assert [ids.tolist() for ids in numbered] == [expected[name] for name in published.MOVES]
        assert (uci.split(), san.split()) == (expected["uci"], expected["san"])
        assert pgn.replace("... ", "...") == one.board().variation_san(moves).replace("... ", "...")


def scores_of(one):
    board, fens, scores, book_plies = one.board(), [], [], 0
    for node in one.mainline():
        board.push(node.move)
        fens.append(board.epd())
        score = node.eval() if any("%eval" in comment for comment in node.comments) else None
        centipawns, mate = engine_score(node)
        if mate or centipawns is not None:
            score = PovScore(Mate(mate) if mate else Cp(centipawns), chess.WHITE)
        book_plies = len(fens) if node.comments == ["book"] else book_plies
        scores.append(score and str(score.pov(board.turn).score(mate_score=10_000)))
    for letter, has_ended in zip(
        "ISC", [board.is_insufficient_material, board.is_stalemate, board.is_checkmate], strict=True
    ):
        if any(scores) and has_ended():
            scores[-1] = letter
    moves = [move.uci() for move in one.mainline_moves()]
    return fens[book_plies:], moves[book_plies:], scores[book_plies:]


def test_evaluated_games(built):
    expected = [lists for lists in map(scores_of, built.games) if lists[2] and all(lists[2])]
    assert (
        built.corpus.sql("select fens, moves, scores from s.evaluated_games").fetchall() == expected
    )
    found = built.corpus.sql("select fen, coalesce(terminal, score::text) from s.evaluations")
    assert found.fetchall() == [pair for f, _, s in expected for pair in zip(f, s, strict=True)]
    assert len(expected) > 30


def test_openings(built):
    results = defaultdict(Counter)
    for one in built.games:
        board = one.board()
        for move in islice(one.mainline_moves(), 12):
            results[board.epd(), move.uci()][one.headers["Result"].replace("1/2-1/2", "1/2")] += 1
            board.push(move)
    expected = [(*key, n.total(), n["1-0"], n["1/2"], n["0-1"]) for key, n in results.items()]
    expected.sort(key=lambda row: (-row[2], row[:2]))
    assert built.corpus.sql("select * exclude (split) from s.openings").fetchall() == expected


def test_replayed_positions_are_the_stored_ones(built, tmp_path):
    project = Project(tmp_path, None)
    project.declare("a.pgn", tables=["games"], positions={"key": True})
    project.lake.root.symlink_to(built.corpus._config.lake)
    both = (
        corpus.loader("s.positions", order="stored") for corpus in (built.corpus, Corpus(tmp_path))
    )
    for stored, replayed in zip(*both, strict=True):
        assert list(stored) == list(replayed)
        for name, values in stored.items():
            assert (values.dtype, values.tolist()) == (
                replayed[name].dtype,
                replayed[name].tolist(),
            )


def test_the_lists_of_moves_are_those_that_their_owners_publish():
    """Hashes of lczero-training's `policy_index`, and of searchless_chess's `MOVE_TO_ACTION`."""
    lists = published.LEELA, published.SEARCHLESS
    hashes = [hashlib.sha256(" ".join(names).encode()).hexdigest()[:16] for names in lists]
    assert (hashes, list(map(len, lists))) == (
        ["c4c47aca96e21399", "467a89204a9f8554"],
        [1858, 1968],
    )


def test_a_number_that_is_no_legal_move():
    assert decode_move(322, chess.STARTING_FEN, "leela") == "e2e4"
    with pytest.raises(ValueError, match="0 is no legal move"):
        decode_move(0, chess.STARTING_FEN, "leela")
