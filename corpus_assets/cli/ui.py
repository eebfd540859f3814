"""Run `corpus ui`: Dagster's web server and daemon, on the same history as `corpus build`."""

import os
import signal
import socket
import sys

from corpus_assets.config import Config
from corpus_assets.console.terminal import stderr, warn
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.orchestration.home import OUR_LOCATION, UI_URL, dagster_home
from corpus_assets.orchestration.instance import open_instance
from corpus_assets.pipeline.build.downloads import ask_servers

_HOST = "127.0.0.1"
_NO_ADVICE_TO_USE_DG = "ignore:Function `dev_command` is superseded"


def serve(config: Config, port: int) -> None:
    """Become the Dagster process, so that Ctrl-C and other signals reach it directly."""
    ask_servers(Inputs.of(config), config, config.sources, warn, seconds=3)  # Each run asks again.
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise ConfigError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Pick one with --port."
        ) from None
    with open_instance(config, always_syncs=True):
        pass  # Opening the instance brings its history up to date.
    environment = {"DAGSTER_HOME": str(dagster_home(config)), "CORPUS_CONFIG": str(config.path)}
    environment[UI_URL] = f"http://{_HOST}:{port}"
    stderr.print(f"Starting the Dagster UI at http://{_HOST}:{port}. Ctrl-C stops it.")
    command = [sys.executable, "-W", _NO_ADVICE_TO_USE_DG, "-m", "dagster", "dev"]
    command += ["-m", OUR_LOCATION]
    command += ["--host", _HOST, "--port", str(port), "--log-level", "warning"]
    # A shell's background jobs ignore SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, os.environ | environment)
