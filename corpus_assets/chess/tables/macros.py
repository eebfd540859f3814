"""Declare what SQL gets for the chess tables: macros, and functions that run kernels.

No macro calls another, so that they also work in a catalog that is attached under any name.
"""

from corpus_assets.spec.domain import SqlFunction
from corpus_assets.util.imports import deferred


def _square(number: str) -> str:
    return f"chr((97 + {number} % 8)::INTEGER) || (1 + {number} // 8 % 8)"


def _uci(move: str) -> str:
    promotion = f"['', '', 'n', 'b', 'r', 'q'][1 + {move} // 4096]"
    return f"{_square(move)} || {_square(f'{move} // 64')} || {promotion}"


def _piece(square: str) -> str:
    """Return SQL for the byte stored for a square, in which the opponent's pawn is 255."""
    return f"('0x' || substr(hex(state), 2 * ({square}) + 1, 2))::INTEGER"


_ORIGIN, _PLANE = "(action // 73)", "(action % 73)"
_UNDERPROMOTED_ON = f"({_ORIGIN} + ({_PLANE} - 64) % 3 + if({_ORIGIN} > 31, 7, -9))"
_ACTION = f"""{_square(_ORIGIN)} || CASE
    WHEN {_PLANE} > 63 THEN {_square(_UNDERPROMOTED_ON)} || 'nbr'[1 + ({_PLANE} - 64) // 3]
    WHEN {_PLANE} // 8 IN (0, 7) AND state IS NOT NULL AND {_piece(_ORIGIN)} = 1
        THEN {_square(_PLANE)} || 'q'
    ELSE {_square(_PLANE)} END"""

# From a8, rank by rank. Seen from Black's side, the mover's pieces are the lower-case ones.
_LETTERS = f"""array_to_string([
    if(white_to_move, 'kqrbnp1PNBRQK', 'KQRBNP1pnbrqk')[1 + ({_piece("xor(place, 56)")} + 6) % 256]
    || if(place % 8 = 7 AND place < 63, '/', '') FOR place IN range(64)], '')"""
_BOARD = _LETTERS
for _gap in range(8, 1, -1):
    _BOARD = f"replace({_BOARD}, '{'1' * _gap}', '{_gap}')"

MACROS = {
    "uci": f"(move) AS {_uci('move')}",
    "uci_moves": f"(moves) AS coalesce(array_to_string([{_uci('m')} FOR m IN moves], ' '), '')",
    "action_uci": f"(action, state := NULL::BLOB) AS {_ACTION}",
    "board_fen": f"(state, white_to_move) AS {_BOARD}",
}
_GAME = ("USMALLINT[]", "VARCHAR")  # `moves` and `start_fen`


_reached_at = deferred("chess.tables.sql_functions:reached_at")
_fen_keys = deferred("chess.positions.keys:fen_keys")
_fen_at = deferred("chess.tables.sql_functions:fen_at")
_san_moves = deferred("chess.tables.sql_functions:san_moves")
# DuckDB counts a function's parameters, so each is spelt out.
FUNCTIONS = {
    "reached_at": SqlFunction((*_GAME, "VARCHAR"), "INTEGER", lambda m, s, f: _reached_at(m, s, f)),
    "reached_pattern": SqlFunction(
        (*_GAME, "VARCHAR"), "INTEGER", lambda m, s, f: _reached_at(m, s, f, is_pattern=True)
    ),
    "position_key": SqlFunction(("VARCHAR",), "UBIGINT", lambda fens: _fen_keys(fens)),
    "fen_at": SqlFunction((*_GAME, "BIGINT"), "VARCHAR", lambda m, s, ply: _fen_at(m, s, ply)),
    "san_moves": SqlFunction(_GAME, "VARCHAR", lambda m, s: _san_moves(m, s)),
}
