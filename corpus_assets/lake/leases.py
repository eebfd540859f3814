"""Lock among machines, with an object on S3 that its holder keeps rewriting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from uuid import uuid4

from corpus_assets.util.s3 import S3Path

_RENEWED_SECONDS = 2.0
_ABANDONED_SECONDS = 15.0  # by the waiter's own clock, so that clocks need not agree
_POLL_SECONDS = 0.1


@contextmanager
def lease(path: S3Path) -> Iterator[None]:
    """Hold the lock at `path`, after waiting until its holder releases or abandons it."""
    etag, released = _taken(path), Event()

    def renew() -> None:
        nonlocal etag
        while not released.wait(_RENEWED_SECONDS):
            with suppress(OSError):
                etag = path.swap(etag, uuid4().bytes)

    renewing = Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        with suppress(OSError):  # A lease that cannot be deleted expires by itself.
            if path.etag() == etag:
                path.unlink()


def _taken(path: S3Path) -> str:
    seen, since = None, 0.0
    while True:
        if seen is None or time.monotonic() - since > _ABANDONED_SECONDS:
            try:
                return path.swap(seen, uuid4().bytes)
            except (FileExistsError, FileNotFoundError):
                pass
        time.sleep(_POLL_SECONDS)
        if (etag := path.etag()) != seen:
            seen, since = etag, time.monotonic()
