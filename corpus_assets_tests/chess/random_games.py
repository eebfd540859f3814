"""Seeded legal games that lean toward the rare rules."""

import chess
import chess.pgn

STARTS = [
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",  # castling everywhere
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1",  # en passant along a pin
    "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",  # promotions, in check
    "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 7 31",
    "4k3/pppppppp/8/1P1P1P1P/8/8/8/4K3 b - - 0 1",
    "rnbqkbnr/ppp1p1pp/8/3pPp2/8/8/PPPP1PPP/RNBQKBNR w KQkq f6 0 3",
    "q1q1k1q1/8/8/8/8/8/8/Q1Q1K1Q1 w - - 0 1",  # moves that need file and rank
]


def random_start(rng):
    kind = rng.randrange(4)
    if kind == 0:
        return chess.Board()
    if kind == 1:
        return chess.Board(rng.choice(STARTS))
    board = chess.Board.from_chess960_pos(rng.randrange(960))
    if kind == 3:  # clear the way for castling
        for square in chess.SquareSet(board.occupied & ~board.kings & ~board.rooks):
            if rng.random() < 0.75:
                board.remove_piece_at(square)
    return board if board.is_valid() else random_start(rng)


def random_game(rng, most_plies=80):
    """The board after the game, with the moves on its stack."""
    board = random_start(rng)
    for _ in range(rng.randrange(most_plies)):
        moves = list(board.legal_moves)
        if not moves:
            break
        weights = [
            20 if board.is_castling(m) or board.is_en_passant(m) else 3 if m.promotion else 1
            for m in moves
        ]
        board.push(rng.choices(moves, weights)[0])
    return board


def as_pgn(start, tokens):
    variant = '[Variant "Chess960"]\n' if start.chess960 else ""
    return f'[Event "Random"]\n{variant}[FEN "{start.fen()}"]\n\n{" ".join(tokens)} *\n\n'


def tokens_of(board, notation):
    replay, tokens = board.root(), []
    for move in board.move_stack:
        tokens.append(notation(replay, move))
        replay.push(move)
    return tokens
