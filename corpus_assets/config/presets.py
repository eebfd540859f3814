"""Write published data sets as ordinary sections of corpus.toml."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from corpus_assets.errors import ConfigError
from corpus_assets.util.messages import unknown

Sections = dict[str, dict[str, dict[str, Any]]]  # "sources" or "mixes", then by name

_HUB = "https://huggingface.co/datasets"
_C4_REVISION = "1ddc917116b730e1859edef32896ec5c16be51d0"
_C4_CITATION = (
    "Raffel et al., Exploring the Limits of Transfer Learning with a Unified Text-to-Text "
    "Transformer, JMLR 21(140), 2020"
)
# The first train and validation shards.
_MC4_SHARDS = {
    "micro": (2, 1),
    "tiny": (100, 1),
    "small": (250, 1),
    "medium": (500, 2),
    "large": (750, 3),
    "full": (1024, 4),
}
_WITH_ENGLISH = "_en_nl"
MC4_SIZES = [*_MC4_SHARDS, *(size + _WITH_ENGLISH for size in _MC4_SHARDS)]


@dataclass(frozen=True)
class Preset:
    """A preset writes the sections of a public data set, given the value of one option."""

    option: str  # the one that it needs
    example: str
    default_name: str
    # From the source's name, the option's value, and what replaces the published folder.
    sections: Callable[[str, str, str | None], Sections]


def _lichess(name: str, months: str, base: str | None) -> Sections:
    base = base or "https://database.lichess.org/standard"
    source = {
        "kind": "pgn",
        "path": f"{base}/lichess_db_standard_rated_{{month}}.pgn.zst",
        "months": months,
        "tables": ["games"],  # the loader replays `positions`, of which a month would take 70 GB
        "homepage": "https://database.lichess.org/",
        "terms": "CC0",
        "citation": "The Lichess open database, https://database.lichess.org/",
    }
    return {"sources": {name: source}}


def _lichess_evals(name: str, months: str, base: str | None) -> Sections:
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


def _mc4_nl(name: str, size: str, base: str | None) -> Sections:
    if size not in MC4_SIZES:
        raise ConfigError(unknown("size", size, MC4_SIZES))
    shards = dict(
        zip(("train", "validation"), _MC4_SHARDS[size.removesuffix(_WITH_ENGLISH)], strict=True)
    )

    def source(
        language: str, dataset: str, folder: str, train: str, validation: str
    ) -> dict[str, Any]:
        start = base or f"{_HUB}/{dataset}/resolve/{folder}"
        return {
            "kind": "jsonl",
            "language": language,
            "homepage": f"{_HUB}/{dataset}",
            "terms": "ODC-By",
            "citation": _C4_CITATION,
            "path": {"train": f"{start}/{train}", "validation": f"{start}/{validation}"},
            "shards": shards,
        }

    dutch = source(
        *("nl", "yhavinga/mc4_nl_cleaned", "main/mc4_nl_cleaned"),
        "train/c4-nl-cleaned.tfrecord-{shard:05d}-of-01024.json.gz",
        "validation/c4-nl-validation-cleaned.tfrecord-{shard:05d}-of-00004.json.gz",
    )
    if not size.endswith(_WITH_ENGLISH):
        return {"sources": {name: dutch}}
    english = source(
        *("en", "allenai/c4", f"{_C4_REVISION}/en"),
        "c4-train.{shard:05d}-of-01024.json.gz",
        "c4-validation.{shard:05d}-of-00008.json.gz",
    )
    other, mix = ("en", "en_nl") if name == "nl" else (f"{name}_en", f"{name}_en_nl")
    # Stopping with the shorter language keeps the mix half and half.
    tables = {f"{name}.documents": 1, f"{other}.documents": 1}
    return {
        "sources": {name: dutch, other: english},
        "mixes": {mix: {"stop": "first", "tables": tables}},
    }


PRESETS = {
    "lichess": Preset("months", "2023-01..2023-12", "lichess", _lichess),
    "lichess-evals": Preset("months", "2023-01..2023-12", "evals", _lichess_evals),
    "mc4-nl": Preset("size", "tiny", "nl", _mc4_nl),
}
