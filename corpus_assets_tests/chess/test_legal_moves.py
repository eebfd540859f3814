"""The move generator against the published perft counts."""

import chess
import numba
import numpy as np
import pytest

from corpus_assets.chess.rules.bitboards import CASTLES
from corpus_assets.chess.rules.board import BOARD_DTYPE, play
from corpus_assets.chess.rules.fen import set_start
from corpus_assets.chess.rules.legal import MOST_MOVES, legal_moves
from corpus_assets.kernels.records import padded


@numba.njit(error_model="numpy")
def perft(fen, length, is_chess960, boards, moves):
    depth, waiting, leaves = 0, np.zeros(len(boards), np.int64), 0
    set_start(boards[0], fen, 0, length)
    boards[0].chess960 = is_chess960
    waiting[0] = legal_moves(boards[0], moves[0])
    while depth >= 0:
        if depth == len(boards) - 1 or waiting[depth] == 0:
            leaves, depth = leaves + waiting[depth], depth - 1
            continue
        waiting[depth] -= 1
        boards[depth + 1] = boards[depth]
        play(boards[depth + 1], moves[depth, waiting[depth]] & ~CASTLES)
        depth += 1
        waiting[depth] = legal_moves(boards[depth], moves[depth])
    return leaves


@pytest.mark.xdist_group("perft")  # It compiles for seconds in each process.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("fen", "depth", "leaves"),
    [
        (chess.STARTING_FEN, 6, 119_060_324),
        ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1", 5, 193_690_690),
        ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 6, 11_030_083),
        ("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 5, 15_833_292),
        ("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 5, 89_941_194),
        ("r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10", 4, 3_894_594),
        ("bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w HFhf - 2 9", 5, 8_146_062),
    ],
)
def test_perft(fen, depth, leaves):
    room = np.zeros(depth, BOARD_DTYPE), np.zeros((depth, MOST_MOVES), np.int32)
    assert perft(padded(fen.encode()), len(fen), "HF" in fen, *room) == leaves
