"""Report an exception in a user's function with the user's own lines of its traceback."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError

_NOT_THEIRS = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")), "<")
_MOST_FRAMES = 10


@contextmanager
def running(name: str, function: Callable[..., Any] | None = None) -> Iterator[None]:
    """Turn whatever a user's code raises into a DataError. An installed function needs naming."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own_file = getattr(getattr(function, "__code__", None), "co_filename", None)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == own_file
            or not (frame.filename.startswith(_NOT_THEIRS) or frame.filename.endswith(".pxi"))
        ]
        lines = "".join(traceback.format_list(frames[-_MOST_FRAMES:]))
        raise DataError(
            f"{name} raised {type(error).__name__}: {error}\n{lines}".rstrip()
        ) from None
