"""Run `corpus demo`: build the bundled sample, and show a first result and what to try next."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus_assets.cli.interrupts import run_build
from corpus_assets.cli.sql import run_query
from corpus_assets.config import FILE_NAME, Config, load_config
from corpus_assets.console.build import BuildRequest
from corpus_assets.console.terminal import say
from corpus_assets.errors import ConfigError
from corpus_assets.sample.project import NEXT, OTHER_SOURCES, QUERY, SOURCE, write_project


def run_demo(folder: Path) -> bool:
    """Write the sample project if need be, build and query it, and return whether all went well."""
    path = folder / FILE_NAME
    if not path.exists():
        write_project(folder)
    config = load_config(path)
    if SOURCE not in config.sources:
        raise ConfigError(f"{path} is another project's. Name a new folder: corpus demo DIR.")
    say(f"Building the sample in {config.folder}. All of it is made up.")
    if not _build(config):
        return False
    say(f"\n{QUERY}")
    run_query(config, QUERY, "table")
    say("Try next:")
    if shutil.which("corpus") is None:
        say(f"  . {shlex.quote(os.path.relpath(Path(sys.executable).with_name('activate')))}")
    if folder.resolve() != Path.cwd().resolve():
        say(f"  cd {shlex.quote(str(folder))}")
    width = max(len(command) for command, _ in NEXT)
    for command, purpose in NEXT:
        say(f"  corpus {command:{width}}  # {purpose}")
    return True


def _build(config: Config) -> bool:
    """Build the sample. While its first source compiles, a helper builds a copy of the others."""
    sources = [name for name in config.sources if name.startswith(SOURCE)]
    with TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        write_project(Path(copy))
        helper = ["-m", "corpus_assets", "--config", copy, "build", *OTHER_SOURCES]
        return run_build(config, BuildRequest(sources, helpers=[helper]))
