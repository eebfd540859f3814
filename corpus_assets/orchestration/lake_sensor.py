"""Define the sensor that keeps the UI in step with the lake, the input files and corpus.toml."""

import json
import os
import urllib.request
from contextlib import suppress

import dagster as dg

from corpus_assets.config import load_config
from corpus_assets.errors import CorpusError
from corpus_assets.inputs.files import Inputs
from corpus_assets.orchestration.home import UI_URL
from corpus_assets.orchestration.lake_sync import fail_killed_runs, sync_with_lake
from corpus_assets.orchestration.partitions import graph_without_network
from corpus_assets.orchestration.versions import code_version
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.util.hashing import digest_of

_SECONDS_BETWEEN_TICKS, _SECONDS_OF_REPORTING = 15, 15
_RELOAD = """mutation ($name: String!) {
  reloadRepositoryLocation(repositoryLocationName: $name) { __typename }
}"""
_RELOAD_SECONDS = 1


def lake_sensor(loaded: Graph) -> dg.SensorDefinition:
    """Define the sensor, for the definitions that were made of this graph."""
    as_loaded = _fingerprint(loaded)

    @dg.sensor(
        minimum_interval_seconds=_SECONDS_BETWEEN_TICKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def corpus_lake_sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Shows what is stale, failed or gone, reports builds elsewhere, and fails killed runs."""
        fail_killed_runs(context.instance)
        origin = context.code_location_origin
        location = origin.location_name if origin else None
        synced = json.loads(context.cursor or "{}")
        try:
            config = load_config(loaded.config.path)
            sync_with_lake(config, context.instance, synced, _SECONDS_OF_REPORTING, location)
        except CorpusError as error:
            raise dg.Failure(str(error)) from None
        context.update_cursor(json.dumps(synced))
        address = os.environ.get(UI_URL)
        if location and address and _fingerprint(graph_without_network(config)) != as_loaded:
            _reload(address, location)
        return dg.SkipReason("Dagster has been compared with the lake.")

    return corpus_lake_sensor


def _fingerprint(graph: Graph) -> str:
    """Hash what the definitions are made of."""
    config, inputs = graph.config, Inputs.of(graph.config)
    keys = [list(listing.with_waiting) for listing in graph.listings.values()]
    versions = [code_version(config, inputs, table) for table in config.assets.values()]
    return digest_of([keys, versions, config.settings.model_dump_json()])


def _reload(address: str, location: str) -> None:
    """Ask the web server of `corpus ui` to load the definitions again."""
    body = json.dumps({"query": _RELOAD, "variables": {"name": location}}).encode()
    asked = urllib.request.Request(f"{address}/graphql", body, {"Content-Type": "application/json"})
    # The answer would only come once this very process has been replaced.
    with suppress(TimeoutError):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(asked, timeout=_RELOAD_SECONDS).close()
