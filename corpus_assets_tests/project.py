"""A user's project in a temporary folder, and the ways to build and look at it."""

import json
import math
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple
from unittest.mock import patch

import pytest
import tomlkit

from corpus_assets import Corpus
from corpus_assets.chess.options import PositionsOptions
from corpus_assets.chess.tables.pgn_kind import GAMES
from corpus_assets.chess.tables.positions_table import positions_table
from corpus_assets.cli.main import main
from corpus_assets.config import load_config
from corpus_assets.config.kinds import KINDS
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog, Pace
from corpus_assets.lake.commits import settle
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.build.outcomes import Notes
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.status import status_of
from corpus_assets.pipeline.plan.tasks import plan_tasks
from corpus_assets.util.streams import Stream
from corpus_assets.util.workers import Workers


def game(event="Test", moves="1. e4 e5 2. Nf3", result="1-0", **tags):
    tags = {"Event": event, "Site": event, "Result": result, **tags}
    header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return f"{header}\n{moves} {result}\n\n"


def games(count, prefix="g"):
    return "".join(game(f"{prefix}{number}") for number in range(count))


ILLEGAL = game("Illegal", "1. e4 e5 2. Ke3")
POSITIONS = positions_table(PositionsOptions(), GAMES)


_WATCHERS, _SHARED = [], {}


def _tell_watchers(event, arguments):
    if _WATCHERS and event == "open" and not isinstance(arguments[0], int):
        for watcher in _WATCHERS:
            watcher(Path(os.fsdecode(arguments[0])), bool(arguments[2] & os.O_WRONLY))


sys.addaudithook(_tell_watchers)


@contextmanager
def watching_files(watcher):
    """Call `watcher(path, is_written)` before Python opens any file. It may raise an error."""
    _WATCHERS.append(watcher)
    try:
        yield
    finally:
        _WATCHERS.remove(watcher)


class Ran(NamedTuple):
    code: int
    out: str
    err: str


class Project:
    def __init__(self, folder, capfd):
        self.folder, self._capfd = folder, capfd
        self.lake = Lake(folder / "lake", folder / "lake")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def declare(self, path, top=None, **settings):
        """Make `s` the only source. `top` are the keys outside it."""
        source = {"kind": "pgn", "path": path, **settings}
        self.write("corpus.toml", tomlkit.dumps({**(top or {}), "sources": {"s": source}}))

    def listing(self):
        return Inputs.of(config := load_config(self.folder)).list(config.source("s"))

    def build(self, jobs=1, force=False, observer=None):
        """The pipeline without Dagster, which is ten times quicker. Returns the outcomes."""
        config, outcomes = load_config(self.folder), []
        catalog = Catalog(config, Lake.of(config), Pace(due_at=math.inf))  # written once, below
        with Workers(jobs) as workers:
            builder = Builder(
                Inputs.of(config), catalog.lake, catalog, workers, observer or Notes()
            )
            status = status_of(config, builder.inputs, builder.lake, config.sources)
            for task in plan_tasks(status, set(status.partitions), force):
                for address in task.addresses:
                    outcomes.append(builder.materialize(status.graph, address, force))
                    if not outcomes[-1].manifest:
                        break
        if any(outcome.seconds is not None for outcome in outcomes):
            settle(catalog)
        return outcomes

    def share(self, fill):
        """Become a copy of the project that `fill(project)` writes, which is built only once."""
        if fill not in _SHARED:
            _SHARED[fill] = first = Project(Path(mkdtemp(dir=self.folder.parent)), None)
            fill(first)
            first.rebuilt()
        shutil.copytree(_SHARED[fill].folder, self.folder, dirs_exist_ok=True)
        return self

    def attempt(self, asset, source="s"):
        """Only this asset's first partition, whatever its upstream's state. Returns the failure."""
        builder = Builder.of(config := load_config(self.folder), Workers(1), Notes())
        graph = Graph.of(config, builder.inputs, builder.lake, [source])
        table = config.assets[f"{source}.{asset}"]
        return builder.materialize(
            graph, table.address(next(iter(graph.partitions(table))).id)
        ).failure

    def rebuilt(self, **options):
        """Build, which has to succeed, and name what was written."""
        outcomes = self.build(**options)
        assert [outcome.failure for outcome in outcomes if outcome.failure] == []
        return [str(outcome.address) for outcome in outcomes if outcome.seconds is not None]

    def failure(self, **options):
        (failure,) = (outcome.failure for outcome in self.build(**options) if outcome.failure)
        return failure

    def corpus(self, *arguments):
        self._capfd.readouterr()
        with patch.object(sys, "argv", ["corpus", *arguments]), pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *self._capfd.readouterr())

    def start_materializing(self, select, partition, env=None):
        command = [sys.executable, "-m", "dagster", "asset", "materialize"]
        command += ["-m", "corpus_assets.definitions", "--select", select, "--partition", partition]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=env, **pipes)

    def materialize(self, select, partition, env=None):
        command = self.start_materializing(select, partition, env)
        out, err = command.communicate()
        return Ran(command.returncode, out, err)

    def python(self, script):
        command = [sys.executable, "-c", f"from corpus_assets import Corpus; {script}"]
        done = subprocess.run(command, capture_output=True, text=True)
        return Ran(done.returncode, done.stdout, done.stderr)

    def status(self):
        return json.loads(self.corpus("status", "--json").out)["tables"]

    def rows(self, query):
        return Corpus(self.folder).sql(query).fetchall()

    def records(self, query):
        return Corpus(self.folder).sql(query).to_arrow_table().to_pylist()

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def parquet_files(self, table="*"):
        return sorted(self.lake.root.glob(f"s/{table}/**/*.parquet"))


def read_all(kind, content, **options):
    """One file through a kind's reader: its rows, and its rejects as (record, reason)."""
    stream = Stream([content.encode() if isinstance(content, str) else content])
    return read_stream(kind, stream, **options)


def read_stream(kind, stream, **options):
    read = KINDS[kind].tables(KINDS[kind].options(**options))[0].method.read
    rows, rejects, before = [], [], 0
    for parse in read(stream, None):
        parsed = parse()
        parsed.rows.validate(full=True)
        assert parsed.records == len(parsed.rows) + len(parsed.rejects)
        rows += [row | {"record": row["record"] + before} for row in parsed.rows.to_pylist()]
        rejects += [(reject.record + before, reject.reason) for reject in parsed.rejects]
        before += parsed.records
    return rows, rejects
