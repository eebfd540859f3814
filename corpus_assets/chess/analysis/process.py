"""Run an engine's process, wait for its answers only so long, and end it whatever it does."""

import asyncio
import signal
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

import chess.engine

from corpus_assets.chess.analysis.finding import find_engine
from corpus_assets.chess.analysis.protocol import FilteredUci
from corpus_assets.errors import ProgramError
from corpus_assets.util.messages import printable
from corpus_assets.util.process_groups import ProcessGroup

Result = TypeVar("Result")
_POLL_SECONDS, _QUIT_SECONDS, _REAP_SECONDS = 0.1, 1, 5
# If a poll takes longer, this process was suspended, and the engine is not to blame.
_LONGEST_PAUSE_SECONDS = 1


class EngineProcess:
    """Hold one running engine. A separate thread talks to it, so the caller can always give up.

    `check` is called while the caller waits, and may raise to end the wait.
    """

    def __init__(self, folder: Path, command: str, check: Callable[[], None]) -> None:
        path, self._command, self._check = find_engine(folder, command), command, check
        self.doing = "at its start"  # Messages quote this. Setting it restarts the time limit.
        self._is_busy, self._group, self._loop = False, ProcessGroup(), asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._thread.start()
        self._started = asyncio.run_coroutine_threadsafe(
            FilteredUci.popen([path], cwd=folder, process_group=self._group.id), self._loop
        )
        try:
            self._transport, self.protocol = self._started.result()
        except BaseException as error:
            self.close()
            if not isinstance(error, OSError):
                raise
            raise ProgramError(
                f"the engine {command} cannot be started: {error.strerror}. Is {path} a program "
                "for this machine, and executable?"
            ) from None

    def run(self, work: Coroutine[Any, Any, Result], timeout_s: float) -> Result:
        """Run a coroutine that talks to the engine. The timeout holds for each of its steps."""
        self._is_busy = True
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        doing, waited, polled_at = self.doing, 0.0, time.monotonic()
        while not wait([future], _POLL_SECONDS).done:
            self._check()
            waited += min(time.monotonic() - polled_at, _LONGEST_PAUSE_SECONDS)
            polled_at = time.monotonic()
            if doing is not self.doing:
                doing, waited = self.doing, 0.0
            if self.protocol.has_exited.is_set():
                raise self._ended()
            if waited > timeout_s:
                cure = "If it is only slow, raise `timeout_s`."
                raise self.failure(f"gave no answer within {timeout_s:g} s", cure)
        self._is_busy = False
        try:
            return future.result()
        except chess.engine.EngineTerminatedError:
            raise self._ended() from None
        except chess.engine.EngineError as error:
            raise self.failure("failed", f"python-chess says: {error}.") from None

    def failure(self, what: str, more: str = "") -> ProgramError:
        """Word an error that says what the engine did, when, and what it printed last."""
        remarks = self.protocol.last_remarks
        sentences = [
            f"the engine {self._command} {what} {self.doing}.",
            "" if self.protocol.initialized else "It never said `uciok`, and may be no UCI engine.",
            printable(more),
            remarks and f"It last printed: {remarks}",
        ]
        return ProgramError(" ".join(filter(None, sentences)))

    def close(self) -> None:
        """End the engine and all that it started. An idle engine is first asked to quit."""
        if self._loop.is_closed():
            return
        try:
            asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._group.close()
            self._loop.close()

    def _ended(self) -> ProgramError:
        code = self._transport.get_returncode() or 0
        cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
        return self.failure(f"{'crashed' if code else 'ended'} ({cause})")

    async def _end(self) -> None:
        try:
            transport, protocol = await asyncio.wrap_future(self._started)
        except OSError:
            return
        if protocol.initialized and not (self._is_busy or protocol.has_exited.is_set()):
            protocol.send_line("quit")
            with suppress(TimeoutError):
                await asyncio.wait_for(protocol.has_exited.wait(), _QUIT_SECONDS)
        self._group.close()
        with suppress(TimeoutError):  # The transport kills an engine that left the group.
            await asyncio.wait_for(protocol.has_exited.wait(), _QUIT_SECONDS)
        transport.close()
        # Work that was given up ends now, with an error that nobody waits for.
        unfinished = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.wait([protocol.returncode, *unfinished], timeout=_REAP_SECONDS)
