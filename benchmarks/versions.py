"""What versions cost: undoing an edit, a large diff, and tracing a late step."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.harness import at_most, report
from corpus_assets import Corpus

_ROWS = """
[sources.web]
kind = "parquet"
path = "rows/"
[tables.web.marked]
sql = "select file, record, doc_id, split, text || '{mark}' as text from web.documents"
partitioned = true
"""
_TARGETS = {
    "undoing an edit, seconds": at_most(10),
    "a diff, peak MB": at_most(1000),
    "the last batch_at, against the first batch": at_most(1.5),
    "the last trace, against the first batch": at_most(1.5),
}


def corpus(folder: Path, *arguments: str) -> tuple[float, float, bytes]:
    """Run a command, and return its wall seconds, its peak megabytes and its output."""
    command, started = [sys.executable, "-m", "corpus_assets", *arguments], time.monotonic()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        process.returncode = status
    if status:
        sys.exit(f"corpus {' '.join(arguments)} failed.")
    return time.monotonic() - started, usage.ru_maxrss / 1000, printed


def seconds_of(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def measure_rows(folder: Path, rows: int) -> dict[str, float]:
    (folder / "rows").mkdir()
    for file in range(10):
        texts = f"SELECT 'Page {file} ' || md5(range::VARCHAR) AS text FROM range({rows // 10})"
        duckdb.execute(f"COPY ({texts}) TO ?", [str(folder / f"rows/{file}.parquet")])

    def build(mark: str) -> float:
        (folder / "corpus.toml").write_text(_ROWS.format(mark=mark))
        return corpus(folder, "build")[0]

    figures = {"the first build, seconds": build(".")}
    build("!")
    seconds, megabytes, printed = corpus(folder, "diff", "web.marked", "--json")
    if json.loads(printed)["changed"] != rows:
        sys.exit(f"The diff is wrong: {printed!r}")
    figures |= {"undoing an edit, seconds": build("."), "a diff, seconds": seconds}
    loader = Corpus(folder).loader("web.marked")
    first, last = seconds_of(lambda: next(iter(loader))), len(loader) - 1
    time.sleep(2)  # The loader's thread is still reading ahead.
    return figures | {
        "a diff, peak MB": megabytes,
        "the last batch_at, against the first batch": seconds_of(lambda: loader.batch_at(last))
        / first,
        "the last trace, against the first batch": seconds_of(lambda: loader.trace(last)) / first,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        report([measure_rows(Path(folder), given.rows)], _TARGETS)


if __name__ == "__main__":
    main()
