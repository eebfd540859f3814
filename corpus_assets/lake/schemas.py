"""Find the columns of users' tables, which only the lake may know."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import duckdb
import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.served import Served
from corpus_assets.lake.unstored import unstored_partition
from corpus_assets.spec.partitions import PartitionId
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrow_types import merged
from corpus_assets.util.sql import select_files, select_nothing


class PublishedSchema(NamedTuple):
    """Hold the columns of all partitions that have one `schema_key`."""

    key: str | None
    schema: pa.Schema


def published_schema(
    manifests: Sequence[Manifest], preferred: PartitionId | None = None
) -> PublishedSchema | None:
    """Merge the columns of all partitions built like the preferred one, or else like the latest.

    A partition may lack a column that only some records have, or the type of one that is all null.
    """
    known = sorted(
        (manifest for manifest in manifests if manifest.arrow_schema),
        key=lambda manifest: (manifest.address.partition == preferred, manifest.built_at),
    )
    if not known:
        return None
    alike = [manifest for manifest in known if manifest.schema_key == known[-1].schema_key]
    alike = [manifest for manifest in alike if manifest.counts.rows] or alike[-1:]
    alike.sort(key=lambda m: (m is not known[-1] or not preferred, m.address.partition.key))
    schema, *others = dict.fromkeys(manifest.stored_schema for manifest in alike)
    for other in others:
        with suppress(DataError):  # If two schemas clash, one partition is stale.
            schema = merged([schema, other], is_lenient=True)
    return PublishedSchema(known[-1].schema_key, schema)


def schema_in_lake(served: Served, table: Table) -> PublishedSchema | None:
    """Return the columns that a user's table is published with. A built-in table gives None."""
    if not table.origin.is_custom:
        return None
    return published_schema([*served.manifests(table.id).values()])


def completed(config: Config, lake: Lake, table: Table, partition: PartitionId) -> Table | None:
    """Give a table the columns that it gets from its upstream as published, for one partition.

    Return None if that fails because an upstream without rows has not learnt its columns.
    """
    is_upstream_empty = False

    def published(other: Table, is_exact: bool) -> Table:
        nonlocal is_upstream_empty
        if other.has_columns:
            return other
        manifests = lake.manifests(other.source, other.name)
        own = [manifest for manifest in manifests if manifest.address.partition == partition]
        found = published_schema(own if is_exact else manifests, partition)
        if found is None:
            raise DataError(f"it needs {other.id}, which has not been built. Build that first.")
        is_upstream_empty |= not any(manifest.counts.rows for manifest in manifests)
        return other.with_schema(found.schema)

    try:
        return config.redeclared(table, published)
    except ConfigError:
        if is_upstream_empty:
            return None
        raise


def select_rows(
    connection: duckdb.DuckDBPyConnection, schema: pa.Schema, files: Mapping[str, pa.Schema | None]
) -> str:
    """Write a query over some files, each with its own schema, that has all of these columns."""
    if not files:
        return select_nothing(connection, schema)
    if all(own in (None, schema) for own in files.values()):
        return select_files(files, schema)
    by_schema = (
        select_files([name for name, _ in alike], own)
        for own, alike in groupby(files.items(), key=lambda file: file[1])
    )
    return " UNION ALL BY NAME ".join([select_nothing(connection, schema), *by_schema])


def select_partition(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    lake: Lake,
    manifest: Manifest,
    folders: Folders[LakePath] | None = None,
) -> tuple[str, list[str]]:
    """Write a query for one partition's rows, stored or not, and list the files that it opens.

    Without `folders`, the files are those in the lake.
    """
    if manifest.unstored_parts:
        from corpus_assets.lake.unstored_views import StoredPart, select_unstored  # a slow import

        own = unstored_partition(config, lake, manifest)
        parts = [StoredPart(own.stored, place) for place in range(len(own.stored.parts))]
        return select_unstored(connection, own.table, parts, lambda _: own), []
    staged = [str(path) for path, _ in folders.row_files(manifest)] if folders else []
    names = staged or lake.file_names(manifest)[0]
    files = {name: part.bytes for name, part in zip(names, manifest.parts, strict=True)}
    lake.serve_to(connection, files)
    return select_files(files, manifest.stored_schema), list(files)
