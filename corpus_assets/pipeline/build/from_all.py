"""Build an unpartitioned table from all partitions of another.

Threads boil each batch down to a summary on disk. DuckDB combines those, and spills if it must.
"""

import math
import os
import resource
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.lake.parts import Written
from corpus_assets.lake.row_digest import RowDigest
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.pipeline.build.row_streams import by_split
from corpus_assets.spec.methods import FromAll
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import repeated
from corpus_assets.util.scratch import ArrowFiles, spilling_database

_ROWS_PER_GROUP = 1 << 17
_GROUPS_PER_PART = 32
_BYTES_PER_BUCKET, _MOST_BUCKETS = 128 << 20, 512


@dataclass(frozen=True)
class _Database:
    connection: duckdb.DuckDBPyConnection
    summaries: ArrowFiles
    folder: Path

    def add_up(self, *keys: str) -> None:
        """Group a bucket at a time, since DuckDB runs out of memory on tens of millions of keys."""
        listed = ", ".join(keys)
        sums = (
            f"SELECT {listed}, sum(COLUMNS(* EXCLUDE ({listed})))::BIGINT FROM bucket GROUP BY ALL"
        )
        for number, bucket in enumerate(self._buckets(listed)):
            self.query(
                f"{'INSERT INTO totals' if number else 'CREATE TABLE totals AS'} {sums}",
                bucket=bucket,
            )
            for path in bucket.paths:
                os.unlink(path)

    def _buckets(self, keys: str) -> list[ArrowFiles]:
        size, schema = sum(map(os.path.getsize, self.summaries.paths)), self.summaries.schema
        # Each bucket is an open file, and macOS allows a process only 256.
        most = min(_MOST_BUCKETS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        if (count := min(math.ceil(size / _BYTES_PER_BUCKET), most)) <= 1:
            return [self.summaries]
        paths = [os.fspath(self.folder / f"bucket-{number}") for number in range(count)]
        with ExitStack() as stack:
            files = [stack.enter_context(pa.ipc.new_file(path, schema)) for path in paths]
            # Not by the hash's lowest bits, which DuckDB's own tables go by.
            for rows in self.stream(
                f"SELECT (hash({keys}) >> 24) % {count} AS _, * FROM summaries"
            ):
                rows, start = rows.sort_by("_"), 0
                for bucket in pc.value_counts(rows["_"]).to_pylist():
                    own = rows.slice(start, bucket["counts"]).select(schema.names)
                    files[bucket["values"]].write(own.cast(schema))
                    start += len(own)
        return [ArrowFiles([path], schema) for path in paths]

    def query(self, sql: str, **tables: pa.Table) -> pa.Table:
        for name, table in tables.items():
            self.connection.register(name, table)
        rows = self.connection.sql(sql)
        return None if rows is None else rows.to_arrow_table()

    def stream(self, sql: str) -> Iterator[pa.Table]:
        batches = self.connection.sql(sql).to_arrow_reader(_ROWS_PER_GROUP)
        return (pa.Table.from_batches([batch]) for batch in batches)


def build_from_all(job: Job, method: FromAll) -> Manifest:
    """Summarise every upstream part, combine the summaries, and write the rows that result."""
    files = {file.name: job.inputs.read(file.name) for file in job.table.side_files}
    folder = job.staged.rows.with_name("summaries")
    folder.mkdir(parents=True)

    def summarise(numbered: tuple[int, tuple[Manifest, Part]]) -> str:
        number, (manifest, part) = numbered
        path = os.fspath(folder / str(number))
        is_read = part.split == TRAIN or method.dependencies[0].partitions != "train"
        with pa.ipc.new_file(path, method.summary_schema) as writer:
            reads = method.reads or [name for name in manifest.columns if name != "source"]
            for batch in job.batches(manifest, part, reads) if is_read else ():
                if method.reads is None:
                    batch = batch.append_column("source", repeated(manifest.source, len(batch)))
                writer.write_table(method.summarise(batch))
        job.advance(part.bytes)
        return path

    parts = [(manifest, part) for manifest in job.upstream for part in manifest.row_parts]
    paths = list(job.workers.map(summarise, enumerate(parts), per_job=4))
    with spilling_database(folder / "spill", job.workers.jobs) as connection:
        connection.register("summaries", summaries := ArrowFiles(paths, method.summary_schema))
        combined = method.combine(_Database(connection, summaries, folder), files)
        digests = defaultdict[str, RowDigest](RowDigest)
        written = list(_write(job, _digested(combined.rows, digests)))
    # The writing takes no time beside the counting, so there is nothing to resume from.
    counts = Counts(records=combined.records, filtered=combined.filtered)
    warnings = {warning: warning for warning in combined.warnings}
    job.journal.steps.append(Step(written=written, counts=counts, warnings=warnings))
    by_column = {name: digest.hexdigest() for name, digest in digests.items()}
    return job.manifest().model_copy(update={"column_digests": by_column})


def _write(job: Job, rows: Iterable[pa.Table]) -> Iterator[Written]:
    """Write row groups that come sorted by split, and begin a new part with each split."""
    labelled = (pair for group in rows for pair in by_split(group, TRAIN))
    for split, pairs in groupby(labelled, itemgetter(0)):
        groups = map(itemgetter(1), pairs)
        for number, first in enumerate(groups):
            part = chain([first], islice(groups, _GROUPS_PER_PART - 1))
            yield job.write_rows(split, number, part)


def _digested(groups: Iterable[pa.Table], digests: dict[str, RowDigest]) -> Iterator[pa.Table]:
    for rows in groups:
        for name in rows.column_names:
            digests[name].update(rows.select([name]))
        yield rows
