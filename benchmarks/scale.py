"""What thousands of partitions cost: one source of 2,048 shards, and another of 160 months."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_most, report

_MONTHS = [f"{2013 + number // 12}-{number % 12 + 1:02d}" for number in range(160)]
_CONFIG = """
[sources.web]
kind = "jsonl"
path = "{base}web/{{shard:05d}}.jsonl"
shards = {shards}
schedule = "@daily"

[sources.chess]
kind = "pgn"
path = "{base}chess/{{month}}.pgn"
months = "{months[0]}..{months[159]}"
schedule = "@daily"
"""
_GAME = '[Event "{0}"]\n[Date "{1}.01"]\n[Result "1-0"]\n\n1. e4 e5 2. Nf3 1-0\n'
_LOAD = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        sys.exit(f"The definitions asked the network: {arguments}")
sys.addaudithook(refuse)
from corpus_assets.definitions import defs
defs.get_repository_def().load_all_definitions()
"""
# In a new process, as a code server's first tick is. Later ones have the manifests parsed.
_TICK = """
import sys, time
import dagster as dg
from corpus_assets.definitions import defs
repository, instance = defs.get_repository_def(), dg.DagsterInstance.get()
build = dg.build_sensor_context if "sensor" in sys.argv[1] else dg.build_schedule_context
find = repository.get_sensor_def if "sensor" in sys.argv[1] else repository.get_schedule_def
settings, definition = {"repository_def": repository}, find(sys.argv[1])
for _ in range(int(sys.argv[2])):
    settings["cursor"] = definition.evaluate_tick(build(instance, **settings)).cursor
started = time.monotonic()
definition.evaluate_tick(build(instance, **settings))
print(time.monotonic() - started)
"""
_TARGETS = {
    "a tiny partition, first hundred": at_most(1),
    "a tiny partition, last hundred": at_most(1),
    "loading the definitions": at_most(5),
    "the same, with URLs": at_most(5),
    "corpus --help": at_most(0.5),
    "corpus pin": at_most(5),
    "corpus status": at_most(10),
    "corpus build, with nothing to do": at_most(10),
    "a tick of the lake's sensor": at_most(10),
    "the same, with nothing changed": at_most(1),
    "a tick of a schedule": at_most(10),
    "a tick of the backfill sensor": at_most(10),
}


def write_project(folder: Path, shards: int) -> None:
    for name in ("web", "chess"):
        (folder / name).mkdir()
    for shard in range(shards):
        (folder / f"web/{shard:05d}.jsonl").write_text(f'{{"text": "Page {shard}."}}\n')
    for month in _MONTHS:
        (folder / f"chess/{month}.pgn").write_text(_GAME.format(month, month.replace("-", ".")))
    for name, base in [("corpus.toml", ""), ("urls.toml", "http://127.0.0.1:9/")]:
        (folder / name).write_text(_CONFIG.format(base=base, shards=shards, months=_MONTHS))


def run(folder: Path, *arguments: str, **variables: str) -> tuple[float, str]:
    """Wall seconds, and the output."""
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    command, started = [sys.executable, *arguments], time.monotonic()
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - started, done.stdout


def corpus(folder: Path, *arguments: str) -> float:
    return run(folder, "-m", "corpus_assets", *arguments)[0]


def tick(folder: Path, name: str, earlier_ticks: int = 0) -> float:
    home = str(folder / ".dagster")
    return float(run(folder, "-c", _TICK, name, str(earlier_ticks), DAGSTER_HOME=home)[1])


def build_hundred(folder: Path, first_shard: int, months: list[str]) -> float:
    """Seconds for each of 90 shards and 10 months, start-up included."""
    keys = [*(f"{first_shard + number:05d}" for number in range(90)), *months]
    return corpus(folder, "build", *(f"--partition={key}" for key in keys)) / len(keys)


def measure(folder: Path, shards: int) -> dict[str, float]:
    write_project(folder, shards)
    corpus(folder, "build", "--partition=00090", f"--partition={_MONTHS[10]}")  # compiles kernels
    figures = {"a tiny partition, first hundred": build_hundred(folder, 0, _MONTHS[:10])}
    middle = [*(f"{shard:05d}" for shard in range(shards - 90)), *_MONTHS[:-10]]
    corpus(folder, "build", *(f"--partition={key}" for key in middle))
    # While some partitions are missing, so that there is a run to launch.
    figures["a tick of a schedule"] = tick(folder, "web_schedule")
    figures["a tick of the backfill sensor"] = tick(folder, "corpus_backfill_sensor")
    figures["a tiny partition, last hundred"] = build_hundred(folder, shards - 90, _MONTHS[-10:])
    return figures | {
        "loading the definitions": run(folder, "-c", _LOAD)[0],
        "the same, with URLs": run(folder, "-c", _LOAD, CORPUS_CONFIG="urls.toml")[0],
        "corpus --help": min(corpus(folder, "--help") for _ in range(3)),
        "corpus status": corpus(folder, "status"),
        "corpus build, with nothing to do": corpus(folder, "build"),
        "a tick of the lake's sensor": tick(folder, "corpus_lake_sensor"),
        "the same, with nothing changed": tick(folder, "corpus_lake_sensor", earlier_ticks=2),
        "corpus pin": corpus(folder, "pin", "run"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=2048, help="at least 181")
    shards = parser.parse_args().shards
    print(f"{shards:,} shards and {len(_MONTHS)} months. Times are wall seconds.", flush=True)
    with TemporaryDirectory() as folder:
        report([measure(Path(folder), shards)], _TARGETS)


if __name__ == "__main__":
    main()
