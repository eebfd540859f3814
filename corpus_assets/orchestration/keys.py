"""Name our tables, versions, partitions and jobs as Dagster knows them."""

from urllib.parse import unquote

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.messages import printable

BUILD_JOB, BUILD_OP = "corpus_build", "corpus_due"
PARTITION_TAG = "dagster/partition"


def asset_key(of: Table | Address) -> dg.AssetKey:
    """Return the key of a table's asset, which is SOURCE/TABLE."""
    return dg.AssetKey([of.source, of.name if isinstance(of, Table) else of.table])


def code_version(config: Config, inputs: Inputs, table: Table) -> str:
    """Name a table's version, with a hash of its settings, its query and its user's functions."""
    if table.name == RAW:
        return str(table.version)
    settings = config.source(table.source).settings
    functions = [
        side_files.checksum(inputs, file) for file in table.side_files if file.kind == "function"
    ]
    holdout = [list(settings.holdout.items()), settings.holdout_by] if table.reads_files else None
    return f"{table.version}-{digest_of([table.settings, functions, holdout])[:12]}"


def partition_key(partition: PartitionId) -> str | None:
    """Return a partition's key, or None for that of an unpartitioned table."""
    if len(partition.parts) > 1:
        return dg.MultiPartitionKey(partition.labels)
    return partition.key or None


def escaped_name(partition: PartitionId) -> str | None:
    """Return the name of the file that a shard is named after, if its key had to escape that."""
    name = unquote(partition.shard or "", errors="surrogateescape")
    return printable(name) if partition.shard and name != partition.shard else None
