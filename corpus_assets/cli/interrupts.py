"""Make Ctrl-C always stop a build, and soon.

Dagster puts its own handlers in place during a run, and forgets a signal that comes between steps.
A thread cannot be interrupted while it compiles a kernel either.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from corpus_assets.config.model import Config
from corpus_assets.console.build import BuildRequest, build
from corpus_assets.console.terminal import stderr

INTERRUPTED = 130
_GRACE_SECONDS = 4


@contextmanager
def interruptible(advice: str) -> Iterator[Event]:
    """Yield an event that SIGINT or SIGTERM sets. Work that outlasts it is ended by force."""
    interrupted, ended = Event(), Event()
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def watch() -> None:
        with open(reader, "rb", buffering=0) as signals:
            while number := signals.read(1):
                if number[0] in (signal.SIGINT, signal.SIGTERM):
                    interrupted.set()
                    if not ended.wait(_GRACE_SECONDS):
                        _say_stopped(advice)
                        os._exit(INTERRUPTED)  # as safe as any crash

    Thread(target=watch, daemon=True).start()
    handlers = {
        n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGINT, signal.SIGTERM)
    }
    former = signal.set_wakeup_fd(writer)  # hears of signals, whoever handles them
    try:
        yield interrupted
    except BaseException as error:
        if not (isinstance(error, KeyboardInterrupt) or interrupted.is_set()):
            raise
        _say_stopped(advice)
        raise SystemExit(INTERRUPTED) from None
    finally:
        ended.set()
        signal.set_wakeup_fd(former)
        os.close(writer)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _say_stopped(advice: str) -> None:
    stderr.show_cursor()
    stderr.print(f"Stopped. {advice}")


def run_build(config: Config, request: BuildRequest) -> bool:
    """Build until a signal stops it, and return whether all went well."""
    with interruptible("`corpus build` goes on from the last finished part.") as interrupted:
        return not build(config, request, interrupted)
