"""A project with many small parts, and builds of it that get a signal at a chosen moment."""

import itertools
import os
import random
import signal
import subprocess
import sys
from dataclasses import replace

import dagster as dg

from corpus_assets.chess.pgn import blocks
from corpus_assets.cli.main import main
from corpus_assets.domains import domains
from corpus_assets.spec.methods import FromFiles
from corpus_assets_tests.forks import fork_module
from corpus_assets_tests.project import ILLEGAL, game

CONFIG = """
[sources.s]
kind = "pgn"
path = "in/*"
holdout = { validation = 0.2 }

[sources.t]
kind = "text"
path = "words.txt"
chunksize = 4000
words = {}
"""
_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "sqlite3.connect"}


def with_small_parts(kind, rows):
    def tables(options):
        first, *others = kind.tables(options)
        assert isinstance(first.method, FromFiles)
        return replace(first, method=replace(first.method, rows_per_part=rows)), *others

    return replace(kind, tables=tables)


def shrink(monkeypatch, rows=400):
    for name, kind in list(domains().kinds.items()):
        monkeypatch.setitem(domains().kinds, name, with_small_parts(kind, rows))
    monkeypatch.setattr(blocks.cut_blocks, "__defaults__", (70_000,))


def write_inputs(project, version, games=1500):
    rng = random.Random(version)
    text = "".join(ILLEGAL if rng.random() < 0.01 else game(f"{version}-{n}") for n in range(games))
    project.write("in/a.pgn", text)
    project.write(
        "words.txt", "".join(f"w{rng.randrange(50)} v{version} {n}\n" for n in range(900))
    )
    project.write("corpus.toml", CONFIG)


def contents(project):
    """Every file that is meant to last, and the rows of every view."""
    kept = {"_locks", "_manifests", "_kept", "_versions"}
    paths = (path.relative_to(project.lake.root) for path in project.lake.root.rglob("*"))
    files = {str(p) for p in paths if (project.lake.root / p).is_file() and p.parts[0] not in kept}
    files |= {
        str(path.relative_to(project.lake.root))
        for path in project.lake.root.glob("_manifests/**/*.*")
    }
    views = [
        "s.games",
        "s.positions",
        "s.rejects",
        "t.documents",
        "t.vocabulary",
        "t.word_sequences",
    ]
    return files, {view: project.rows(f"from {view}") for view in views}


def unfinished_runs(project):
    if not (project.folder / ".dagster/history").exists():
        return []
    with dg.DagsterInstance.local_temp(str(project.folder / ".dagster")) as instance:
        return [run.run_id for run in instance.get_runs() if not run.is_finished]


def build_until(change, sent=signal.SIGKILL, command=("build", "--jobs", "2")):
    """A command in a fork, which signals itself just before its nth change to any file.

    Returns how many changes it came to, and the exit status, negative for a signal.
    """
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with open(reader, "rb") as ticks:
            return len(ticks.read()), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    numbers = itertools.count(1)  # gives each number to one thread

    def count(event, arguments):
        if event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            os.write(writer, b".")
            if next(numbers) == change:
                os.kill(os.getpid(), sent)

    status = 99
    try:
        sys.argv = ["corpus", *command]
        sys.addaudithook(count)
        main()
    except SystemExit as ended:
        status = ended.code
    finally:
        os._exit(status)


def build_and_die(project, change):
    """Build in a fork that is killed before its nth rename or removal.

    It runs without Dagster, and returns whether all went well.
    """
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    numbers, status = itertools.count(1), 1

    def count(event, arguments):
        if event in ("os.rename", "os.remove") and next(numbers) == change:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(count)
        status = int(any(outcome.failure for outcome in project.build()))
    finally:
        os._exit(status)


def fork(project, *arguments, prepare=None):
    """Start `corpus` in a fork, which inherits the test's patches."""
    return fork_module(["corpus_assets", *arguments], project.folder, prepare=prepare)


def start(project, *arguments):
    """Start `corpus` in a new process. Clients of Dask and S3 do not survive a fork."""
    command = [sys.executable, "-m", "corpus_assets", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=project.folder, **pipes)
