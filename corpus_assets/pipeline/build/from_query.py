"""Build a table from a query, over views of just the partitions that it may see."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import duckdb
import pyarrow as pa

from corpus_assets.config.database import create_functions
from corpus_assets.errors import DataError
from corpus_assets.lake.lake import DamagedPartError
from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.lake.schemas import select_rows
from corpus_assets.lake.unstored import UnstoredPartition, unstored_partition
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.row_streams import Output, write_outputs
from corpus_assets.pipeline.checks.read_back import alteration
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import Dependency, FromQuery, RowOrder
from corpus_assets.util.arrow_types import conformed
from corpus_assets.util.scratch import QUERY_MB, spilling_database
from corpus_assets.util.sql import confine, create_view, reason_of

_BATCH_BYTES, _MOST_BATCH_ROWS = 8 << 20, 1 << 16
# These optimizers would swap the sides of the join behind a subquery or IN, and so reorder rows.
_KEEP_SIDES = "SET disabled_optimizers = 'join_order,build_side_probe_side'"
_Files = list[tuple[Manifest, Part, str]]


def build_from_query(job: Job, method: FromQuery) -> Manifest:
    """Run the query part by part if it only filters and projects, and otherwise once."""
    read = [_files_of(job, dependency) for dependency in method.dependencies]
    steps = [[[file]] for file in read[0]] if method.order == RowOrder.BY_PART else [read]
    sizes = {name: part.bytes for files in read for _, part, name in files}
    threads = 1 if method.order == RowOrder.ONE_THREAD else job.workers.jobs
    spill = job.staged.rows.with_name("spill")
    spill.parent.mkdir(parents=True, exist_ok=True)
    with spilling_database(spill, threads, QUERY_MB) as connection:
        job.lake.serve_to(connection, sizes)
        create_functions(connection, method.sql)
        if method.order != RowOrder.SORTED:
            connection.execute(_KEEP_SIDES)
        confine(connection, [*sizes, *method.paths])
        remaining = steps[len(job.journal.steps) :]
        outputs = (out for step in remaining for out in _outputs(job, method, connection, step))
        write_outputs(job, outputs)
    return _with_rows_read(job, method, job.manifest())


def _with_rows_read(job: Job, method: FromQuery, manifest: Manifest) -> Manifest:
    """Count what the query read. If it only filters a table, that table's rows are its records."""
    read, counts = dict[str, int](), manifest.counts
    for dependency in method.dependencies:
        own = (m.counts for m in job.upstream if m.address.table_id == dependency.id)
        read[dependency.alias] = sum(c.rejects if dependency.reads_rejects else c.rows for c in own)
    if method.filtered_table in read:
        records = read[method.filtered_table]
        counts = Counts(records=records, rows=counts.rows, filtered=records - counts.records)
    return manifest.model_copy(update={"counts": counts, "rows_read": sum(read.values())})


def _files_of(job: Job, dependency: Dependency) -> _Files:
    """List the files with rows in the order of the catalog's view."""
    files = []
    for manifest in (m for m in job.upstream if m.address.table_id == dependency.id):
        if manifest.unstored_parts:  # An unstored table is read from its upstream's files.
            manifest = unstored_partition(job.source.config, job.lake, manifest).stored
        names = job.lake.file_names(manifest)[dependency.reads_rejects]
        parts = manifest.reject_parts if dependency.reads_rejects else manifest.parts
        files += [(manifest, p, name) for p, name in zip(parts, names, strict=True) if p.rows]
    return files


def _outputs(
    job: Job, method: FromQuery, connection: duckdb.DuckDBPyConnection, read: list[_Files]
) -> Iterator[Output | None]:
    def verify(file: tuple[Manifest, Part, str]) -> None:
        manifest, part, name = file
        place = job.lake.file_named(name, part.bytes).place()
        if problem := alteration((place, part)):  # DuckDB may misread a damaged file.
            raise DamagedPartError(manifest.address, problem)
        job.advance(part.bytes)

    list(job.workers.map(verify, chain(*read), per_job=4))
    schema = schema_of(job.table.stored_columns).remove_metadata()
    try:
        for dependency, view, files in zip(method.dependencies, method.schemas, read, strict=True):
            source, _, name = dependency.alias.partition(".")
            create_view(connection, source, name, _select(job, connection, dependency, view, files))
        if method.order == RowOrder.BY_PART and _joins(connection, method.sql):
            connection.execute("SET threads = 1")
        widest = max((part.memory_bytes / part.rows for _, part, _ in chain(*read)), default=1)
        length = min(math.ceil(_BATCH_BYTES / max(widest, 1)), _MOST_BATCH_ROWS)
        for given in _of_one_length(connection.sql(method.sql).to_arrow_reader(length), length):
            job.advance(0)
            rows = conformed(given.rename_columns(schema.names), schema)
            yield Output(rows, job.table.only_split, Counts(records=len(rows)))
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DataError(f"its query failed: {reason_of(error)}") from None
    yield None


def _select(
    job: Job,
    connection: duckdb.DuckDBPyConnection,
    dependency: Dependency,
    schema: pa.Schema,
    files: _Files,
) -> str:
    if all(manifest.table == dependency.table for manifest, *_ in files):
        own = {n: None if dependency.reads_rejects else m.stored_schema for m, _, n in files}
        return select_rows(connection, schema, own)
    from corpus_assets.lake.unstored_views import StoredPart, select_unstored  # a slow import

    table = job.source.config.tables[dependency.id].with_schema(schema)
    parts = [StoredPart(manifest, manifest.parts.index(part)) for manifest, part, _ in files]
    partition_of = partial(UnstoredPartition.of, job.source.config, job.lake, table)
    return select_unstored(connection, table, parts, partition_of)


def _joins(connection: duckdb.DuckDBPyConnection, sql: str) -> bool:
    """DuckDB runs a long IN as a join, and on several threads a join loses the order."""
    return "JOIN" in connection.execute(f"EXPLAIN (FORMAT JSON) {sql}").fetchall()[0][1]


def _of_one_length(batches: Iterable[pa.RecordBatch], length: int) -> Iterator[pa.Table]:
    """Where DuckDB ends its batches depends on its threads, and where parts end must not."""
    held, count = list[pa.RecordBatch](), 0
    for batch in batches:
        held.append(batch)
        count += len(batch)
        while count >= length:
            rows = pa.Table.from_batches(held)
            held, count = rows.slice(length).to_batches(), count - length
            yield rows.slice(0, length)
    if count:
        yield pa.Table.from_batches(held)
