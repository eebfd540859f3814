"""Make an export's folder, which appears whole and replaces another only when asked to."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock

from corpus_assets.config import Config, is_url
from corpus_assets.config.paths import locate
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs

_LOCK = "corpus-export.lock"
_ASIDE = re.compile(r"\.(.+)-[a-z0-9_]{8}", re.DOTALL)


def check_target(config: Config, target: Path, overwrite: bool, spared: Path) -> None:
    """Raise a ConfigError unless an export can go to this folder without doing harm."""
    real = target.resolve()
    if isinstance(config.lake, Path) and _lies_in(real, config.lake.resolve()):
        raise ConfigError(f"{target} is inside the lake. Name a folder outside it.")
    if real.exists() and not real.is_dir():
        raise ConfigError(f"{target} is a file. Name a folder.")
    if real == Path.cwd().resolve():
        raise ConfigError(f"{target} is the current folder. Name a new one.")
    if not (real.exists() and any(real.iterdir())):
        return
    if not overwrite:
        raise ConfigError(f"{target} is not empty. Name a new folder, or pass --overwrite.")
    for needed in (spared, *_needed_paths(config)):
        if needed.exists() and any(
            _lies_in(path, real) for path in (needed.resolve(), needed.parent.resolve())
        ):
            raise ConfigError(f"{target} holds {needed}, and so is not overwritten. Name another.")


def _lies_in(path: Path, folder: Path) -> bool:
    """Tell whether a path is in a folder, also where the disk ignores case, as on macOS."""
    existing = (place for place in (path, *path.parents) if place.exists())
    return path.is_relative_to(folder) or (folder.exists() and any(map(folder.samefile, existing)))


def _needed_paths(config: Config) -> Iterator[Path]:
    yield from (config.path, config.cache, Path.cwd())
    if isinstance(config.lake, Path):
        yield config.lake
    for source in config.sources.values():
        names = sorted(Inputs.of(config).list(source).names)
        for table in source.tables.values():
            files = (*table.side_files, *(c.function for c in table.checks.users if c.function))
            names += (f.name.rpartition(":")[0] if f.kind == "function" else f.name for f in files)
        tables = config.settings.tables.get(source.name, {}).values()
        names += filter(None, (table.query_file for table in tables))
        yield from (locate(config.folder, name) for name in names if not is_url(name))


@contextmanager
def becoming(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a new folder, which takes the target's place if the block ends without an error."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    aside = Path(mkdtemp(prefix=f".{target.name[:100]}-", dir=target.parent))
    new, old = aside / "new", aside / "old"
    with FileLock(aside / _LOCK):
        try:
            new.mkdir()
            yield new
            if overwrite and target.exists():
                target.rename(old)
            os.rename(new, target)  # This fails if files have appeared in the target meanwhile.
        finally:
            _clear(aside, target)


def clear_killed_exports(target: Path) -> None:
    """Remove the hidden folders that killed exports have left beside a target."""
    target = target.resolve()
    for aside in target.parent.glob(".*-????????"):
        if not (named := _ASIDE.fullmatch(aside.name)) or aside.is_symlink():
            continue
        with suppress(OSError):  # A running export's lock raises Timeout, which is an OSError.
            if _LOCK in os.listdir(aside):
                with FileLock(aside / _LOCK, blocking=False):
                    is_own = named[1] == target.name[:100]
                    _clear(aside, target if is_own else aside.with_name(named[1]))


def _clear(aside: Path, target: Path) -> None:
    """Delete an export's hidden folder, after putting back what it had not yet replaced."""
    if (aside / "old").exists() and (aside / "new").exists() and not target.exists():
        (aside / "old").rename(target)
    shutil.rmtree(aside, ignore_errors=True)
