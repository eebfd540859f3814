"""Name our tables, partitions and jobs as Dagster knows them."""

from urllib.parse import unquote

import dagster as dg

from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import printable

BUILD_JOB, BUILD_OP = "corpus_build", "corpus_due"
PARTITION_TAG = "dagster/partition"


def asset_key(of: Table | Address) -> dg.AssetKey:
    """Return the key of a table's asset, which is SOURCE/TABLE."""
    return dg.AssetKey([of.source, of.name if isinstance(of, Table) else of.table])


def partition_key(partition: PartitionId) -> str | None:
    """Return a partition's key, or None for that of an unpartitioned table."""
    if len(partition.parts) > 1:
        return dg.MultiPartitionKey(partition.labels)
    return partition.key or None


def escaped_name(partition: PartitionId) -> str | None:
    """Return the name of the file that a shard is named after, if its key had to escape that."""
    name = unquote(partition.shard or "", errors="surrogateescape")
    return printable(name) if partition.shard and name != partition.shard else None
