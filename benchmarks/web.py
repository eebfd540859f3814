"""Cleaning, signatures and tokens beside their peers, and dedup's memory."""

import argparse
import gzip
import json
import math
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub
import numpy as np

from benchmarks.harness import at_least, at_most, build, build_on, join_copies, report

_ENGLISH = ["en/*.gz", "mixed/c4-*.gz", "mixed/dclm-*.gz", "mixed/dolma-*.gz", "mixed/mc4-en*.gz"]
_SOURCE = '[sources.bench]\nkind = "jsonl"\npath = "in*"\n'
_MORE_PEERS = {"rules": ["dolma"], "signatures": ["rensa", "rensa on shingles", "dupekit"]}
_OWN_ENVIRONMENTS = ("datatrove", "dolma")
_SHARDS = 4
_SENTENCES_PER_DOCUMENT, _SENTENCES_PER_LINE = 20, 4
_WORDS_PER_DOCUMENT, _DOCUMENTS_AT_ONCE = 30, 100_000


def measure_stages(unit: Path, texts: list[str], peers: Path, gigabytes: float, gpt2: str) -> None:
    """Ours is a whole `corpus build` process, on a lake that has `documents` already."""
    folder, size = unit.parent, sum(len(text.encode()) for text in texts) / 1e6
    stages = [
        ("rules", "clean = {}", "clean_documents", 100),
        # Without the language's model, which the peer's filters lack too.
        (
            "fineweb",
            'clean = { steps = ["gopher", "c4", "fineweb", "mask"], c4 = { end_marks = "" } }',
            "clean_documents",
            100,
        ),
        ("signatures", "dedup = {}", "signatures", 100),
        ("tokens", f"tokens = {{ tokenizer = {json.dumps(gpt2)} }}", "tokens", 15),
    ]
    copies = math.ceil(gigabytes * 1e3 / size)
    join_copies(unit, copies, folder / "in.json.gz")
    build(folder, _SOURCE)
    for name, settings, table, target in stages:
        ours = build_on(folder, _SOURCE + settings, f"bench.{table}", "--jobs", "1")
        build_on(folder, _SOURCE, "--prune")
        rate = copies * size / ours.cpu_seconds
        figures = {f"{name}: corpus build": rate, f"{name}: peak MB": ours.peak_bytes / 1e6}
        for peer, stage in {"datatrove": name, **{p: p for p in _MORE_PEERS.get(name, ())}}.items():
            python = peers / peer / "bin/python" if peer in _OWN_ENVIRONMENTS else sys.executable
            script = [python, Path(__file__).with_name("web_peers.py")]
            command = [*map(str, [*script, stage, unit, folder]), *[gpt2][: name == "tokens"]]
            theirs = size / float(subprocess.check_output(command, stderr=subprocess.DEVNULL))
            figures |= {f"{name}: {peer}": theirs, f"{name}: against {peer}": rate / theirs}
        report([figures], {f"{name}: against datatrove": at_least(target)})


def made_up_pages(texts: list[str]) -> Iterator[str]:
    """Yield documents of real sentences drawn at random, since dedup would remove copies."""
    sentences = [s for text in texts for s in re.findall(r"[A-Z][^.!?\n]{20,300}[.!?]", text)]
    random = np.random.default_rng(0)
    shape = _SENTENCES_PER_DOCUMENT // _SENTENCES_PER_LINE, _SENTENCES_PER_LINE
    while True:
        lines = random.integers(len(sentences), size=shape).tolist()
        yield "\n".join(" ".join(sentences[n] for n in line) for line in lines)


def english_pages(data: Path) -> tuple[bytes, list[str]]:
    """Read the English pages among the real files: as one gzip file, and as texts."""
    files = [path for pattern in _ENGLISH for path in sorted(data.glob(f"web/{pattern}"))]
    packed = b"".join(path.read_bytes() for path in files)
    return packed, [json.loads(line)["text"] for line in gzip.decompress(packed).splitlines()]


def measure_memory(folder: Path, documents: int) -> None:
    """Short random texts. Every fifth is one of another shard, with its last word changed."""

    def words(seed: int) -> np.ndarray:
        shape = _DOCUMENTS_AT_ONCE, _WORDS_PER_DOCUMENT, 5
        letters = np.random.default_rng(seed).integers(ord("a"), ord("z"), shape, np.uint8)
        letters[:, :, -1], letters[:, -1, -1] = ord(" "), ord("\n")
        return letters

    for block in range(math.ceil(documents / _DOCUMENTS_AT_ONCE)):
        letters = words(block + 1)
        letters[::5, :-1] = words(block)[::-5, :-1]
        with (folder / f"in{block % _SHARDS}.txt").open("ab") as file:
            file.write(letters.tobytes())
    built = build(folder, '[sources.bench]\nkind = "text"\npath = "in*"\ndedup = {}')
    name = f"dedup of {documents:,}: peak MB"
    figures = {name: built.peak_bytes / 1e6, "dedup: seconds on all cores": built.wall_seconds}
    figures["dedup: duplicates"] = built.tables["bench.duplicates"]["rows"]
    report([figures], {name: at_most(2000)})


def main() -> None:
    parts = ["stages", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("peers", type=Path, help="holds the environments `datatrove` and `dolma`")
    parser.add_argument("--gigabytes", type=float, default=1, help="of text")
    parser.add_argument("--documents", type=int, default=10_000_000, help="for dedup's memory")
    parser.add_argument("--only", choices=parts, action="append")
    given = parser.parse_args()
    packed, texts = english_pages(given.data)
    gpt2 = huggingface_hub.hf_hub_download("openai-community/gpt2", "tokenizer.json")
    print(f"{given.gigabytes} GB of text. Rates are MB of text per CPU-second.")
    for part in ["compile", *(given.only or parts)]:
        with TemporaryDirectory() as name:
            (unit := Path(name, "unit.json.gz")).write_bytes(packed)
            if part == "compile":
                stages = 'language = "en"\nclean = {}\ndedup = {}'
                build(unit.parent, _SOURCE.replace("in*", unit.name) + stages)
                build(unit.parent, _SOURCE.replace("in*", unit.name) + 'clean.recipe = "fineweb"')
            elif part == "stages":
                measure_stages(unit, texts, given.peers, given.gigabytes, gpt2)
            else:
                measure_memory(unit.parent, given.documents)


if __name__ == "__main__":
    main()
