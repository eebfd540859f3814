"""Measure how much faster two jobs are than one, on the work that runs in worker processes."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub

from benchmarks.chat import write_conversations
from benchmarks.formats import write_warc
from benchmarks.harness import at_least, build, report
from benchmarks.shards import jobs_round
from benchmarks.web import english_pages, made_up_pages

_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_pages(data: Path, path: Path, size: float) -> None:
    pages = made_up_pages(english_pages(data)[1])
    with path.open("w") as file:
        while file.tell() < size:
            file.write(json.dumps({"text": next(pages)}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    parser.add_argument("--rounds", type=int, default=1)
    given = parser.parse_args()
    model = huggingface_hub.snapshot_download(_CHAT_MODEL, allow_patterns="*token*.json")
    works = {
        "crawl": ('kind = "warc"', write_warc, 400e6),
        "fix_unicode": ('kind = "jsonl"\nclean = { steps = ["fix_unicode"] }', write_pages, 250e6),
        "chat": (
            f'kind = "chat"\ntokens = {{ tokenizer = {json.dumps(model)} }}',
            lambda data, path, size: write_conversations(data, path, int(size)),
            400_000,
        ),
    }
    for name, (keys, write, size) in works.items():
        config = f'[sources.bench]\npath = "in"\n{keys}\n'
        with TemporaryDirectory() as temporary:
            write(given.data, path := Path(temporary, "in"), size / 1000)
            build(path.parent, config)  # compiles the kernels, if need be
            write(given.data, path, size * given.scale)
            rounds = [jobs_round(path.parent, name, config) for _ in range(given.rounds)]
            report(rounds, {f"{name}: two jobs against one": at_least(1.6)})


if __name__ == "__main__":
    main()
