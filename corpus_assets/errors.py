"""Define the errors that are the user's to fix. Each names the cause and, if known, the cure."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

DISK_IS_FULL = "The disk is full."


class CorpusError(Exception):
    """Every error that this package raises on purpose extends this class."""


class ConfigError(CorpusError):
    """The call or corpus.toml is wrong."""


class DataError(CorpusError):
    """An input file or the lake cannot be used as it is."""


class UnsettledError(DataError):
    """A file has two readings. `setting` is the key and the value for the likelier one."""

    def __init__(self, message: str, setting: tuple[str, object] = ("", None)) -> None:
        super().__init__(message)
        self.setting = setting  # It has a default so that the error can be unpickled.


class ProgramError(CorpusError):
    """An outside program cannot be used. Unlike after a DataError, the work done so far is kept."""


@contextmanager
def needing_extra(name: str, extra: str | None = None) -> Iterator[None]:
    """Wrap an import, so that if the package of this name is missing, the error names its extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(_lacking(name, extra), name=name) from None


@contextmanager
def explained(start: str) -> Iterator[None]:
    """Put some words before the message of any ConfigError, to say where the mistake is."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{start}: {error}") from None


def require_extra(name: str, extra: str | None = None) -> None:
    """Raise a ConfigError that names the extra, if corpus.toml needs a package that is missing."""
    if find_spec(name) is None:
        raise ConfigError(_lacking(name, extra))


def _lacking(name: str, extra: str | None) -> str:
    return f'This needs {name}. In a checkout of corpus-assets: pip install ".[{extra or name}]"'


def explain_os_error(error: OSError, place: object) -> str:
    """Word an OSError for the user. `place` is named where the error names no file."""
    reason = str(error.strerror or error).rstrip(".")
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in reason
    cure = f" {DISK_IS_FULL} Make room, and `corpus build` goes on from the last finished part."
    return f"{error.filename or place}: {reason}.{cure if is_full else ''}"
