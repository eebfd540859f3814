"""Tell files of games and of positions from other records, and find the keys that they need."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

from corpus_assets.chess.records.layouts import (
    GAME_FIELDS,
    PLACEMENT,
    STARTS_FENS,
    STARTS_GAMES_LIST,
    first_records,
    named,
)
from corpus_assets.chess.records.lichess import is_from_api
from corpus_assets.chess.tables.fen_kind import FEN
from corpus_assets.chess.tables.pgn_kind import PGN, suggest_unique
from corpus_assets.chess.tables.puzzles_kind import PUZZLES
from corpus_assets.spec.kinds import Suggestion, suggest_encoding
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.util.decoding import decode_file

_FEN = re.compile(rf"\s*{PLACEMENT}\s+[wb]\s")
_OPENING = re.compile(r'\s*(?:\[\w+ "|(?:1\.\s*)?(?:N|[a-h][12])?[a-h][34](?:\s|$))')
_EMPTY_MONTH = re.compile(rb"\s*\]\s*\}")
_MOVES = ("best_move", "bestmove", "bm", "move", "uci")
_SCORES = ("cp", "score", "eval", "evaluation", "centipawns")
_RESULTS = ("result", "outcome", "wdl")


def holds_games(start: bytes, file: BinaryIO | None) -> bool:
    """Tell whether a file's first records are games."""
    if (found := STARTS_GAMES_LIST.match(start)) and _EMPTY_MONTH.match(start, found.end()):
        return True
    return any(map(_is_game, _sampled(start, file)))


def holds_positions(start: bytes, file: BinaryIO | None) -> bool:
    """Tell whether a file's first records each hold a FEN, and are neither games nor puzzles."""
    records = _sampled(start, file)
    is_other = any(_is_game(own) or named(own, "moves") for own in records)
    field = _fen_field(records)  # In a table without a header, a FEN would be taken as its name.
    return field is not None and not (is_other or _FEN.match(field))


def suggest_for_games(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest `encoding` and `games.unique`."""
    yield from () if is_parquet(start) else suggest_encoding(start, file)
    yield from suggest_unique(start, file)


def suggest_for_positions(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest `encoding`, and the fields of a layout that is not known by its keys."""
    yield from () if is_parquet(start) else suggest_encoding(start, file)
    records = _sampled(start, file)
    if not (fen := _fen_field(records)) or "evals" in records[0] or "line" in records[0]:
        return
    names = records[0].keys()
    yield Suggestion("fen_field", fen)
    for key, usual in [
        ("move_field", _MOVES),
        ("score_field", _SCORES),
        ("result_field", _RESULTS),
    ]:
        if name := named(names, *usual):
            yield Suggestion(key, name)
    scores, results = (_numbers(records, named(names, *usual)) for usual in (_SCORES, _RESULTS))
    if named(names, *_SCORES) or results:
        doubt = 'The numbers are taken to be for White. If they are not, set score_for = "mover".'
        yield Suggestion("score_for", "white", doubt)
    if any(score % 1 for score in scores):
        yield Suggestion(
            "score_unit", "pawns", "The scores have fractions, and are taken as pawns."
        )
    if (0.5 in results) != (-1 in results):
        yield Suggestion("loss_result", 0 if 0.5 in results else -1)


def _sampled(start: bytes, file: BinaryIO | None) -> list[dict[str, Any]]:
    """Return a file's first records, unless they are documents, or it has no fields to look at."""
    head = b"" if is_parquet(start) else decode_file(start[:4096], errors="replace").encode()
    if STARTS_FENS.match(head) or any(kind.recognises(head) for kind in (PGN, FEN, PUZZLES)):
        return []
    return [own for own in first_records(start, file) if "text" not in own]


def _is_game(record: dict[str, Any]) -> bool:
    text = record.get(named(record, *GAME_FIELDS) or "")
    text = " ".join(map(str, text)) if isinstance(text, list) else text
    if is_from_api(record) or {"rules", "time_class"} <= record.keys():
        return True
    # Without players, a FEN and some moves may as well be a puzzle or a line of an opening.
    is_line = named(record, "fen") and not named(record, "white", "pgn")
    return bool(isinstance(text, str) and _OPENING.match(text) and not is_line)


def _fen_field(records: list[dict[str, Any]]) -> str | None:
    """Find a field that holds a FEN in most records. Prose may quote one now and then."""
    fields = (name for own in records for name, value in own.items() if _FEN.match(str(value)[:99]))
    found = [name for name, count in Counter(fields).items() if 2 * count >= len(records)]
    return named(found, "fen") or next(iter(found), None)


def _numbers(records: list[dict[str, Any]], field: str | None) -> set[float]:
    texts = (str(record.get(field or "")).strip() for record in records)
    return {float(text) for text in texts if re.fullmatch(r"[-+]?[0-9]+(?:\.[0-9]+)?", text)}
