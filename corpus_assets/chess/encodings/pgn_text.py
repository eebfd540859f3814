"""Write rows of `games` as PGN, laid out as the Lichess database is."""

import json
import re
from collections.abc import Iterator

import pyarrow as pa

from corpus_assets.chess.encodings.games import written
from corpus_assets.chess.pgn.headers import TEXT_COLUMNS
from corpus_assets.chess.rules.replay import Games
from corpus_assets.chess.tables.display import RESULTS
from corpus_assets.spec.display import Row

_ROSTER = ("Event", "Site", "Date", "Round", "White", "Black", "Result")
_NOTES = ("evals_cp", "evals_mate", "clocks_ms")
_GAMES_AT_ONCE = 1024
_REPEAT_MARK = re.compile(r"#\d+$")


def as_pgn(games: pa.RecordBatch) -> Iterator[str]:
    """Yield the PGN text of each game, with its tags, clocks and evaluations."""
    for start in range(0, len(games), _GAMES_AT_ONCE):
        some = games.slice(start, _GAMES_AT_ONCE)
        rows = some.select([*TEXT_COLUMNS.values(), "tags", "result", *_NOTES]).to_pylist()
        for game, moves in zip(rows, written(Games.of(some), "pgn").to_pylist(), strict=True):
            movetext = _annotated(game, moves) if any(map(game.get, _NOTES)) else moves
            yield f"{_tags(game)}\n{f'{movetext} '.lstrip()}{RESULTS[game['result']]}\n\n"


def _tags(game: Row) -> str:
    """Write the tags that a game came with. Required tags that it lacked are not made up."""
    tags = {tag: game[name] for tag, name in TEXT_COLUMNS.items() if game[name] is not None}
    tags |= json.loads(game["tags"]) | {"Result": RESULTS[game["result"]]}
    if game["start_fen"]:
        tags |= {"SetUp": "1", "FEN": game["start_fen"]}
    # A repeated tag, stored as NAME#2, would start a new game if it did not follow the first.
    pairs = [(_REPEAT_MARK.sub("", name), text) for name, text in tags.items()]
    firsts = dict.fromkeys([*_ROSTER, *(name for name, _ in pairs)])
    places = {name: place for place, name in enumerate(firsts)}
    pairs.sort(key=lambda pair: places[pair[0]])
    escaped = ((name, text.replace("\\", "\\\\").replace('"', '\\"')) for name, text in pairs)
    return "".join(f'[{name} "{text}"]\n' for name, text in escaped)


def _annotated(game: Row, moves: str) -> str:
    words, notes = (
        list[str](),
        zip(*(game[name] or [None] * len(moves) for name in _NOTES), strict=False),
    )
    number = ""
    for word in moves.split():
        if word[0].isdigit():
            number = word
        elif words[-1].endswith("}"):  # Black's move after a comment gets its number again
            words.append(f"{number}..")
        words.append(word)
        if not word[0].isdigit() and (comment := _comment(*next(notes))):
            words.append(comment)
    return " ".join(words)


def _comment(centipawns: int | None, mate: int | None, clock_ms: int | None) -> str:
    commands = ""
    if mate is not None:
        commands += f"[%eval #{mate}] "
    elif centipawns is not None:
        commands += f"[%eval {centipawns / 100:.2f}] "
    if clock_ms is not None:
        seconds, rest = divmod(clock_ms, 1000)
        fraction = f".{rest:03d}".rstrip("0") if rest else ""
        commands += (
            f"[%clk {seconds // 3600}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{fraction}] "
        )
    return commands and f"{{ {commands}}}"
