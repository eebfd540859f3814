"""Measure what a shard costs, and how much faster two jobs build many gzip shards than one."""

import argparse
import gzip
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import huggingface_hub

from benchmarks.harness import at_least, at_most, build, measured, report
from benchmarks.web import english_pages, made_up_pages

_SOURCE = '[sources.bench]\nkind = "jsonl"\npath = "{}/*"\n'
_CHAIN = 'language = "en"\nclean = {{}}\ndedup = {{}}\ntokens = {{ tokenizer = {} }}'
_IMPORTS = [sys.executable, "-c", "import dagster, duckdb, numba, pyarrow.parquet"]
_FEW, _MANY, _SIDE_BY_SIDE = 2, 100, 40
_TARGETS = {
    "a shard: percent of the imports": at_most(25),
    "documents: two jobs against one": at_least(1.7),
    "tokens: two jobs against one": at_least(1.6),
}


def _write(folder: Path, pages: Iterator[str], shards: int, megabytes: float) -> None:
    folder.mkdir()
    for shard in range(shards):
        with gzip.open(folder / f"{shard:03d}.json.gz", "wb", compresslevel=1) as file:
            while file.tell() < megabytes * 1e6 / shards:
                file.write(json.dumps({"text": next(pages)}).encode() + b"\n")


def _cost_round(folder: Path) -> dict[str, float]:
    # The imports are timed before, between and after, since a machine's speed drifts.
    timed, builds = [measured(_IMPORTS)[0]], []
    for shards in (_FEW, _MANY):
        builds.append(build(folder, _SOURCE.format(shards), "--jobs", "1").cpu_seconds)
        timed.append(measured(_IMPORTS)[0])
    (few, many), imports = builds, mean(timed)
    shard = (many - few) / (_MANY - _FEW)
    return {
        f"{_FEW} shards: CPU seconds": few,
        f"{_MANY} shards: CPU seconds": many,
        "the imports: CPU seconds": imports,
        "a shard: CPU milliseconds": 1000 * shard,
        "a shard: percent of the imports": 100 * shard / imports,
    }


def jobs_round(folder: Path, name: str, config: str) -> dict[str, float]:
    one, two = (build(folder, config, "--jobs", jobs) for jobs in "12")
    return {
        f"{name}: one job, wall seconds": one.wall_seconds,
        f"{name}: two jobs, wall seconds": two.wall_seconds,
        f"{name}: two jobs against one": one.wall_seconds / two.wall_seconds,
        f"{name}: peak MB with two jobs": two.peak_bytes / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--rounds", type=int, default=3, help="of all but the build to tokens")
    parser.add_argument("--no-tokens", action="store_true", help="skip that build")
    arguments = parser.parse_args()
    texts, rounds = english_pages(arguments.data)[1], range(arguments.rounds)
    gpt2 = huggingface_hub.hf_hub_download("openai-community/gpt2", "tokenizer.json")
    chain, source = _CHAIN.format(json.dumps(gpt2)), _SOURCE.format(_SIDE_BY_SIDE)
    with TemporaryDirectory() as name:
        folder = Path(name)
        for shards, megabytes in [(1, 1), (_FEW, 500), (_MANY, 500), (_SIDE_BY_SIDE, 2000)]:
            _write(folder / str(shards), made_up_pages(texts), shards, megabytes)
        build(folder, _SOURCE.format(1) + chain)  # compiles the kernels, if need be
        report([_cost_round(folder) for _ in rounds], _TARGETS)
        report([jobs_round(folder, "documents", source) for _ in rounds], _TARGETS)
        if not arguments.no_tokens:
            report([jobs_round(folder, "tokens", source + chain)], _TARGETS)


if __name__ == "__main__":
    main()
