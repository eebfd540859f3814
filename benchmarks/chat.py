"""Conversations to packed tokens in one build, beside a `transformers` loop that only tokenizes."""

import argparse
import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub

from benchmarks.harness import at_least, at_most, build, measured, report

_MODEL, _LENGTH = "HuggingFaceTB/SmolLM2-135M-Instruct", 2048
_SOURCE = """
[sources.bench]
kind = "chat"
path = "in.jsonl"
tokens = {{ tokenizer = {}, seq_length = {} }}
"""
# Its start-up is left out of its time, and ours is not.
_PEER = """
import json, sys
sys.path.insert(0, sys.argv[1])
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[2])
for path in sys.argv[3:]:
    for line in open(path, encoding="utf-8"):
        tokenizer.apply_chat_template(json.loads(line)["messages"])
"""
_TARGETS = {
    "times as fast as transformers": at_least(3),
    "percent of the rows filled": at_least(98),
    "peak MB at ten times the size": at_most(1000),
}


def write_conversations(data: Path, path: Path, count: int) -> None:
    """Write distinct conversations: Alpaca's questions and answers, their words shuffled."""
    records, rng = json.loads((data / "chat/alpaca.json").read_text()), random.Random(0)

    def message(role: str, text: str) -> dict[str, str]:
        rng.shuffle(words := text.split(" "))
        return {"role": role, "content": " ".join(words)}

    with path.open("w") as file:
        for number in range(count):
            record = rng.choice(records)
            question = f"{number}. {record['instruction']}\n\n{record['input']}".strip()
            messages = [message("user", question), message("assistant", record["output"])]
            file.write(json.dumps({"messages": messages}) + "\n")


def measure_round(folder: Path, config: str, peer: list[str]) -> dict[str, float]:
    built = build(folder, config, "--jobs", "1")
    theirs = measured([*peer, str(folder / "in.jsonl")])[0] - measured(peer)[0]
    (manifest,) = (folder / "lake/_manifests/bench/tokens").iterdir()
    counts = json.loads(manifest.read_text())["counts"]
    return {
        "corpus build, CPU seconds": built.cpu_seconds,
        "transformers, CPU seconds": theirs,
        "times as fast as transformers": theirs / built.cpu_seconds,
        "percent of the rows filled": 100 * counts["other"]["tokens"] / counts["rows"] / _LENGTH,
        "peak MB": built.peak_bytes / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("packages", help="a folder with transformers and its tokenizers")
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    model = huggingface_hub.snapshot_download(_MODEL, allow_patterns="*token*.json")
    config = _SOURCE.format(json.dumps(model), _LENGTH)
    peer = [sys.executable, "-c", _PEER, given.packages, model]
    with TemporaryDirectory() as name:
        write_conversations(given.data, path := Path(name, "in.jsonl"), 10)
        build(folder := path.parent, config)  # compiles the kernels
        write_conversations(given.data, path, given.conversations)
        report([measure_round(folder, config, peer) for _ in range(given.rounds)], _TARGETS)
        write_conversations(given.data, path, 10 * given.conversations)
        peak = build(folder, config, "--jobs", "1").peak_bytes
        report([{"peak MB at ten times the size": peak / 1e6}], _TARGETS)


if __name__ == "__main__":
    main()
