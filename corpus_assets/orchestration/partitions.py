"""Define a source's partitions as Dagster knows them.

They are static, because `dagster asset materialize` cannot use dynamic ones without a prepared
instance. Each run loads them anew, and the UI does when a sensor asks it to.
"""

import json
import os
import urllib.request
from contextlib import suppress
from pathlib import Path

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration.home import UI_URL
from corpus_assets.pipeline.plan.graph import Graph

_RELOAD = """mutation ($name: String!) {
  reloadRepositoryLocation(repositoryLocationName: $name) { __typename }
}"""
_RELOAD_SECONDS = 1


def graph_without_network(config: Config) -> Graph:
    """List all sources. A lake on S3 is not asked for the partitions whose files were deleted."""
    lake = Lake.of(config) if isinstance(config.lake, Path) else None
    return Graph.of(config, Inputs.of(config), lake, config.sources)


def partitions_definition(listing: Listing) -> dg.PartitionsDefinition[str]:
    """Define a listing's partitions by month, shard or both, with those that are waiting."""
    ids = [partition.id for partition in listing.with_waiting.values()]
    dimensions = {
        name: dg.StaticPartitionsDefinition(sorted({getattr(key, name) for key in ids}))
        for name in listing.dimensions
    }
    if len(dimensions) == 1:
        return dimensions[listing.dimensions[0]]
    return dg.MultiPartitionsDefinition(dimensions)


def reload_if_changed(loaded: Graph, location: str) -> None:
    """Ask the web server of `corpus ui` to load the definitions again, if the partitions differ."""
    if not (address := os.environ.get(UI_URL)):
        return
    pairs = zip(
        loaded.listings.values(),
        graph_without_network(loaded.config).listings.values(),
        strict=True,
    )
    if all(before.with_waiting.keys() == now.with_waiting.keys() for before, now in pairs):
        return
    body = json.dumps({"query": _RELOAD, "variables": {"name": location}}).encode()
    asked = urllib.request.Request(f"{address}/graphql", body, {"Content-Type": "application/json"})
    # The answer would only come once this very process has been replaced.
    with suppress(TimeoutError):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(asked, timeout=_RELOAD_SECONDS).close()
