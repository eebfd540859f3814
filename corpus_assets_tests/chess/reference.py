"""The kernel's rows beside the same rows worked out with python-chess."""

import io
import json
import re

import chess
import chess.pgn
import pyarrow as pa
from chess.engine import Cp, Mate, PovScore

from corpus_assets.chess.pgn.blocks import PgnBlock
from corpus_assets.chess.pgn.games import parse_games
from corpus_assets.chess.tables.positions import positions_of
from corpus_assets.chess.tables.positions_table import COLUMNS
from corpus_assets.kernels.records import padded

_RESULTS = {"1-0": 1, "0-1": -1, "1/2-1/2": 0, "1/2": 0}
_TEXT_COLUMNS = {
    "Event": "event",
    "Site": "site",
    "White": "white",
    "Black": "black",
    "Opening": "opening",
    "TimeControl": "time_control",
    "Termination": "termination",
}


def parse(pgn):
    return parse_games(PgnBlock(padded(pgn.encode() if isinstance(pgn, str) else pgn)))


def only_game(pgn):
    parsed = parse(pgn)
    assert (parsed.records, parsed.rejects) == (1, [])
    return parsed.rows.to_pylist()[0]


def uci(moves):
    return " ".join(chess.Move(m % 64, m // 64 % 64, m // 4096 or None).uci() for m in moves)


def all_tags(row):
    columns = {tag: row[name] for tag, name in _TEXT_COLUMNS.items() if row[name] is not None}
    return columns | json.loads(row["tags"])


def kernel_positions(rows):
    """By game, without the id."""
    for index in range(len(rows)):
        (batch,) = rows.slice(index, 1).combine_chunks().to_batches()
        yield pa.table(positions_of(batch, [column.name for column in COLUMNS[1:]])).to_pylist()


class _QuietBuilder(chess.pgn.GameBuilder):
    """Passes over variations, whose mistakes do not count."""

    def begin_variation(self):
        return chess.pgn.SKIP

    def end_variation(self):
        pass

    def handle_error(self, error):
        self.game.errors.append(error)


def reference_games(text):
    handle = io.StringIO(text, newline=None)
    while game := chess.pgn.read_game(handle, Visitor=_QuietBuilder):
        yield game


def engine_score(node):
    """A cutechess comment's centipawns and moves to mate, for White."""
    found = re.match(r"([-+]?)(M?)([\d.]+)/\d+\s+[\d.]+s", " ".join(node.comments))
    if not found:
        return None, None
    sign = (-1 if found[1] == "-" else 1) * (1 if node.turn() == chess.BLACK else -1)
    if not found[2]:
        return sign * round(100 * float(found[3])), None
    plies_left = int(found[3]) - 1
    return None, sign * len(range(0, plies_left, 2)) or None


def reference_positions(game):
    board, rows = game.board(), []
    result = _RESULTS.get(game.headers["Result"])
    ratings = [game.headers.get(tag, "") for tag in ("BlackElo", "WhiteElo")]
    ratings = [int(rating) if rating.isdigit() else None for rating in ratings]
    clocks, score = [None, None], None
    for ply, node in enumerate(game.mainline()):
        mover, rights = board.turn, board.clean_castling_rights()
        rows.append(
            {
                "ply": ply,
                "state": state_of(board),
                "action": action_of(node.move),
                "result": result if mover or result is None else -result,
                "white_to_move": mover,
                "castling": (rights & 0xFF) + (rights >> 56 << 8),
                "en_passant": board.ep_square if board.has_legal_en_passant() else None,
                "halfmove_clock": board.halfmove_clock,
                "fullmove_number": board.fullmove_number,
                "chess960": board.chess960,
                "mover_elo": ratings[mover],
                "opponent_elo": ratings[not mover],
                "clock_ms": None if clocks[mover] is None else round(1000 * clocks[mover]),
                "eval_cp": score and score.pov(mover).score(),
                "eval_mate": score and score.pov(mover).mate(),
            }
        )
        has_eval = any("%eval" in comment for comment in node.comments)
        clocks[mover], score = node.clock(), node.eval() if has_eval else None
        cp, mate = engine_score(node)
        if not has_eval and (cp, mate) != (None, None):
            score = PovScore(Cp(cp) if mate is None else Mate(mate), chess.WHITE)
        board.push(node.move)
    return rows


def state_of(board):
    state = bytearray(64)
    for piece in chess.PIECE_TYPES:
        for color, value in [(board.turn, piece), (not board.turn, -piece % 256)]:
            for square in chess.scan_reversed(board.pieces_mask(piece, color)):
                state[square] = value
    return bytes(state)


def action_of(move):
    minor = [chess.KNIGHT, chess.BISHOP, chess.ROOK]
    if move.promotion not in minor:
        return 73 * move.from_square + move.to_square
    sideways = chess.square_file(move.to_square) - chess.square_file(move.from_square)
    return 73 * move.from_square + 64 + 3 * minor.index(move.promotion) + sideways + 1
