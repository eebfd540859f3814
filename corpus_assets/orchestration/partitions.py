"""A source's partitions as Dagster knows them.

They are static, because `dagster asset materialize` cannot use dynamic ones without a prepared
instance. Each run loads them anew, and the UI does when a sensor asks it to.
"""

import json
import os
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration.home import UI_URL
from corpus_assets.pipeline.plan.orphans import full_listing

_RELOAD = """mutation ($name: String!) {
  reloadRepositoryLocation(repositoryLocationName: $name) { __typename }
}"""
_RELOAD_SECONDS = 1


def listings_without_network(config: Config) -> list[Listing]:
    """So a lake on S3 is not asked for the partitions whose files were deleted."""
    inputs, sources = Inputs.of(config), config.sources.values()
    if isinstance(config.lake, Path):
        return [full_listing(inputs, Lake.of(config), source) for source in sources]
    return [inputs.list(source) for source in sources]


def partitions_definition(listing: Listing) -> dg.PartitionsDefinition[str]:
    ids = [partition.id for partition in listing.with_waiting.values()]
    dimensions = {
        name: dg.StaticPartitionsDefinition(sorted({getattr(key, name) for key in ids}))
        for name in listing.dimensions
    }
    if len(dimensions) == 1:
        return dimensions[listing.dimensions[0]]
    return dg.MultiPartitionsDefinition(dimensions)


def reload_if_changed(config: Config, loaded: Sequence[Listing], location: str) -> None:
    if not (address := os.environ.get(UI_URL)):
        return
    pairs = zip(loaded, listings_without_network(config), strict=True)
    if all(before.with_waiting.keys() == now.with_waiting.keys() for before, now in pairs):
        return
    body = json.dumps({"query": _RELOAD, "variables": {"name": location}}).encode()
    asked = urllib.request.Request(f"{address}/graphql", body, {"Content-Type": "application/json"})
    # The answer would only come once this very process has been replaced.
    with suppress(TimeoutError):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(asked, timeout=_RELOAD_SECONDS).close()
