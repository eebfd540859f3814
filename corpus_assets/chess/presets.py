"""Write Lichess's published data sets as ordinary sections of corpus.toml."""

import re
from typing import Any

from corpus_assets.config.templates import expand_months
from corpus_assets.spec.domain import Choice, Preset
from corpus_assets.spec.kinds import Sections

_HUB = "https://huggingface.co/datasets"
_CITATION = "The Lichess open database, https://database.lichess.org/"
_MONTHLY_DUMP = re.compile(r"(.*lichess_db_\w+_)(\d{4}-(?:0[1-9]|1[0-2]))(\.pgn[.\w]*)")
_MONTHLY_PARQUET = re.compile(r"year=\d{4}/month=\d\d|standard-chess-games")
_NO_REPEATS = {"games": None}  # Lichess's months hold each game once, so `unique` is taken out.


def lichess_dumps(paths: list[str]) -> tuple[str, dict[str, Any]] | None:
    """Name a source of Lichess dumps, and give those of consecutive months a template."""
    dumps = [match for path in paths if (match := _MONTHLY_DUMP.fullmatch(path))]
    if len(dumps) < len(paths):
        return None
    months = sorted(dump[2] for dump in dumps)
    span = "..".join(dict.fromkeys([months[0], months[-1]]))
    if len({(dump[1], dump[3]) for dump in dumps}) == 1 and expand_months(span) == months:
        return "lichess", {
            "path": f"{dumps[0][1]}{{month}}{dumps[0][3]}",
            "months": span,
            **_NO_REPEATS,
        }
    return "lichess", {**_NO_REPEATS}


def lichess_parquet_files(paths: list[str]) -> tuple[str, dict[str, Any]] | None:
    """Name a source of the monthly Parquet files that Lichess has on Hugging Face."""
    return ("lichess", {**_NO_REPEATS}) if all(map(_MONTHLY_PARQUET.search, paths)) else None


def _lichess(choice: Choice) -> Sections:
    name, months, base = choice.name, choice.options["months"], choice.base
    base = base or "https://database.lichess.org/standard"
    source = {
        "kind": "pgn",
        "path": f"{base}/lichess_db_standard_rated_{{month}}.pgn.zst",
        "months": months,
        "tables": ["games"],  # the loader replays `positions`, of which a month would take 70 GB
        "homepage": "https://database.lichess.org/",
        "terms": "CC0",
        "citation": _CITATION,
    }
    return {"sources": {name: source}}


def _lichess_parquet(choice: Choice) -> Sections:
    repository = "Lichess/standard-chess-games"
    base = choice.base or f"hf://datasets/{repository}"
    source = {
        "kind": "games",
        "path": f"{base}/data/year={{year}}/month={{mm}}/*.parquet",
        "months": choice.options["months"],
        "tables": ["games"],
        "homepage": f"{_HUB}/{repository}",
        "terms": "CC0",
        "citation": _CITATION,
    }
    return {"sources": {choice.name: source}}


def _lichess_positions(choice: Choice) -> Sections:
    source = {
        "kind": "positions",
        "path": f"{choice.base or 'https://database.lichess.org'}/lichess_db_eval.jsonl.zst",
        "homepage": "https://database.lichess.org/#evals",
        "terms": "CC0",
        "citation": _CITATION,
    }
    return {"sources": {choice.name: source}}


def _lichess_evals(choice: Choice) -> Sections:
    name, months, base = choice.name, choice.options["months"], choice.base
    homepage = f"{_HUB}/mauricett/lichess_sf"
    source = {
        "kind": "fen",
        "path": f"{base or f'{homepage}/resolve/main'}/fen/{{year}}/{{mm}}/{{shard}}_fen.zst",
        "months": months,
        "shards": 4,
        "homepage": homepage,
        "terms": "CC0",
        "citation": f"mauricett/lichess_sf, from the Lichess open database, {homepage}",
    }
    return {"sources": {name: source}}


def _lichess_puzzles(choice: Choice) -> Sections:
    source = {
        "kind": "puzzles",
        "path": f"{choice.base or 'https://database.lichess.org'}/lichess_db_puzzle.csv.zst",
        "homepage": "https://database.lichess.org/#puzzles",
        "terms": "CC0",
        "citation": _CITATION,
    }
    return {"sources": {choice.name: source}}


PRESETS = {
    "lichess": Preset("months", "2023-01..2023-12", "lichess", _lichess),
    "lichess-parquet": Preset("months", "2023-01..2023-12", "lichess", _lichess_parquet),
    "lichess-positions": Preset(None, "", "evaluated", _lichess_positions),
    "lichess-evals": Preset("months", "2023-01..2023-12", "evals", _lichess_evals),
    "lichess-puzzles": Preset(None, "", "puzzles", _lichess_puzzles),
}
