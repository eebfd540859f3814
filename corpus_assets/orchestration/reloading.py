"""Have the web server of `corpus ui` load the definitions again when they are out of date."""

import json
import os
import time
import urllib.request
from contextlib import suppress
from threading import Thread

from corpus_assets.config import Config, load_config
from corpus_assets.config.loading import read_config_text
from corpus_assets.errors import CorpusError
from corpus_assets.inputs.files import Inputs
from corpus_assets.orchestration.home import OUR_LOCATION, UI_URL
from corpus_assets.orchestration.keys import code_version
from corpus_assets.orchestration.partitions import graph_without_network
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.util.hashing import digest_of

_RELOAD = """mutation ($name: String!) {
  reloadRepositoryLocation(repositoryLocationName: $name) { __typename }
}"""
_SECONDS_FOR_AN_ANSWER, _SECONDS_BETWEEN_TRIES = 1, 2


def fingerprint(graph: Graph) -> str:
    """Hash what the definitions are made of. Even a comment moves their links to corpus.toml."""
    config, inputs = graph.config, Inputs.of(graph.config)
    keys = [list(listing.with_waiting) for listing in graph.listings.values()]
    versions = [code_version(config, inputs, table) for table in config.assets.values()]
    settings = config.settings.model_dump_json(), read_config_text(config.path)
    return digest_of([keys, versions, settings])


def needs_reload(config: Config, as_loaded: str) -> bool:
    """Tell whether this runs under `corpus ui`, and the definitions have another fingerprint."""
    return UI_URL in os.environ and fingerprint(graph_without_network(config)) != as_loaded


def ask_for_reload() -> None:
    """Have the web server load the definitions again."""
    body = json.dumps({"query": _RELOAD, "variables": {"name": OUR_LOCATION}}).encode()
    url, headers = f"{os.environ[UI_URL]}/graphql", {"Content-Type": "application/json"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    # The answer would only come once this very process has been replaced.
    with suppress(TimeoutError):
        request = urllib.request.Request(url, body, headers)
        direct.open(request, timeout=_SECONDS_FOR_AN_ANSWER).close()


def reload_once_mended() -> None:
    """Wait in the background until corpus.toml can be loaded, and then ask for a reload.

    Definitions that failed to load have no sensor, but Dagster keeps their process alive.
    """

    def wait() -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_TRIES)
            with suppress(CorpusError, OSError):
                graph_without_network(load_config())
                return ask_for_reload()

    if UI_URL in os.environ:
        Thread(target=wait, daemon=True).start()
