"""Divide a block of PGN text into games. This pass knows the syntax and nothing of chess."""

from corpus_assets.chess.pgn.comments import scan_comment
from corpus_assets.chess.pgn.forfeits import end_at_forfeit
from corpus_assets.chess.pgn.game_starts import opens_movetext
from corpus_assets.chess.pgn.movetext import scan_movetext
from corpus_assets.chess.pgn.scan import NO_RESULT, SOUND, Scan
from corpus_assets.chess.pgn.spaces import wide_space
from corpus_assets.chess.pgn.tag_pairs import FULL, opens_header, scan_header
from corpus_assets.chess.rules.notation import new_memo
from corpus_assets.kernels.cache import awaits_compiling
from corpus_assets.kernels.jit import kernel, outlined
from corpus_assets.kernels.lexing import (
    IS_LINE_END,
    OPEN_COMMENT,
    PADDING,
    SPACE,
    at,
    is_in,
)
from corpus_assets.util.arrays import Array, Record

_PADDING_LENGTH = len(PADDING)


def scan_games(text: Array) -> Scan:
    """Scan PGN text that ends in PADDING."""
    room = 64 + len(text) // 16
    # An empty text skips the kernel, so that the later passes can be compiled without waiting.
    has_text = len(text) > _PADDING_LENGTH
    while True:
        scan = Scan.with_room_for(room)
        count = _scan(text, scan.games, scan.tags, scan.plies, new_memo()) if has_text else 0
        if count != FULL:
            games = scan.games[:count]
            plies = int(games["end_ply"][-1]) if count else 0
            return Scan(games, scan.tags, scan.plies[:plies])
        room *= 3


def scanner_awaits_compiling() -> bool:
    """Tell whether the next scan has to compile its kernel."""
    return awaits_compiling(_scan)


@kernel
def _scan(text: Array, games: Array, tags: Array, plies: Array, memo: Array) -> int:
    length = len(text) - _PADDING_LENGTH
    position, count, tag_count, ply_count = 0, 0, 0, 0
    while True:
        if count == len(games):
            return FULL
        game = games[count]
        position = _next_game(text, position, length, game, plies[0])
        if position >= length:
            return count
        game.start, game.fault, game.movetext_result = position, SOUND, NO_RESULT
        game.first_tag = game.end_tag = tag_count
        game.first_ply = game.end_ply = ply_count
        game.has_clocks = game.has_evals_cp = game.has_evals_mate = False
        game.may_have_engine_comments = False
        position = scan_header(text, position, length, game, tags)
        if position != FULL:
            position = scan_movetext(text, position, length, game, plies, memo)
        if position == FULL:
            return FULL
        if game.movetext_result == NO_RESULT:
            end_at_forfeit(text, position, game, tags, plies)
        game.end, tag_count, ply_count = position, game.end_tag, game.end_ply
        count += 1


@outlined
def _next_game(text: Array, position: int, length: int, game: Record, ply: Record) -> int:
    """Pass the text between two games. A game starts with a tag, or else with moves."""
    is_line_start = True
    while position < length:
        if at(text, position) <= SPACE or wide_space(text, position):
            is_line_start |= is_in(IS_LINE_END, text, position)
            position += max(wide_space(text, position), 1)
        elif opens_header(text, position, length) or (
            is_line_start and opens_movetext(text, position)
        ):
            break
        elif is_line_start and at(text, position) == OPEN_COMMENT:
            position, _ = scan_comment(text, position + 1, length, game, ply, False)
        else:
            is_line_start = False
            position += 1
    return position
