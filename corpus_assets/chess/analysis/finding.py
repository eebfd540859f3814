"""Find the program that `engine` names, and the files that decide how it plays."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from corpus_assets.config.paths import locate
from corpus_assets.errors import ProgramError
from corpus_assets.util.disk import read_chunks
from corpus_assets.util.hashing import checksum_of, digest_of

_DEBIAN_GAMES = "/usr/games"  # Root, cron and containers do not have this on their PATH.
_LONGEST_SCRIPT = 1 << 16
_COMMENT_OR_OUTPUT = re.compile(r"(?:^|\s)#.*|>+\s*\S+", re.MULTILINE)
_WORD = re.compile(r"[^\s\"'=;|&()<]+")
_SCRIPTS_FOLDER = re.compile(r"""(?:\$\(dirname[^)]*\)|\$\{?\w+\}?)"?/""")
# An engine writes its log, so that file changes with every search.
LOG = re.compile(r"(?<![a-z])log(?:s|file|path)?(?![a-z])", re.IGNORECASE)


def find_engine(folder: Path, command: str) -> str:
    """Return the path of a file in corpus.toml's folder, or else of an installed program."""
    path = locate(folder, command)
    if os.path.isfile(path):
        return str(path)
    if "/" in command:
        raise ProgramError(f"the engine {command} is missing: there is no file {path}.")
    if found := _installed(command):
        return os.path.abspath(found)
    raise ProgramError(
        f"the engine {command} is missing: it is not on PATH, in {_DEBIAN_GAMES} or in {folder}. "
        "Install it, or set `engine` to its path."
    )


def engine_checksum(folder: Path, command: str, values: Iterable[str]) -> str:
    """Hash an engine's program, what it starts if it is a script, and the files among `values`."""
    program = Path(find_engine(folder, command))
    places = folder, program.resolve().parent
    names = [*_named_by_script(program), *filter(None, values)]
    named = (place / name for name in names for place in places)
    files = {path.resolve() for path in [program, *named] if os.path.isfile(path)}
    checksums = {checksum_of(read_chunks(path)) for path in files if os.access(path, os.R_OK)}
    return digest_of(sorted(checksums))


def _installed(command: str) -> str | None:
    return shutil.which(command) or shutil.which(command, path=_DEBIAN_GAMES)


def _named_by_script(program: Path) -> Iterator[str]:
    """Yield a script's words that may be paths, and the program that its last line starts."""
    if program.stat().st_size > _LONGEST_SCRIPT or not os.access(program, os.R_OK):
        return
    if not (script := os.fsdecode(program.read_bytes())).startswith("#!"):
        return
    script = _SCRIPTS_FOLDER.sub("", _COMMENT_OR_OUTPUT.sub("", script)).strip()
    yield from (word for word in _WORD.findall(script) if not LOG.search(os.path.basename(word)))
    yield from filter(None, map(_installed, _WORD.findall(script.rpartition("\n")[2])))
