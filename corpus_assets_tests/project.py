"""A user's project in a temporary folder, and the ways to build and look at it."""

import io
import json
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
import zstandard

import corpus_assets
from corpus_assets import Corpus
from corpus_assets.chess.options import PositionsOptions
from corpus_assets.chess.tables.pgn_kind import GAMES
from corpus_assets.chess.tables.positions_table import positions_table
from corpus_assets.cli.main import main
from corpus_assets.config import load_config
from corpus_assets.domains import domains
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog, Pace
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.build.cleanup import clean_up
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.outcomes import Notes
from corpus_assets.pipeline.build.scheduler import build_due
from corpus_assets.pipeline.build.versioning import end_build
from corpus_assets.pipeline.forget.committing import carry_out
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.util.streams import Stream
from corpus_assets.util.workers import Workers
from corpus_assets_tests.forks import fork_module


def game(event="Test", moves="1. e4 e5 2. Nf3", result="1-0", **tags):
    tags = {"Event": event, "Site": event, "Result": result, **tags}
    header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return f"{header}\n{moves} {result}\n\n"


def games(count, prefix="g"):
    return "".join(game(f"{prefix}{number}") for number in range(count))


def sample_games():
    """Return the PGN of the bundled sample, by month."""
    paths = sorted(Path(corpus_assets.__file__).parent.glob("sample/made_up/games_*"))
    return {path.name[6:13]: zstandard.decompress(path.read_bytes()) for path in paths}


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


class _CatalogInMemory(Catalog):
    def refresh(self, may_lag=False):
        pass


class _OneAtATime(Compute):
    """Give all threads to one partition, so that the outcomes come in a fixed order."""

    def most_at_once(self):
        return 1


def _run_scheduler(compute, scope, status):
    """Do the work of Dagster's job `corpus_build`, without the run that records it."""
    outcomes = list(build_due(compute, scope, status))
    clean_up(scope.inputs, compute.catalog, scope.status().sources)
    return outcomes


def launch_without_dagster(scope, jobs, status, observer):
    """Stand in for `launch_build`, whose run and new databases cost ten small builds."""
    if status is not None:
        catalog = Catalog(scope.config, scope.lake, Pace())
        _run_scheduler(Compute(scope.inputs, catalog, observer, jobs), scope, status)


class Ran(NamedTuple):
    code: int
    out: str
    err: str


class Project:
    def __init__(self, folder, capfd):
        self.folder, self._capfd = folder, capfd
        self._corpus = self._declared = None
        self.lake = Lake(folder / "lake", folder / "lake")

    def write(self, name, content):
        self._corpus = None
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

    def build(self, jobs=1, force=False, observer=None, catalog=False):
        """Build all that is due, without Dagster or the terminal, and return the outcomes.

        catalog.duckdb is written only on request, since that takes as long as a small build.
        """
        carry_out(config := load_config(self.folder))
        scope = Scope(config, Inputs.of(config), Lake.of(config), force=force)
        views = (Catalog if catalog else _CatalogInMemory)(config, scope.lake, Pace())
        compute = _OneAtATime(scope.inputs, views, observer or Notes(), jobs)
        outcomes = _run_scheduler(compute, scope, scope.status())
        end_build(config, scope.inputs, scope.lake)
        return outcomes

    def share(self, fill):
        """Become a copy of the project that `fill(project)` writes, which is built only once."""
        if fill not in _SHARED:
            first = Project(Path(mkdtemp(dir=self.folder.parent)), None)
            fill(first)
            first.rebuilt(catalog=True)
            _SHARED[fill] = first.folder
        shutil.copytree(_SHARED[fill], self.folder, dirs_exist_ok=True)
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
        command = ["dagster", "asset", "materialize", "-m", "corpus_assets.definitions"]
        command += ["--select", select, "--partition", partition]
        return fork_module(command, self.folder, env)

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

    def _sql(self, query):
        """Read corpus.toml again only after a change, since that binds each query in it."""
        declared = (self.folder / "corpus.toml").read_bytes()
        if self._corpus is None or declared != self._declared:
            self._corpus, self._declared = Corpus(self.folder), declared
        return self._corpus.sql(query)

    def rows(self, query):
        return self._sql(query).fetchall()

    def records(self, query):
        return self._sql(query).to_arrow_table().to_pylist()

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def parquet_files(self, table="*"):
        return sorted(self.lake.root.glob(f"s/{table}/**/*.parquet"))


def read_all(kind, content, **options):
    """One file through a kind's reader: its rows, and its rejects as (record, reason)."""
    content = content.encode() if isinstance(content, str) else content
    stream = Stream([content])
    stream.file = io.BytesIO(content)
    return read_stream(kind, stream, **options)


def read_stream(kind, stream, **options):
    method = domains().kinds[kind].tables(domains().kinds[kind].options(**options))[0].method
    rows, rejects, before = [], [], 0
    for parse in method.read(stream, method.prepare and method.prepare({})):
        parsed = parse()
        parsed.rows.validate(full=True)
        assert parsed.records == len(parsed.rows) + len(parsed.rejects) + parsed.filtered
        rows += [row | {"record": row["record"] + before} for row in parsed.rows.to_pylist()]
        rejects += [(reject.record + before, reject.reason) for reject in parsed.rejects]
        before += parsed.records
    return rows, rejects
