"""Parse one block of PGN text into rows of `games` and rejects."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.options import DateOrder, PgnOptions
from corpus_assets.chess.pgn import scan as faults
from corpus_assets.chess.pgn.blocks import PgnBlock, overlong_game
from corpus_assets.chess.pgn.book_plies import with_book_plies
from corpus_assets.chess.pgn.engine_comments import read_engine_comments
from corpus_assets.chess.pgn.headers import read_headers
from corpus_assets.chess.pgn.ids import game_ids
from corpus_assets.chess.pgn.scan import HANDED_BACK, NO_RESULT, SOUND, Refusal, Scan
from corpus_assets.chess.pgn.scanner import scan_games
from corpus_assets.chess.pgn.tag_values import ECO_CODES, SPEEDS
from corpus_assets.chess.pgn.windows_text import Utf8Text
from corpus_assets.chess.rules.board import NO_MOVE, new_board, play
from corpus_assets.chess.rules.fen import (
    STANDARD_FEN,
    has_mirrored_castling,
    is_surely_possible,
    needs_chess960,
    set_start,
)
from corpus_assets.chess.rules.san import resolve_san
from corpus_assets.kernels.jit import kernel, signed, unsigned
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.util.arrays import (
    Array,
    allocate,
    as_arrow,
    nullable,
    numbers_of,
    offsets_of,
    string_buffers,
    texts_of,
)

_REFUSALS = {
    faults.CUT_IN_TAG: Refusal("truncated", "the game breaks off inside a tag"),
    faults.CUT_IN_COMMENT: Refusal("truncated", "a comment is never closed"),
    faults.CUT_IN_VARIATION: Refusal("truncated", "a variation is never closed"),
    faults.CUT_BEFORE_RESULT: Refusal("truncated", "the game breaks off before its result"),
    faults.RESULT_CONFLICT: Refusal(
        "result_conflict", "the Result tag and the movetext give different results"
    ),
    faults.UNSUPPORTED_VARIANT: Refusal(
        "unsupported_variant", "the Variant tag names neither standard chess nor Chess960"
    ),
}
_DEFAULT_OPTIONS = PgnOptions()
_MEANS_STANDARD_START = texts_of(["", "?", STANDARD_FEN])
_SPEED_NAMES, _ECO_NAMES = texts_of(SPEEDS), texts_of(ECO_CODES)


def parse_games(block: PgnBlock, options: PgnOptions = _DEFAULT_OPTIONS) -> Parsed:
    """Return a row for each sound game of a block, and a reject for each other game."""
    utf8 = Utf8Text.of(block.text)
    return _parse_scanned(block._replace(text=utf8.text), utf8, scan_games(utf8.text), options)


def parse_delimited(block: PgnBlock, bounds: Array, options: PgnOptions) -> Parsed | None:
    """Parse a block of UTF-8, or return None unless one game lies between each two bounds."""
    scan = scan_games(block.text)
    starts = scan.games["start"]
    if len(starts) != len(bounds) - 1 or ((starts < bounds[:-1]) | (starts >= bounds[1:])).any():
        return None
    return _parse_scanned(block, Utf8Text(block.text, []), scan, options)


def _parse_scanned(block: PgnBlock, utf8: Utf8Text, scan: Scan, options: PgnOptions) -> Parsed:
    games, limit = scan.games, options.max_record_bytes
    if (is_overlong := games["end"] - games["start"] > limit).any():
        raise overlong_game(block.offset + int(games["start"][is_overlong.argmax()]), limit)
    _mark_cut_off_ending(games, block)
    texts = read_headers(block.text, scan)
    doubts = _read_odd_moments(games, texts["tags"], options.date_order) | utf8.doubts(scan)
    fens = _without_standard_start(texts["start_fen"])
    moves = allocate(len(scan.plies), np.uint16)
    _resolve_moves(games, scan.plies, string_buffers(fens), new_board(), moves)

    handed_back = np.flatnonzero(games["fault"] == HANDED_BACK).tolist()
    texts["start_fen"], refusals = _replay_in_python(block.text, scan, handed_back, fens, moves)
    is_kept = games["fault"] == SOUND
    rejects = [
        _reject(block.text, games, row, refusals.get(row) or _REFUSALS[games["fault"][row]])
        for row in np.flatnonzero(~is_kept).tolist()
    ]
    if len(commented := np.flatnonzero(games["may_have_engine_comments"] & is_kept)):
        texts["tags"] = _read_engine_games(block.text, scan, commented, texts)
    rows = pa.table(texts | _typed_columns(scan, moves, texts))
    kept = rows.filter(as_arrow(is_kept)) if rejects else rows
    return Parsed(len(games), kept, rejects, {"games_via_python_chess": len(handed_back)}, doubts)


def _mark_cut_off_ending(games: Array, block: PgnBlock) -> None:
    """Mark a file's last game as cut off if it lacks a result, unlike the game before."""
    if not block.is_last or len(games) == 0:
        return
    has_result = [block.follows_result, *(games["movetext_result"][-2:] != NO_RESULT)]
    if has_result[-2] and not has_result[-1] and games["fault"][-1] == SOUND:
        games["fault"][-1] = faults.CUT_BEFORE_RESULT


def _read_odd_moments(
    games: Array, tags: pa.Array, order: DateOrder | None
) -> dict[str, tuple[int, str]]:
    """Fill in the dates that the kernel could not read, and warn of the first ambiguous one."""
    rows = np.flatnonzero(games["played_at_ms"] == faults.ODD_MOMENT)
    if len(rows) == 0:
        return {}
    from corpus_assets.chess.pgn.dates import moment_of_tags

    doubts: dict[str, tuple[int, str]] = {}
    for row, text in zip(rows.tolist(), tags.take(rows).to_pylist(), strict=True):
        moment_ms, doubt = moment_of_tags(text, order)
        games["played_at_ms"][row] = faults.NULL_64 if moment_ms is None else moment_ms
        if doubt:
            doubts.setdefault("date", (row + 1, doubt))
    return doubts


def _without_standard_start(fens: pa.Array) -> pa.Array:
    if fens.null_count == len(fens):
        return fens
    fens = pc.utf8_trim_whitespace(fens)
    is_standard = pc.is_in(fens, _MEANS_STANDARD_START).to_numpy(zero_copy_only=False)
    return fens.take(pa.array(np.arange(len(fens)), mask=is_standard))


@kernel
def _resolve_moves(
    games: Array, plies: Array, fens: tuple[Array, Array], boards: Array, moves: Array
) -> None:
    """Play through each sound game. A game that is not surely legal is left to python-chess."""
    board = boards[0]
    fen_offsets, fen_text = fens
    for row in range(len(games)):
        game = games[row]
        if game.fault != SOUND:
            continue
        fen_start, fen_end = signed(fen_offsets[row]), signed(fen_offsets[row + 1])
        is_set = set_start(board, fen_text, fen_start, fen_end)
        if fen_end > fen_start:
            if not (is_set and is_surely_possible(board)):
                game.fault = HANDED_BACK
                continue
            if not game.chess960 and needs_chess960(board):
                if not has_mirrored_castling(board):  # so the castling rights may just be stale
                    game.fault = HANDED_BACK
                    continue
                game.chess960 = True
        board.chess960 = game.chess960
        for index in range(game.first_ply, game.end_ply):
            move = resolve_san(board, signed(plies[unsigned(index)].description))
            if move == NO_MOVE:
                game.fault = HANDED_BACK
                break
            moves[unsigned(index)] = move
            play(board, move)


def _replay_in_python(
    text: Array, scan: Scan, rows: list[int], fens: pa.Array, moves: Array
) -> tuple[pa.Array, dict[int, Refusal]]:
    """Complete the games that python-chess accepts. Return all FENs, and refusals by row."""
    if not rows:
        return fens, {}
    from corpus_assets.chess.pgn.fallback import replay  # most builds never need python-chess

    start_fens, refusals = fens.to_pylist(), {}
    for row in rows:
        game = scan.games[row]
        span = slice(game["first_ply"], game["end_ply"])
        tokens = [text[ply["start"] : ply["end"]].tobytes() for ply in scan.plies[span]]
        outcome = replay(start_fens[row], bool(game["chess960"]), tokens)
        if isinstance(outcome, Refusal):
            refusals[row] = outcome
        else:
            start_fens[row], game["chess960"], moves[span] = outcome
            game["fault"] = SOUND
    return _without_standard_start(pa.array(start_fens, pa.string())), refusals


def _read_engine_games(
    text: Array, scan: Scan, rows: Array, texts: dict[str, pa.Array]
) -> pa.Array:
    """Fill in the scores and clocks of these games, and return all tags with their book plies."""
    is_black = pc.match_substring_regex(texts["start_fen"].take(rows), r"^\S+ b").fill_null(False)
    book_plies = np.empty(len(rows), np.int32)
    read_engine_comments(text, scan.games, scan.plies, rows, numbers_of(is_black), book_plies)
    return with_book_plies(texts["tags"], rows, book_plies)


def _reject(text: Array, games: Array, row: int, refusal: Refusal) -> RejectedRecord:
    start, end = games["start"][row], games["end"][row]
    return RejectedRecord.of(row + 1, *refusal, text[start:end].tobytes())


def _typed_columns(scan: Scan, moves: Array, texts: dict[str, pa.Array]) -> dict[str, pa.Array]:
    games = scan.games
    plies = (games["end_ply"] - games["first_ply"]).astype(np.int32)
    return {
        "record": as_arrow(np.arange(1, len(games) + 1)),
        "game_id": as_arrow(game_ids(games, moves, texts)),
        "white_elo": nullable(games["white_elo"]),
        "black_elo": nullable(games["black_elo"]),
        "result": nullable(games["result"]),
        "played_at": nullable(games["played_at_ms"]).view(pa.timestamp("ms")).cast("timestamp[us]"),
        "speed": _SPEED_NAMES.take(nullable(games["speed"])),
        "eco": _ECO_NAMES.take(nullable(games["eco"])),
        **{name: as_arrow(games[name]) for name in ("chess960", "white_is_bot", "black_is_bot")},
        "rated": nullable(games["rated"]).cast(pa.bool_()),
        "plies": as_arrow(plies),
        "moves": pa.ListArray.from_arrays(as_arrow(offsets_of(plies)), as_arrow(moves)),
        "clocks_ms": _per_ply(scan, "clock_ms", games["has_clocks"], plies),
        "evals_cp": _per_ply(scan, "eval_cp", games["has_evals_cp"], plies),
        "evals_mate": _per_ply(scan, "eval_mate", games["has_evals_mate"], plies),
    }


def _per_ply(scan: Scan, field: str, present: Array, plies: Array) -> pa.Array:
    """Gather a field of the plies into a list per game, or null for a game without any value."""
    offsets = offsets_of(plies * present)
    values = allocate(offsets[-1], scan.plies.dtype[field])
    _gather(scan.plies[field], scan.games, offsets, values)
    return pa.ListArray.from_arrays(as_arrow(offsets), nullable(values), mask=as_arrow(~present))


@kernel
def _gather(per_ply: Array, games: Array, offsets: Array, values: Array) -> None:
    for row in range(len(games)):
        start, first_ply = offsets[row], games[row].first_ply
        for ply in range(offsets[row + 1] - start):
            values[unsigned(start + ply)] = per_ply[unsigned(first_ply + ply)]
