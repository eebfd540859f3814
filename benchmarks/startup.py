"""A build of one tiny file, beside importing the libraries that any build needs."""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_most, build, measured, report

_IMPORTS = [sys.executable, "-c", "import dagster, duckdb, numba, pyarrow.parquet"]
_FILES = {
    "pgn": '[Result "1-0"]\n\n1. e4 e5 1-0\n',
    "text": "One line.\n",
    "jsonl": '{"text": "A"}',
}


def measure_round(folder: Path, kind: str) -> dict[str, float]:
    """The first build of a project also has to create Dagster's databases."""
    config = f'[sources.bench]\nkind = "{kind}"\npath = "in.{kind}"\n'
    (folder / f"in.{kind}").write_text(_FILES[kind])
    shutil.rmtree(folder / ".dagster", ignore_errors=True)
    before, first, later = measured(_IMPORTS)[0], build(folder, config), build(folder, config)
    imports = (before + measured(_IMPORTS)[0]) / 2
    return {
        f"{kind}: the imports, CPU seconds": imports,
        f"{kind}: a build against the imports": later.cpu_seconds / imports,
        f"{kind}: the same in a new project": first.cpu_seconds / imports,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    for kind in _FILES:
        with TemporaryDirectory() as name:
            _, *taken = (measure_round(Path(name), kind) for _ in range(1 + rounds))  # one compiles
            report(taken, {name: at_most(2.5) for name in taken[0] if "seconds" not in name})


if __name__ == "__main__":
    main()
