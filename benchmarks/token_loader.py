"""Shuffled batches of `tokens`, beside slices of a memory map and litdata's token loader."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub
import numpy as np

from benchmarks.chain import write_pages
from benchmarks.harness import at_least, build, join_copies, measured, report
from benchmarks.web import english_pages
from corpus_assets import Corpus
from corpus_assets.util.arrays import Array

_ROWS, _LENGTH, _DISTINCT_MEGABYTES = 32, 2048, 125
_LITDATA_CHUNK_ROWS = 8192  # as in its README
_CONFIG = """
[sources.bench]
kind = "jsonl"
path = "pages.json.gz"
tokens = {{ tokenizer = {}, seq_length = {} }}
"""


def _mapped(folder: Path) -> Array:
    return np.memmap(folder / "flat/train.bin", np.uint16, "r")


def _ours(folder: Path) -> Iterator[Array]:
    return (batch["input_ids"] for batch in Corpus(folder).loader("bench.tokens", _ROWS))


def _nanogpt(folder: Path) -> Iterator[Array]:
    """Take slices as its `get_batch` does, but only the inputs, and from a file mapped once."""
    random, ids = np.random.default_rng(0), _mapped(folder)
    for _ in range(len(ids) // (_ROWS * _LENGTH)):
        starts = random.integers(len(ids) - _LENGTH, size=_ROWS)
        yield np.stack([ids[start : start + _LENGTH].astype(np.int64) for start in starts])


def _litdata(folder: Path) -> Iterator[Array]:
    import litdata

    blocks = litdata.TokensLoader(_LENGTH)
    rows = litdata.StreamingDataset(str(folder / "litdata"), item_loader=blocks, shuffle=True)
    yield from litdata.StreamingDataLoader(rows, batch_size=_ROWS)


def _chunk(folder: Path, start: int) -> Iterator[Array]:
    yield np.array(_mapped(folder)[start : start + _LITDATA_CHUNK_ROWS * _LENGTH])


def write_for_peers(folder: Path) -> None:
    """Store the lake's tokens as each peer wants them, with 16 bits to a token and unpacked."""
    import litdata

    corpus = [sys.executable, "-m", "corpus_assets", "--config", str(folder)]
    measured([*corpus, "export", "bench.tokens", str(folder / "flat"), "--format", "nanogpt"])
    size = _LITDATA_CHUNK_ROWS * _LENGTH
    litdata.optimize(
        partial(_chunk, folder),
        list(range(0, len(_mapped(folder)), size)),
        str(folder / "litdata"),
        chunk_size=size,
        item_loader=litdata.TokensLoader(),
        num_workers=1,
        verbose=False,
    )


def _rate(epoch: Callable[[Path], Iterator[Array]], folder: Path) -> float:
    started = time.process_time()
    rows = sum(map(len, epoch(folder)))
    return rows * _LENGTH / 1e6 / (time.process_time() - started)


def measure_round(folder: Path) -> dict[str, float]:
    peers = {"a memory map": _rate(_nanogpt, folder), "litdata": _rate(_litdata, folder)}
    ours = _rate(_ours, folder)
    return {"ours": ours, **peers, **{f"against {p}": ours / rate for p, rate in peers.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--copies", type=int, default=4, help="of 125 MB of distinct pages")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    gpt2 = huggingface_hub.hf_hub_download("openai-community/gpt2", "tokenizer.json")
    with TemporaryDirectory() as name:
        write_pages(folder := Path(name), english_pages(given.data)[1], _DISTINCT_MEGABYTES)
        (unit := folder / "unit").write_bytes(b"".join(map(Path.read_bytes, folder.glob("in*"))))
        join_copies(unit, given.copies, folder / "pages.json.gz")
        build(folder, _CONFIG.format(json.dumps(gpt2), _LENGTH))
        write_for_peers(folder)
        print(f"{len(_mapped(folder)):,} tokens. Rates are million tokens per CPU-second.")
        rounds = [measure_round(folder) for _ in range(given.rounds)]
        report(rounds, {"against a memory map": at_least(0.3)})


if __name__ == "__main__":
    main()
