"""Make up the sample: seeded, legal, aimless games, and sentences from a tiny grammar.

`python -m corpus_assets.sample.generate` writes the bundled files again.
"""

import io
import json
import random
from pathlib import Path

import chess
import chess.pgn
import zstandard

MONTHS = ("2023-01", "2023-02", "2023-03")
_GAMES_PER_MONTH = 60
_TIME_CONTROLS = [(60, 0), (180, 2), (300, 0), (600, 5), (1800, 0)]
_FIRST_MOVES = ["e4"] * 5 + ["d4"] * 3 + ["Nf3", "c4"]
_PIECE_VALUES = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}
_SENTENCE = [
    ["The", "A", "One", "That"],
    ["made-up", "sleepy", "bold", "wooden", "patient", "lost"],
    ["knight", "bishop", "rook", "pawn", "queen", "king", "clock"],
    ["guards", "admires", "forgets", "chases", "pins", "greets"],
    ["the", "a", "every"],
    ["corner.", "diagonal.", "square.", "file.", "endgame.", "teapot."],
]
# So that the sample has a reject to show.
_ILLEGAL_GAME = """\
[Event "Made-up game with an illegal move"]
[Result "1-0"]

1. e4 e5 2. Ke3 1-0

"""


def sample_files() -> dict[str, bytes]:
    """Return the unpacked content of each file of the sample, by name."""
    files = {}
    for month in MONTHS:
        rng = random.Random(month)
        games = [_game(rng, month, number) for number in range(_GAMES_PER_MONTH)]
        if month == MONTHS[1]:
            games.insert(_GAMES_PER_MONTH // 2, _ILLEGAL_GAME)
        files[f"games_{month}.pgn.zst"] = "".join(games).encode()
        for shard in range(2 * (month == MONTHS[0])):
            files[f"evals_{month}_{shard}_fen.zst"] = "".join(
                map(_evaluated, games[shard:20:2])
            ).encode()
    rng = random.Random("prose")
    files["story.txt.zst"] = "".join(f"{_prose(rng, 2)}\n" for _ in range(150)).encode()
    for name, count in [("train", 80), ("validation", 10)]:
        pages = (
            {
                "text": _prose(rng, 6),
                "timestamp": "2023-01-01T00:00:00Z",
                "url": f"https://made-up.invalid/{name}/{number}",
            }
            for number in range(count)
        )
        files[f"pages_{name}.jsonl.zst"] = "".join(
            json.dumps(page) + "\n" for page in pages
        ).encode()
    return files


def _prose(rng: random.Random, sentences: int) -> str:
    return " ".join(" ".join(map(rng.choice, _SENTENCE)) for _ in range(sentences))


def _evaluated(pgn: str) -> str:
    """Rewrite a game as an evaluated one, scored by the material balance for the side to move."""
    game = chess.pgn.read_game(io.StringIO(pgn))
    assert game is not None
    board, fens, scores = game.board(), [], []
    for move in game.mainline_moves():
        board.push(move)
        fens.append(board.epd())
        scores.append(
            "C" if board.is_checkmate() else str(_material(board) * (100 if board.turn else -100))
        )
    moves = [move.uci() for move in game.mainline_moves()]
    lists = ";".join(map(",".join, (fens, moves, scores)))
    return f"{game.headers['WhiteElo']} {game.headers['BlackElo']}\n{lists}\n"


def _game(rng: random.Random, month: str, number: int) -> str:
    base, increment = rng.choice(_TIME_CONTROLS)
    board, clocks, words = chess.Board(), [base, base], []
    has_evals, length = rng.random() < 0.2, rng.randint(20, 90)
    while board.ply() < length and not board.is_game_over():
        mover, move = board.turn, _choose(rng, board)
        words += [f"{board.fullmove_number}{'.' if mover else '...'}", board.san(move)]
        board.push(move)
        clocks[mover] += increment - rng.randint(0, clocks[mover] // 15)
        noted = f"[%eval {_material(board) + rng.randint(-30, 30) / 100:.2f}] " if has_evals else ""
        minutes, seconds = divmod(clocks[mover], 60)
        words.append(f"{{ {noted}[%clk {minutes // 60}:{minutes % 60:02d}:{seconds:02d}] }}")
    lead = _material(board)
    by_material = "1-0" if lead > 0 else "0-1" if lead < 0 else "1/2-1/2"
    result = board.result() if board.is_game_over() else by_material
    white, black = rng.sample(range(40), 2)
    tags = {
        "Event": "Made-up game",
        "Site": f"made-up/{month}/{number}",
        "White": f"made_up_{white}",
        "Black": f"made_up_{black}",
        "Result": result,
        "UTCDate": f"{month.replace('-', '.')}.{1 + number * 28 // _GAMES_PER_MONTH:02d}",
        "UTCTime": f"{rng.randrange(24):02d}:{rng.randrange(60):02d}:00",
        "WhiteElo": 1200 + 30 * white + rng.randrange(30),
        "BlackElo": 1200 + 30 * black + rng.randrange(30),
        "TimeControl": f"{base}+{increment}",
        "Termination": "Normal",
    }
    header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return f"{header}\n{' '.join(words)} {result}\n\n"


def _choose(rng: random.Random, board: chess.Board) -> chess.Move:
    """Pick a random move, with a taste for captures, so that a model has something to learn."""
    if board.ply() == 0:
        return board.parse_san(rng.choice(_FIRST_MOVES))
    moves = sorted(board.legal_moves, key=chess.Move.uci)
    return rng.choices(moves, [12 if board.is_capture(move) else 1 for move in moves])[0]


def _material(board: chess.Board) -> int:
    return sum(
        value * (len(board.pieces(piece, chess.WHITE)) - len(board.pieces(piece, chess.BLACK)))
        for piece, value in _PIECE_VALUES.items()
    )


if __name__ == "__main__":
    folder = Path(__file__).parent / "made_up"
    folder.mkdir(exist_ok=True)
    for file_name, content in sample_files().items():
        (folder / file_name).write_bytes(zstandard.compress(content, 19))
