"""Give a game from Lichess's API the tags and the movetext that Lichess's PGN has for it."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WINS = {"white": "1-0", "black": "0-1"}
# A game without a winner is drawn if it ended in one of these ways, and else has no result.
_DRAWN = ("draw", "stalemate", "timeout", "outoftime", "insufficientMaterialClaim", "variantEnd")
_TERMINATIONS = {
    **dict.fromkeys(["created", "started"], "Unterminated"),
    **dict.fromkeys(["aborted", "noStart"], "Abandoned"),
    **dict.fromkeys(["timeout", "outoftime"], "Time forfeit"),
    **dict.fromkeys(["mate", "resign", "draw", "stalemate", "variantEnd"], "Normal"),
    "insufficientMaterialClaim": "Insufficient material",
    "cheat": "Rules infraction",
}


def is_from_api(record: Mapping[str, Any]) -> bool:
    """Tell whether a record has the layout of Lichess's API."""
    return isinstance(record.get("players"), Mapping) and "id" in record and "createdAt" in record


def as_tags(game: Mapping[str, Any]) -> Mapping[str, Any]:
    """Flatten a game of Lichess's API. Any other record stays as it is."""
    if not is_from_api(game):
        return game
    if not game.get("moves") and game.get("pgn"):
        return {"pgn": game["pgn"], "Rated": game.get("rated")}
    began, status, speed = _time(game["createdAt"]), game.get("status"), game.get("speed") or ""
    clock, opening = game.get("clock"), game.get("opening") or {}
    mode = {True: "Rated ", False: "Casual "}.get(game.get("rated"), "")  # type: ignore[arg-type]
    return {
        "Event": f"{mode}{speed[:1].upper()}{speed[1:]}".strip() + " game",
        "Site": f"https://lichess.org/{game['id']}",
        "Result": _WINS.get(game.get("winner") or "", "1/2-1/2" if status in _DRAWN else "*"),
        "UTCDate": f"{began:%Y.%m.%d}",
        "UTCTime": f"{began:%H:%M:%S}",
        **_player("White", game["players"].get("white") or {}),
        **_player("Black", game["players"].get("black") or {}),
        "Variant": game.get("variant"),
        "FEN": game.get("initialFen"),
        "ECO": opening.get("eco"),
        "Opening": opening.get("name"),
        "TimeControl": f"{clock['initial']}+{clock['increment']}" if clock else "-",
        "Termination": status and _TERMINATIONS.get(status, "Unknown"),
        "Rated": game.get("rated"),
        "Status": status,
        "Tournament": game.get("tournament") or game.get("arenaTour") or game.get("swissTour"),
        "movetext": None if _lacks_its_moves(game) else _movetext(game),
    }


def _lacks_its_moves(game: Mapping[str, Any]) -> bool:
    """Tell whether a game was played to its end, and exported with `moves=false`."""
    return game.get("moves") is None and game.get("status") in ("mate", "resign", *_DRAWN)


def _time(given: Any) -> datetime:
    """Read milliseconds, or the time that a client such as berserk has made of them."""
    if not isinstance(given, str | datetime):
        return _EPOCH + timedelta(milliseconds=given)
    time = datetime.fromisoformat(given) if isinstance(given, str) else given
    return time.astimezone(UTC) if time.tzinfo else time


def _player(side: str, player: Mapping[str, Any]) -> dict[str, Any]:
    user, level, change = player.get("user") or {}, player.get("aiLevel"), player.get("ratingDiff")
    name = user.get("name") or player.get("name") or player.get("userId") or "Anonymous"
    return {
        side: name if level is None else f"lichess AI level {level}",
        f"{side}Elo": player.get("rating"),
        f"{side}RatingDiff": None if change is None else f"{int(change):+d}",
        f"{side}Title": user.get("title") if level is None else "BOT",
    }


def _movetext(game: Mapping[str, Any]) -> str:
    moves, words = (game.get("moves") or "").split(), []
    clocks, evals = ((game.get(key) or [])[: len(moves)] for key in ("clocks", "analysis"))
    for move, centiseconds, scores in zip_longest(moves, clocks, evals):
        notes, scores = "", scores or {}
        if scores.get("mate") is not None:
            notes = f"[%eval #{int(scores['mate'])}]"
        elif scores.get("eval") is not None:
            notes = f"[%eval {scores['eval'] / 100:.2f}]"
        if centiseconds is not None:
            notes += f"[%clk {centiseconds / 100:.2f}]"
        words.append(f"{move} {{{notes}}}" if notes else move)
    return " ".join(words)
