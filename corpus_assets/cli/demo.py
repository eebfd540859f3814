"""Run `corpus demo`: build the bundled sample, and show a first result and what to try next."""

import os
import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus_assets.cli.build import BuildRequest, run_build
from corpus_assets.cli.sql import run_query
from corpus_assets.cli.terminal import say
from corpus_assets.config import FILE_NAME, Config, load_config
from corpus_assets.errors import ConfigError

_SOURCE = "sample"
_OTHER_SOURCES = ["sample_evals", "sample_text", "sample_web"]
_CONFIG = """\
# A sample project. Its games, ratings, evals and texts are all made up.

[sources.sample]
kind = "pgn"
path = "made_up/games_{month}.pgn.zst"
months = "2023-01..2023-03"
holdout = { validation = 0.1 }

[sources.sample_evals]
kind = "fen"
path = "made_up/evals_{month}_{shard}_fen.zst"
months = "2023-01"
shards = 2
tables = ["evaluated_games", "evaluations"]

[sources.sample_text]
kind = "text"
path = "made_up/story.txt.zst"
[sources.sample_text.words]
size = 25

[sources.sample_web]
kind = "jsonl"
[sources.sample_web.path]
train = "made_up/pages_train.jsonl.zst"
validation = "made_up/pages_validation.jsonl.zst"
"""
_QUERY = """\
select uci(moves[1]) as first_move, count(*) as games, round(avg(plies)) as plies
from sample.games group by all order by games desc, first_move limit 4"""
_NEXT = [
    ("status", "what is built"),
    ('sql "select reason, detail from sample.rejects"', "what was refused, and why"),
    ('show sample.positions --where "ply = 20"', "rows to train on"),
    ("show sample_web.documents", "text works too"),
    ("report sample", "charts, as one HTML page"),
    ("ui", "the same runs in Dagster"),
    ("add ~/games/*.pgn --name mine", "your own games; then build"),
]


def run_demo(folder: Path) -> bool:
    """Write the sample project if need be, build and query it, and return whether all went well."""
    path = folder / FILE_NAME
    if not path.exists():
        _write_project(folder)
    config = load_config(path)
    if _SOURCE not in config.sources:
        raise ConfigError(f"{path} is another project's. Name a new folder: corpus demo DIR.")
    say(f"Building the sample in {config.folder}. All of it is made up.")
    if not _build(config):
        return False
    say(f"\n{_QUERY}")
    run_query(config, _QUERY, "table")
    say("Try next:")
    if shutil.which("corpus") is None:
        say(f"  . {shlex.quote(os.path.relpath(Path(sys.executable).with_name('activate')))}")
    if folder.resolve() != Path.cwd().resolve():
        say(f"  cd {shlex.quote(str(folder))}")
    width = max(len(command) for command, _ in _NEXT)
    for command, purpose in _NEXT:
        say(f"  corpus {command:{width}}  # {purpose}")
    return True


def _build(config: Config) -> bool:
    """Build the sample. While it compiles for PGN, a helper builds a copy of the other sources."""
    sources = [name for name in config.sources if name.startswith(_SOURCE)]
    with TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        _write_project(Path(copy))
        helper = ["-m", "corpus_assets", "--config", copy, "build", *_OTHER_SOURCES]
        return run_build(config, BuildRequest(sources, helpers=[helper]))


def _write_project(folder: Path) -> None:
    data = folder / "made_up"
    data.mkdir(parents=True, exist_ok=True)
    for sample in files("corpus_assets.sample").joinpath("made_up").iterdir():
        (data / sample.name).write_bytes(sample.read_bytes())
    (folder / FILE_NAME).write_text(_CONFIG)
