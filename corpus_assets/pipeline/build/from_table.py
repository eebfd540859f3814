"""Building a table from the same partition of another: one part for each upstream part."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from corpus_assets.config.row_filter import RowFilter, columns_in
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Counts, Manifest
from corpus_assets.lake.parts import Written
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.pipeline.build.removals import NO_MARKS, context_of, parts_about, read_marks
from corpus_assets.spec.methods import FromTable, Lookup
from corpus_assets.util.arrays import booleans


def build_from_table(job: Job, origin: FromTable, lake: Lake, prepared: Any) -> Manifest:
    upstream, by_name = job.upstream[0], {manifest.table: manifest for manifest in job.upstream}
    arguments = [prepared] if origin.setup else []
    if origin.lookup:
        arguments += _looked_up(lake, by_name[origin.lookup.table], origin.lookup)
    marking = by_name.get(origin.marks or "")
    marking_parts = parts_about(lake, marking, upstream) if marking else []
    # Beside the place, those that this table takes over.
    taken = {column.name for column in job.table.columns}.difference(upstream.columns)
    reads = list(dict.fromkeys([*origin.reads, *columns_in(origin.where or "", upstream.columns)]))

    def derive(condition: RowFilter | None, number: int) -> tuple[Written, Counts]:
        part, other, marks = upstream.parts[number], Counter[str](), NO_MARKS
        records = filtered = 0
        if marking:
            marks = read_marks(lake, marking, marking_parts[number], taken)

        def groups() -> Iterator[pa.Table]:
            nonlocal records, filtered
            size, spans, first_row = origin.upstream_rows_per_group, origin.spans_row_groups, 0
            for batch in lake.batches(upstream, part, reads, size, spans):
                job.advance(part.bytes * len(batch) // part.rows)
                records += (offered := origin.count_records(batch))
                place = [context_of(marks, first_row, len(batch))] if origin.takes_place else []
                first_row += len(batch)
                if condition:
                    batch = batch.filter(booleans(condition.mask(pa.table(batch))))
                    filtered += offered - origin.count_records(batch)
                derived = origin.transform(batch, *arguments, *place)
                filtered += derived.filtered
                other.update(derived.counters)
                yield derived.rows

        written = job.write_rows(part.split, part.number, groups())
        return written, Counts(records=records, filtered=filtered, other=other)

    done = len(job.journal.steps)
    job.advance(sum(part.bytes for part in upstream.parts[:done]))
    with job.condition() as condition:
        left = range(done, len(upstream.parts))
        try:
            for written, counts in job.workers.map(partial(derive, condition), left, per_job=4):
                job.journal.add(Step(written=[written], counts=job.journal.counts.plus(counts)))
        finally:
            job.workers.abandon()  # before the condition closes
    return job.manifest()


def _looked_up(lake: Lake, table: Manifest, lookup: Lookup) -> list[object]:
    batches = [batch for part in table.parts for batch in lake.batches(table, part, lookup.columns)]
    if not batches:
        return [None]
    return [lookup.prepare(*pa.concat_batches(batches).columns)]
