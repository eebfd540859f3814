"""Run a command in a fork of the test's process, which has spent the seconds on imports already."""

import gc
import os
import runpy
import subprocess
import sys
import traceback


def fork_module(command, folder, env=None, prepare=None):
    """Start `python -m COMMAND` with its output piped. The fork calls `prepare` first."""

    def run_and_exit():
        status = 1
        try:
            _leave_pytest(env)
            if prepare:
                prepare()
            sys.argv = list(command)
            runpy.run_module(command[0], run_name="__main__")
            status = 0
        except SystemExit as ended:
            status = ended.code or 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # Popen forks, connects the pipes and calls `preexec_fn`, which never returns for the exec.
    return subprocess.Popen(
        command, cwd=folder, preexec_fn=run_and_exit, restore_signals=False, **pipes
    )


def _leave_pytest(env):
    gc.freeze()  # Collecting one of the parent's files would close a descriptor that is reused.
    gc.enable()
    # This lets go of the parent's locks, and of the pipe on which Popen waits for the exec.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    sys.stdout, sys.stderr = (os.fdopen(number, "w", buffering=1) for number in (1, 2))
    sys.modules.pop("corpus_assets.definitions", None)  # It holds the project that loaded it.
    if env is not None:
        os.environ.clear()
        os.environ.update(env)
