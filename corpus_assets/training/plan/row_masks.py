"""Find which rows of a partition a loader keeps, as a flag for each row of each row group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from uuid import uuid4

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Config
from corpus_assets.config.custom.syntax import Syntax
from corpus_assets.config.row_filter import columns_in, rows_meeting
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.paths import LakePath, open_for_arrow
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.mask_cache import RowMasks, cached_masks
from corpus_assets.training.plan.replay import replayed_columns, with_labels
from corpus_assets.util.arrays import Array, numbers_of
from corpus_assets.util.sql import identifier, reason_of, select_files

_ROWS_PER_QUERY = 1 << 26
_DIGEST = (
    "SELECT count(*), sum(hash(numbered)) FROM (SELECT *, row_number() OVER () FROM ({})) numbered"
)
_QUERY = """
SELECT _corpus_file::BIGINT, _corpus_row FROM ({rows}) AS "{table}"
WHERE ({where}
)"""
_PLACES = "file_index AS _corpus_file, file_row_number AS _corpus_row"
_Connect = Callable[[], duckdb.DuckDBPyConnection]


def row_masks_of(
    config: Config,
    table: Table,
    partitions: Sequence[tuple[Manifest, Sequence[Part]]],
    where: str | None,
) -> list[RowMasks]:
    """Find which rows of each partition meet a condition, or read that from the cache."""
    catalog, found = Catalog(config, Lake.of(config)), []
    with ExitStack() as stack, _explaining(table.id, where, str(config.lake)):
        connect = cache(lambda: stack.enter_context(catalog.connect()))
        replayed = table.replayed and [table.version, dict(table.settings)]
        question = [table.name, where, _read_by_subqueries(catalog, connect, where), replayed]
        for manifest, parts in partitions:
            files = [catalog.lake.folders(manifest.address).rows / part.name for part in parts]
            if table.replayed:
                masks = _replayed_masks(connect, table, where, manifest, files, parts)
            else:
                masks = _stored_masks(connect, table, where, manifest, files, parts)
            found.append(cached_masks(catalog.lake.local, question, parts, masks))
    return found


def _read_by_subqueries(catalog: Catalog, connect: _Connect, where: str | None) -> str:
    """Describe all else that a condition's result depends on: the lake, and the files it reads."""
    if "(" not in (where or ""):
        return ""
    try:
        syntax = Syntax(f"SELECT 1 WHERE ({where}\n)")
    except ConfigError:  # DuckDB explains that, or else it is a PIVOT, which may read anything
        return uuid4().hex
    if not syntax.has_subquery:
        return ""
    views, digests = catalog.views(), []
    names = {f"{view.source}.{view.name}" for view in views}
    for query in syntax.outside_reads(lambda name: name.lower() in names):
        try:
            digests.append(repr(connect().sql(_DIGEST.format(query)).fetchall()))
        except duckdb.Error as error:  # as for unnest(moves), which reads the row itself
            digests.append(type(error).__name__)
    return repr(views) + "".join(digests)


def _stored_masks(
    connect: _Connect,
    table: Table,
    where: str | None,
    manifest: Manifest,
    files: list[LakePath],
    parts: Sequence[Part],
) -> Iterator[Array]:
    """Yield each row group's mask. A query's rows come in any order, so are flagged in memory."""
    if not any(part.rows for part in parts):  # it may not have learnt its columns either
        return
    lacking = [
        c for c in table.stored_columns if c.name not in manifest.columns and table.is_custom
    ]
    also = ", ".join([_PLACES, *(f"NULL AS {identifier(column.name)}" for column in lacking)])
    step = max(_ROWS_PER_QUERY // max(1, *(part.rows for part in parts)), 1)
    for first in range(0, len(parts), step):
        some, names = parts[first : first + step], files[first : first + step]
        starts = np.cumsum([0, *(part.rows for part in some)])
        mask, rows = (
            np.zeros(starts[-1], np.bool_),
            select_files(map(str, names), manifest.stored_schema, also=also),
        )
        result = connect().sql(_QUERY.format(rows=rows, table=table.name, where=where))
        for batch in result.to_arrow_reader():
            mask[starts[numbers_of(batch.column(0))] + numbers_of(batch.column(1))] = True
        ends = np.cumsum([size for part in some for size in part.row_groups], dtype=np.int64)
        yield from np.split(mask, ends)[:-1]


def _replayed_masks(
    connect: _Connect,
    table: Table,
    where: str | None,
    manifest: Manifest,
    files: list[LakePath],
    parts: Sequence[Part],
) -> Iterator[Array]:
    """Apply the filters of corpus.toml as a build does, and then the loader's own."""
    replay = table.replayed
    assert replay
    asked = columns_in(where or "", [column.name for column in table.stored_columns])
    own = [name for name in asked if any(name == column.name for column in table.columns)]
    upstream = columns_in(table.where or "", manifest.columns)
    reads = list({*replay.choosing_reads, *upstream, *(replay.reads(own) if own else ())})
    for path, part in zip(files, parts, strict=True):
        with open_for_arrow(path, part.bytes) as file:
            parquet = pq.ParquetFile(file)
            for group in range(len(part.row_groups)):
                (rows,) = (
                    parquet.read_row_group(group, reads, use_threads=False)
                    .combine_chunks()
                    .to_batches()
                )
                mask, lengths = replay.kept(rows), numbers_of(rows[replay.length_column])
                mask = np.ones(lengths.sum(), np.bool_) if mask is None else mask
                if table.where:
                    chosen = rows_meeting(connect(), table.where_table, table.where, pa.table(rows))
                    mask &= np.repeat(chosen, lengths)
                if where:
                    count, made = int(mask.sum()), replayed_columns(replay, rows, own, mask)
                    columns = with_labels(made, ["split", *asked], manifest, part, count)
                    mask[mask] = rows_meeting(connect(), table.name, where, pa.table(columns))
                yield mask


@contextmanager
def _explaining(name: str, where: str | None, lake: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, pa.ArrowException, FileNotFoundError) as error:
        if isinstance(error, duckdb.IOException) and lake not in str(error):
            raise DataError(f"{name}: where={where!r} cannot be used. {reason_of(error)}") from None
        raise DataError(f"{name}: {error}. Run `corpus verify`, then `corpus build`.") from None
    except (duckdb.Error, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ConfigError(f"{name}: where={where!r} cannot be used. {reason_of(error)}") from None
