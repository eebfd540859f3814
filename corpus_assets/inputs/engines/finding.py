"""Find the program that `engine` names."""

import os
import shutil
from pathlib import Path

from corpus_assets.config.paths import locate
from corpus_assets.errors import EngineError

_DEBIAN_GAMES = "/usr/games"  # which root, cron and containers do not have on their PATH


def find_engine(folder: Path, command: str) -> str:
    """Return the path of a file in corpus.toml's folder, or else of an installed program."""
    path = locate(folder, command)
    if os.path.isfile(path):
        return str(path)
    if "/" in command:
        raise EngineError(f"the engine {command} is missing: there is no file {path}.")
    if found := shutil.which(command) or shutil.which(command, path=_DEBIAN_GAMES):
        return os.path.abspath(found)
    raise EngineError(
        f"the engine {command} is missing: it is not on PATH, in {_DEBIAN_GAMES} or in {folder}. "
        "Install it, or set `engine` to its path."
    )
