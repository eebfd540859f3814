"""`material` follows the pieces without the board's rules, so it meets the rare moves by itself."""

import random
from collections import Counter

import chess
import numpy as np
import pyarrow as pa
import pytest

from corpus_assets import DataError
from corpus_assets.chess.rules.replay import Games
from corpus_assets.chess.tables.material import materials
from corpus_assets_tests.chess.random_games import as_pgn, random_game, tokens_of
from corpus_assets_tests.chess.test_research import material

NINE_QUEENS = "7k/6pp/8/8/8/8/QQQQ4/QQQQQ2K w - - 0 1"


@pytest.mark.slow
def test_rare_moves_in_more_rows_than_one_dictionary_holds(project):
    rng = random.Random(2)
    boards = [random_game(rng, 120) for _ in range(400)]
    texts = [as_pgn(board.root(), tokens_of(board, chess.Board.san)) for board in boards]
    project.write("a.pgn", "".join(texts) + as_pgn(chess.Board(NINE_QUEENS), ["Kg1"]))
    source = '[sources.a]\nkind = "pgn"\npath = "a.pgn"\ntables = ["games"]\n'
    project.write("corpus.toml", source + 'positions = { extra = ["material"] }\n')
    project.rebuilt()

    expected, seen = [], Counter()
    for board in boards:
        replay = board.root()
        for move in board.move_stack:
            expected.append(material(replay))
            seen["castling", replay.turn, replay.chess960] += replay.is_castling(move)
            seen["en passant", replay.turn] += replay.is_en_passant(move)
            seen["promotion", replay.turn] += bool(move.promotion)
            replay.push(move)
    expected.append("KQQQQQQQQQvKPP")
    assert min(seen.values()) > 5
    assert len(set(expected)) > 1024  # or else DuckDB would get one dictionary
    assert [text for (text,) in project.rows("select material from a.positions")] == expected
    counts = project.rows("select material, count(*) from a.positions group by 1")
    assert dict(counts) == Counter(expected)


@pytest.mark.parametrize(
    "move",
    [chess.E4 + 64 * chess.E5, chess.E7 + 64 * chess.E5, chess.E2 + 64 * chess.E4 + 4096 * 7],
    ids=["from an empty square", "of the other side", "to no piece"],
)
def test_a_damaged_move_is_an_error(move):
    columns = {
        "moves": pa.array([np.array([move], np.uint16)]),
        "start_fen": pa.array([None], pa.string()),
        "chess960": [False],
    }
    with pytest.raises(DataError, match="cannot be replayed"):
        materials(Games.of(pa.record_batch(columns)))
