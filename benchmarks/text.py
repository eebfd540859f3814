"""JSON Lines, plain text, evaluated games and words, each as a whole process beside its peers."""

import argparse
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.chain import write_pages
from benchmarks.floors import unpacking_seconds, writing_seconds
from benchmarks.harness import Build, at_least, at_most, build, join_copies, measured, report
from benchmarks.web import english_pages
from corpus_assets.inputs.unpacking import members
from corpus_assets.util.workers import Workers

_DISTINCT_MEGABYTES = 125


@dataclass(frozen=True)
class Work:
    name: str
    files: str  # a glob in the folder of real data, of which copies are joined
    joined_name: str
    settings: str
    peers: dict[str, float | None]  # with how many times faster we have to be
    gigabytes: float = 1  # of unpacked input


WORKS = [
    Work(
        "json",
        "web/en/*.json.gz",
        "in.json.gz",
        'kind = "jsonl"',
        {"DuckDB": 1.1, "Polars": 1.05, "datasets json": 1.1, "datatrove": 6},
        gigabytes=2,
    ),
    Work("lines", "text/2701-0.txt", "in.txt", 'kind = "text"', {"datasets text": 3}),
    Work("fen", "fen/2023/*/*.zst", "in.zst", 'kind = "fen"', {"readline-and-split loop": None}),
    Work("words", "words/*.txt", "in.txt", 'kind = "text"\nwords = {}', {"split-and-dict loop": 5}),
]


def unpacked_bytes(path: Path) -> int:
    with path.open("rb") as file:
        return sum(len(chunk) for member in members(file, Workers(1)) for chunk in member.content)


def build_work(work: Work, folder: Path, jobs: int) -> Build:
    config = f'[sources.bench]\npath = "{work.joined_name}"\n{work.settings}\n'
    return build(folder, config, "--jobs", str(jobs))


def measure_round(work: Work, path: Path, megabytes: float) -> dict[str, float]:
    ours = build_work(work, path.parent, jobs=1).cpu_seconds
    figures = {f"{work.name}: corpus build": megabytes / ours}
    figures[f"{work.name}: share of unpacking"] = unpacking_seconds(path) / ours
    figures[f"{work.name}: share of the Parquet write"] = writing_seconds(path.parent) / ours
    for peer in work.peers:
        with TemporaryDirectory() as out:
            theirs, _ = measured(
                [sys.executable, "-m", "benchmarks.text_peers", peer, str(path), out]
            )
        figures[f"{work.name}: {peer}"] = megabytes / theirs
        figures[f"{work.name}: against {peer}"] = theirs / ours
    return figures


def measure(work: Work, arguments: argparse.Namespace, folder: Path) -> None:
    data, gigabytes, rounds = arguments.data, arguments.scale * work.gigabytes, arguments.rounds
    unit = folder / "unit"
    files = sorted(data.glob(work.files))
    if work.name == "json":  # of so few pages, DuckDB would write only a dictionary
        write_pages(folder, english_pages(data)[1], _DISTINCT_MEGABYTES)
        files = sorted(folder.glob("in?.json.gz"))
    unit.write_bytes(b"".join(path.read_bytes() for path in files))
    size = unpacked_bytes(unit)
    copies, path = math.ceil(gigabytes * 1e9 / size), folder / work.joined_name
    join_copies(unit, 1, path)
    build_work(work, folder, jobs=1)  # compiles the kernels, if this install has not yet
    join_copies(unit, copies, path)
    targets = {f"{work.name}: against {peer}": at_least(n) for peer, n in work.peers.items() if n}
    print(f"{work.name}: {gigabytes} GB")
    report([measure_round(work, path, copies * size / 1e6) for _ in range(rounds)], targets)
    if arguments.no_memory:
        return
    join_copies(unit, math.ceil(10 * copies / work.gigabytes), path)
    name = f"{work.name}: peak MB at {10 * arguments.scale} GB, two jobs"
    report([{name: build_work(work, folder, jobs=2).peak_bytes / 1e6}], {name: at_most(1000)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes of the inputs")
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many")
    parser.add_argument("--only", choices=[work.name for work in WORKS], action="append")
    parser.add_argument("--no-memory", action="store_true", help="skip the largest input")
    arguments = parser.parse_args()
    print("Rates are MB of unpacked input per CPU-second.")
    for work in WORKS:
        if not any(arguments.data.glob(work.files)):
            parser.error(f"no file matches {arguments.data / work.files}")
        if work.name in (arguments.only or [work.name]):
            with TemporaryDirectory() as folder:
                measure(work, arguments, Path(folder))


if __name__ == "__main__":
    main()
