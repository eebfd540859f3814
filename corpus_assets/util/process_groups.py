"""Keep other programs, and all that they start, from outliving this process."""

import os
import signal
import subprocess
from contextlib import suppress

# The read returns when this process's end of the pipe closes, which even `kill -9` brings about.
_GUARD = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class ProcessGroup:
    """A program that is started with `process_group=group.id` ends with the group.

    A tiny shell leads the group and kills it if this process dies. Until `close`, it also keeps
    the id from being given to any other process.
    """

    def __init__(self) -> None:
        quiet = subprocess.DEVNULL
        self._guard = subprocess.Popen(
            _GUARD, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
        )
        self.id = self._guard.pid

    def close(self) -> None:
        """Kill every process of the group."""
        if self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # the processes may all have ended
                os.killpg(self.id, signal.SIGKILL)
            self._guard.communicate()
