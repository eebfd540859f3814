"""Write published data sets as ordinary sections of corpus.toml."""

import gzip
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from corpus_assets.config.templates import escape_braces, unescape_braces
from corpus_assets.errors import ConfigError, DataError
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


_CRAWL = re.compile(r"CC-MAIN-\d{4}-\d{2}")
_FINEWEB_SAMPLES = ("10BT", "100BT", "350BT")


class Choice(NamedTuple):
    """A choice holds what `corpus add` was told for a preset."""

    name: str  # of the source
    options: Mapping[str, str]
    base: str | None  # what replaces the published folder
    read: Callable[[str], bytes]  # a small file, by its path or URL


@dataclass(frozen=True)
class Preset:
    """A preset writes the sections of a public data set, given the value of its option."""

    option: str | None  # None if it takes only --base-url
    example: str
    default_name: str
    sections: Callable[[Choice], Sections]
    defaults: Mapping[str, str] = field(default_factory=dict)  # of the options that may be left out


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
        "citation": "The Lichess open database, https://database.lichess.org/",
    }
    return {"sources": {name: source}}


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
        "citation": "The Lichess open database, https://database.lichess.org/",
    }
    return {"sources": {choice.name: source}}


def _mc4_nl(choice: Choice) -> Sections:
    name, size, base = choice.name, choice.options["size"], choice.base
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


def _fineweb(dataset: str, choice: Choice) -> Sections:
    size = choice.options["size"].upper().removeprefix("SAMPLE-")
    if size not in _FINEWEB_SAMPLES and not _CRAWL.fullmatch(size):
        raise ConfigError(unknown("size", size, [*_FINEWEB_SAMPLES, "CC-MAIN-2024-10"]))
    if (choice.base or "").startswith(("http://", "https://")):
        raise ConfigError(
            "Plain HTTP cannot list files. For a mirror of Hugging Face, set HF_ENDPOINT."
        )
    start = choice.base or f"hf://datasets/HuggingFaceFW/{dataset}"
    source = {
        "kind": "parquet",
        "path": f"{start}/{'sample' if size in _FINEWEB_SAMPLES else 'data'}/{size}/*.parquet",
        "language": "en",
        "homepage": f"{_HUB}/HuggingFaceFW/{dataset}",
        "terms": "ODC-By",
        "citation": "Penedo et al., The FineWeb Datasets, NeurIPS 2024",
    }
    return {"sources": {choice.name: source}}


def _common_crawl(choice: Choice) -> Sections:
    crawl, base = choice.options["crawl"].upper(), choice.base or "https://data.commoncrawl.org"
    if not _CRAWL.fullmatch(crawl):
        raise ConfigError(f"{crawl!r} names no crawl. Write it as CC-MAIN-2024-22.")
    form = "wet" if choice.options["wet"] else "warc"
    listing = f"{unescape_braces(base)}/crawl-data/{crawl}/{form}.paths.gz"
    try:
        paths = gzip.decompress(choice.read(listing)).decode().split()
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise DataError(f"{listing}: it is no packed list of files ({error}).") from None
    source = {
        "kind": "warc",
        "homepage": "https://commoncrawl.org/",
        "terms": "https://commoncrawl.org/terms-of-use",
        "citation": f"Common Crawl, {crawl}",
        "path": [f"{base}/{escape_braces(p)}" for p in paths[: int(choice.options["files"])]],
    }
    return {"sources": {choice.name: source}}


PRESETS = {
    "lichess": Preset("months", "2023-01..2023-12", "lichess", _lichess),
    "lichess-evals": Preset("months", "2023-01..2023-12", "evals", _lichess_evals),
    "lichess-puzzles": Preset(None, "", "puzzles", _lichess_puzzles),
    "mc4-nl": Preset("size", "tiny", "nl", _mc4_nl),
    **{
        name: Preset(
            "size", "10BT", name.replace("-", "_"), partial(_fineweb, name), {"size": "10BT"}
        )
        for name in ("fineweb", "fineweb-edu")
    },
    "commoncrawl": Preset(
        "crawl", "CC-MAIN-2024-22", "commoncrawl", _common_crawl, {"files": "10", "wet": ""}
    ),
}
