"""The whole text chain in one build, beside DuckDB's COPY of the same files to Parquet."""

import argparse
import gzip
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub

from benchmarks.harness import at_most, build, measured, report
from benchmarks.web import english_pages, made_up_pages

_SHARDS = 4
_SOURCE = """
[sources.bench]
kind = "jsonl"
path = "in*.json.gz"
language = "en"
unstored = ["clean_documents", "unique_documents"]
clean = {{}}
dedup = {{}}
tokens = {{ tokenizer = {} }}
"""
_TARGETS = {"against COPY": at_most(6), "the lake against its gzip input": at_most(2.3)}


def write_pages(folder: Path, texts: list[str], megabytes: float) -> None:
    """Write distinct pages with C4's three fields."""
    pages, size = enumerate(made_up_pages(texts)), 0
    for shard in range(_SHARDS):
        with gzip.open(folder / f"in{shard}.json.gz", "wb", compresslevel=6) as file:
            while size < megabytes * 1e6 * (shard + 1) / _SHARDS:
                number, text = next(pages)
                url = f"https://example{number % 9973}.org/pages/{number}"
                record = {"text": text, "timestamp": "2019-04-25T12:57:54Z", "url": url}
                size += file.write(json.dumps(record).encode() + b"\n")


def measure_round(folder: Path, config: str) -> dict[str, float]:
    def copy() -> float:
        with TemporaryDirectory() as out:
            peer = [sys.executable, "-m", "benchmarks.text_peers", "DuckDB"]
            return measured([*peer, str(folder / "in*.json.gz"), out])[0]

    before, built = copy(), build(folder, config, "--jobs", "1")
    theirs, tables = (before + copy()) / 2, built.tables
    lake = sum(path.stat().st_size for path in (folder / "lake").rglob("*") if path.is_file())
    kept, read = (tables[f"bench.{name}"]["rows"] for name in ("unique_documents", "documents"))
    return {
        "corpus build, CPU seconds": built.cpu_seconds,
        "DuckDB's COPY, CPU seconds": theirs,
        "against COPY": built.cpu_seconds / theirs,
        "the lake against its gzip input": lake / tables["bench.raw"]["bytes"],
        "percent of documents kept": 100 * kept / read,
        "peak MB": built.peak_bytes / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--megabytes", type=float, default=500, help="of unpacked input")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    _, texts = english_pages(given.data)
    gpt2 = huggingface_hub.hf_hub_download("openai-community/gpt2", "tokenizer.json")
    config = _SOURCE.format(json.dumps(gpt2))
    with TemporaryDirectory() as name:
        write_pages(folder := Path(name), texts, 1)
        build(folder, config)  # compiles the kernels
        write_pages(folder, texts, given.megabytes)
        report([measure_round(folder, config) for _ in range(given.rounds)], _TARGETS)


if __name__ == "__main__":
    main()
