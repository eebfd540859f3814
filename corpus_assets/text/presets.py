"""Write published data sets of text as ordinary sections of corpus.toml."""

import gzip
import re
import zlib
from functools import partial
from typing import Any

from corpus_assets.config.templates import escape_braces, unescape_braces
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.domain import Choice, Preset
from corpus_assets.spec.kinds import Sections
from corpus_assets.util.messages import unknown

_HUB = "https://huggingface.co/datasets"
_C4_REVISION = "1ddc917116b730e1859edef32896ec5c16be51d0"
_C4_CITATION = (
    "Raffel et al., Exploring the Limits of Transfer Learning with a Unified Text-to-Text "
    "Transformer, JMLR 21(140), 2020"
)
# Each size takes so many train and validation shards, from the first on.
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
_BUSY_MINUTES = 30  # Common Crawl answers 503 to everyone while it is overloaded.
_FINEWEB_SAMPLES = ("10BT", "100BT", "350BT")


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
        paths = gzip.decompress(choice.read(listing, _BUSY_MINUTES)).decode().split()
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise DataError(f"{listing}: it is no packed list of files ({error}).") from None
    source = {
        "kind": "warc",
        "homepage": "https://commoncrawl.org/",
        "terms": "https://commoncrawl.org/terms-of-use",
        "citation": f"Common Crawl, {crawl}",
        "busy_minutes": _BUSY_MINUTES,
        "path": [f"{base}/{escape_braces(p)}" for p in paths[: int(choice.options["files"])]],
    }
    return {"sources": {choice.name: source}}


PRESETS = {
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
