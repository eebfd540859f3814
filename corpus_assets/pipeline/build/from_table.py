"""Build a table from the same partition of another, with one part for each upstream part."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corpus_assets.lake.manifest import Counts, Manifest
from corpus_assets.lake.parts import Written
from corpus_assets.lake.removals import read_removals, removal_parts, removals_among
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.pipeline.build.unstored import build_unstored
from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext
from corpus_assets.spec.methods import FromTable
from corpus_assets.util.arrays import booleans, numbers_of


def build_from_table(job: Job, method: FromTable) -> Manifest:
    """Transform the upstream's parts on the job's threads, and journal each in order."""
    if not job.table.is_stored:
        return build_unstored(job)
    lake, (upstream, *others) = job.lake, job.upstream
    lookup = _looked_up(job, others[0], method) if method.lookup else None
    removing = others[-1] if method.dependencies[-1].lists_removals else None
    parts = (
        removal_parts(lake, removing, upstream) if removing else [None] * len(upstream.row_parts)
    )
    # These columns of the removals go into this table.
    taken = {column.name for column in job.table.columns}.difference(upstream.columns)
    if (replay := job.table.storage.replay) and replay.spared:
        taken = {*replay.removal_reads}
    reads = job.columns_to_read

    def derive(number: int) -> tuple[Written, Counts]:
        part, other = upstream.row_parts[number], Counter[str]()
        removals, records, filtered = read_removals(lake, removing, parts[number], taken), 0, 0

        def groups() -> Iterator[pa.Table]:
            nonlocal records, filtered
            size, spans, first_row = method.upstream_rows_per_group, method.spans_row_groups, 0
            for batch in job.batches(upstream, part, reads, size, spans):
                job.advance(part.bytes * len(batch) // part.rows)
                records += (offered := method.count_records(batch))
                own = removals_among(removals, first_row, len(batch))
                context = BatchContext(first_row, own, job.prepared, lookup)
                first_row += len(batch)
                if job.where:
                    batch = batch.filter(booleans(job.where.mask(pa.table(batch))))
                    filtered += offered - method.count_records(batch)
                derived = method.transform(batch, context)
                filtered += derived.filtered
                other.update(derived.counters)
                yield derived.rows

        def groups_of_removed() -> Iterator[pa.Table]:
            nonlocal records, filtered
            records, filtered, done = part.rows, part.rows - len(removals), 0
            is_removed = np.zeros(part.rows, np.bool_)
            is_removed[numbers_of(removals[UPSTREAM_ROW].chunk(0))] = True
            for batch in job.batches(upstream, part, reads, only=is_removed):
                context = BatchContext(done, removals.slice(done, len(batch)), job.prepared, lookup)
                derived, done = method.transform(batch, context), done + len(batch)
                other.update(derived.counters)
                yield derived.rows
            job.advance(part.bytes)

        made = groups_of_removed() if method.reads_only_removed else groups()
        written = job.write_rows(part.split, part.number, made)
        return written, Counts(records=records, filtered=filtered, other=other)

    done = len(job.journal.steps)
    job.advance(sum(part.bytes for part in upstream.row_parts[:done]))
    for written, counts in job.workers.map(derive, range(done, len(upstream.row_parts)), per_job=4):
        job.journal.add(Step(written=[written], counts=job.journal.counts.plus(counts)))
    if method.conclude:
        method.conclude(job.journal.counts.records, job.journal.counts.other)
    return job.manifest()


def _looked_up(job: Job, table: Manifest, method: FromTable) -> object:
    columns, scratch = method.dependencies[1].columns, job.staged.rows.with_name("lookup")
    batches = (batch for part in table.parts for batch in job.lake.batches(table, part, columns))
    scratch.parent.mkdir(parents=True, exist_ok=True)
    return method.lookup(batches, str(scratch)) if method.lookup and table.counts.rows else None
