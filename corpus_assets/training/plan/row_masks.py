"""Find which rows of a partition a loader keeps, as a flag for each row of each row group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.config.conditions import Condition, Reach
from corpus_assets.config.syntax import Syntax
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.unstored import UnstoredPartition, with_labels
from corpus_assets.spec.columns import LABELS, schema_of
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.mask_cache import RowMasks, cached_masks
from corpus_assets.util.arrays import Array, numbers_of
from corpus_assets.util.sql import IN_UTC, identifier, reason_of, select_files

_ROWS_PER_QUERY = 1 << 26
_DIGEST = (
    "SELECT count(*), sum(hash(numbered)) FROM (SELECT *, row_number() OVER () FROM ({})) numbered"
)
_PLACES = "file_index AS _corpus_file, file_row_number AS _corpus_row"
_Connect = Callable[[], duckdb.DuckDBPyConnection]


def row_masks_of(
    config: Config,
    table: Table,
    partitions: Sequence[tuple[Manifest, Sequence[Part]]],
    where: str | None,
) -> list[RowMasks]:
    """Find which rows of each partition meet a condition, or read that from the cache."""
    catalog, found = Catalog(config, Lake.of(config).for_readers), []
    with ExitStack() as stack, _explaining(table.id, where, str(config.lake)):
        condition = Condition(where, table, Reach.LAKE) if where else None

        @cache
        def connect() -> duckdb.DuckDBPyConnection:
            return stack.enter_context(catalog.connect(sql=where or "")).execute(IN_UTC)

        others = _read_by_subqueries(catalog, connect, condition.syntax) if condition else ""
        question = [table.name, where, IN_UTC, others, _settings_that_shape(config, table)]
        for manifest, parts in partitions:
            files = catalog.lake.file_names(manifest.model_copy(update={"parts": parts}))[0]
            if table.is_stored:
                assert condition
                masks = _stored_masks(connect, table, condition, manifest, files, parts)
                read = parts
            else:
                partition = UnstoredPartition.of(config, catalog.lake, table, manifest)
                masks = _replayed_masks(connect, partition, condition, parts)
                read = [*parts, *(p for own in partition.removals for p in own.manifest.parts)]
            found.append(cached_masks(catalog.lake.local, question, read, masks))
    return found


def _settings_that_shape(config: Config, table: Table) -> list[object]:
    """List the versions and settings of the tables that are replayed to give this one's rows."""
    if table.is_stored:
        return []
    earlier = _settings_that_shape(config, config.tables[table.dependencies[0].id])
    return [table.version, dict(table.settings), *earlier]


def _read_by_subqueries(catalog: Catalog, connect: _Connect, syntax: Syntax) -> str:
    """Describe all else that a condition's result depends on: the lake, and the files it reads."""
    if not syntax.has("SUBQUERY"):
        return ""
    views, digests = catalog.views(), []
    names = {f"{view.source}.{view.name}" for view in views}
    for query in syntax.outside_reads(lambda name: name.lower() in names):
        try:
            digests.append(repr(connect().sql(_DIGEST.format(query)).fetchall()))
        except duckdb.Error as error:  # A call such as unnest(column) cannot run without its row.
            digests.append(type(error).__name__)
    unstored = [_settings_that_shape(catalog.config, t) for t in catalog.config.tables.values()]
    return repr([views, [*filter(None, unstored)], digests])


def _stored_masks(
    connect: _Connect,
    table: Table,
    condition: Condition,
    manifest: Manifest,
    files: list[str],
    parts: Sequence[Part],
) -> Iterator[Array]:
    """Yield each row group's mask. A query's rows come in any order, so are flagged in memory."""
    if not any(part.rows for part in parts):  # An empty partition may lack the columns.
        return
    lacking = [
        c for c in table.stored_columns if c.name not in manifest.columns and table.origin.is_custom
    ]
    also = ", ".join([_PLACES, *(f"NULL AS {identifier(column.name)}" for column in lacking)])
    step = max(_ROWS_PER_QUERY // max(1, *(part.rows for part in parts)), 1)
    for first in range(0, len(parts), step):
        some, names = parts[first : first + step], files[first : first + step]
        starts = np.cumsum([0, *(part.rows for part in some)])
        mask = np.zeros(starts[-1], np.bool_)
        rows = select_files(names, manifest.stored_schema, also=also)
        result = condition.meeting(connect(), rows, "_corpus_file::BIGINT, _corpus_row")
        for batch in result.to_arrow_reader():
            mask[starts[numbers_of(batch.column(0))] + numbers_of(batch.column(1))] = True
        ends = np.cumsum([size for part in some for size in part.row_groups], dtype=np.int64)
        yield from np.split(mask, ends)[:-1]


def _replayed_masks(
    connect: _Connect,
    partition: UnstoredPartition,
    condition: Condition | None,
    parts: Sequence[Part],
) -> Iterator[Array]:
    """Apply the filters of corpus.toml as a build does, and then the loader's own."""
    table, replay = partition.table, partition.replay
    names = [column.name for column in table.stored_columns if not column.is_label]
    asked = condition.columns(names) if condition else []
    # A condition on alternating columns is the same for every second record of an upstream row.
    by_turns = replay.first_two if condition and replay.alternating.issuperset(asked) else None
    schema = schema_of(column for column in table.stored_columns if column.name in asked)

    def meeting(rows: pa.Table) -> Array:
        for field in (field for field in schema if field.name not in rows.column_names):
            rows = rows.append_column(field.name, pa.nulls(len(rows), field.type))
        assert condition
        return condition.mask(rows, connect())

    for part in (part for part in parts if part.rows):
        place, lengths, masks = partition.stored.parts.index(part), [], []
        # A query costs as much as thousands of rows, so narrow ones are judged a part at a time.
        at_once = part.rows if by_turns else max(part.row_groups)
        for rows, kept in partition.chosen(place, replay.reads(asked), most_rows=at_once):
            lengths.append(replay.lengths(rows))
            mask = np.ones(lengths[-1].sum(), np.bool_) if kept is None else kept
            if by_turns:
                two = with_labels(
                    by_turns(rows, asked), LABELS, partition.stored, part, 2 * len(rows)
                )
                mask &= _alternating(meeting(pa.table(two)), lengths[-1])
            elif condition:
                mask[mask] = meeting(partition.made(part, rows, mask, asked))
            masks.append(mask)
        ends = np.cumsum(np.concatenate(lengths))[np.cumsum(part.row_groups) - 1]
        yield from np.split(np.concatenate(masks), ends)[:-1]


def _alternating(pairs: Array, lengths: Array) -> Array:
    """Repeat each pair of flags by turns, to its length."""
    ends = np.cumsum(lengths, dtype=np.int64)
    starts, flags = ends - lengths, np.empty(ends[-1], np.bool_)
    for parity in range(2):
        own = pairs[2 * np.arange(len(lengths)) + (starts + parity) % 2]
        flags[parity::2] = np.repeat(own, (ends + 1 - parity) // 2 - (starts + 1 - parity) // 2)
    return flags


@contextmanager
def _explaining(name: str, where: str | None, lake: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, pa.ArrowException, FileNotFoundError) as error:
        if isinstance(error, duckdb.IOException) and lake not in str(error):
            raise DataError(f"{name}: where={where!r} cannot be used. {reason_of(error)}") from None
        raise DataError(f"{name}: {error}. Run `corpus verify`, then `corpus build`.") from None
    except (duckdb.Error, OSError, ConfigError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ConfigError(f"{name}: where={where!r} cannot be used. {reason_of(error)}") from None
