"""Define a source's partitions as Dagster knows them.

They are static, because `dagster asset materialize` cannot use dynamic ones without a prepared
instance. Each run loads them anew, and the UI does when a sensor asks it to.
"""

from pathlib import Path

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.plan.graph import Graph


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
