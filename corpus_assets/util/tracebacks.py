"""Report an exception in a user's function with the user's own lines of its traceback."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError, ProgramError

_NOT_THEIRS = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")), "<")
_MOST_FRAMES = 10


class _UserCodeError(DataError):
    """This error has the user's frames already, perhaps those of another process."""


@contextmanager
def running(name: str, function: Callable[..., Any] | None = None) -> Iterator[None]:
    """Turn what a user's code raises into a DataError that shows the user's own frames.

    Pass `function` to keep its frames even if it is installed in site-packages.
    """
    try:
        yield
    except (_UserCodeError, ProgramError):
        raise
    except (Exception, SystemExit) as error:
        own_file = getattr(getattr(function, "__code__", None), "co_filename", None)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == own_file
            or not (frame.filename.startswith(_NOT_THEIRS) or frame.filename.endswith(".pxi"))
        ]
        lines = "".join(traceback.format_list(frames[-_MOST_FRAMES:]))
        raise _UserCodeError(
            f"{name} raised {type(error).__name__}: {error}\n{lines}".rstrip()
        ) from None
