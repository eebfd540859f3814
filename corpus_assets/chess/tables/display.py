"""Show the chess tables as people read them. python-chess loads only when a row is shown."""

from typing import TYPE_CHECKING

from corpus_assets.chess.tables.diagrams import BoardDiagram
from corpus_assets.spec.display import Categories, Display, Histogram, Row

if TYPE_CHECKING:
    import chess

RESULTS: dict[int | None, str] = {1: "1-0", 0: "1/2-1/2", -1: "0-1", None: "*"}
_OUTCOMES = {1: "win", 0: "draw", -1: "loss", None: None}
_MOST_PLIES_SPELT = 400
_RATINGS = Histogram("ratings", "Ratings", ("white_elo", "black_elo"), range(0, 3600, 100))
_LENGTHS = Histogram("plies", "Game lengths, in plies", ("moves",), range(0, 260, 10))
_RESULTS = Categories(
    "result", "Results", {1: "White won", 0: "Drawn", -1: "Black won", None: "Unknown"}
)
_PUZZLE_RATINGS = Histogram("ratings", "Ratings", ("rating",), range(0, 3600, 100))
_SOLUTIONS = Histogram("plies", "Solution lengths, in plies", ("solution",), range(1, 23, 2))
_SCORES = Histogram("scores", "Scores, in centipawns", ("score",), range(-1000, 1100, 100))


def _played(game: Row) -> "tuple[chess.Board, list[chess.Move]]":
    import chess

    board = chess.Board(game["start_fen"] or chess.STARTING_FEN, chess960=game["chess960"])
    return board, [chess.Move(m % 64, m // 64 % 64, m // 4096 or None) for m in game["moves"]]


def _game_spelt(game: Row, _: object) -> Row:
    board, moves = _played(game)
    text = board.variation_san(moves[:_MOST_PLIES_SPELT]) + " …" * (len(moves) > _MOST_PLIES_SPELT)
    return {"result": RESULTS[game["result"]], "moves": text}


def _final_position(game: Row) -> BoardDiagram:
    board, moves = _played(game)
    for move in moves:
        board.push(move)
    players = " against ".join(game[side] or "?" for side in ("white", "black"))
    return BoardDiagram(board.fen(), moves[-1].uci() if moves else None, f"The end of {players}")


def _position(row: Row) -> "tuple[chess.Board, chess.Move | None]":
    import chess

    from corpus_assets.chess.encodings.decoding import decode_move

    board = chess.Board(None, chess960=row["chess960"])
    board.turn, board.ep_square = row["white_to_move"], row["en_passant"]
    for square, piece in enumerate(memoryview(row["state"]).cast("b")):
        if piece:
            board.set_piece_at(square, chess.Piece(abs(piece), (piece > 0) == board.turn))
    board.castling_rights = row["castling"] & 0xFF | row["castling"] >> 8 << 56
    board.halfmove_clock, board.fullmove_number = row["halfmove_clock"], row["fullmove_number"]
    if row.get("action") is None:
        return board, None
    return board, chess.Move.from_uci(decode_move(row["action"], board))


def _position_spelt(row: Row, _: object) -> Row:
    board, move = _position(row)
    result = _OUTCOMES[row["result"]]
    return {
        "state": board.fen(),
        "action": move and f"{row['action']} ({board.san(move)})",
        "result": result and f"{row['result']} (a {result} for the mover)",
    }


def _before_the_move(row: Row) -> BoardDiagram:
    board, move = _position(row)
    if move is None:
        return BoardDiagram(board.fen(), None, f"{'White' if board.turn else 'Black'} to move")
    return BoardDiagram(board.fen(), move.uci(), f"Before {board.variation_san([move])}")


def _with_the_best_move(row: Row) -> BoardDiagram:
    return BoardDiagram(_position(row)[0].fen(), row["best_move"], f"Best is {row['best_move']}")


def _last_evaluated(game: Row) -> BoardDiagram:
    return BoardDiagram(game["fens"][-1], game["moves"][-1], f"Scored {game['scores'][-1]}")


def _evaluated(row: Row) -> BoardDiagram:
    return BoardDiagram(row["fen"], row["move"], f"Scored {row['terminal'] or row['score']}")


def _opening(row: Row) -> BoardDiagram:
    return BoardDiagram(row["fen"], row["move"], f"{row['move']} in {row['games']:,} games")


def _puzzle_spelt(puzzle: Row, _: object) -> Row:
    import chess

    moves = [chess.Move.from_uci(move) for move in puzzle["solution"]]
    return {"solution": chess.Board(puzzle["fen"]).variation_san(moves)}


def _to_solve(puzzle: Row) -> BoardDiagram:
    side = "White" if puzzle["fen"].split()[1] == "w" else "Black"
    return BoardDiagram(puzzle["fen"], puzzle["previous_move"], f"{side} to move")


GAMES = Display((_RATINGS, _RESULTS, _LENGTHS), _game_spelt, _final_position, ("white", "black"))
POSITIONS = Display((), _position_spelt, _before_the_move)
LABELLED = Display((), lambda row, _: {"state": _position(row)[0].fen()}, _with_the_best_move)
EVALUATED_GAMES = Display((_RATINGS, _LENGTHS), diagram=_last_evaluated)
EVALUATIONS = Display((_SCORES,), diagram=_evaluated)
PUZZLES = Display((_PUZZLE_RATINGS, _SOLUTIONS), _puzzle_spelt, _to_solve)
OPENINGS = Display(diagram=_opening)
