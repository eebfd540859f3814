"""Building a table from the same partition of another: one part for each upstream part."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.pipeline.job import Job
from corpus_assets.storage.lake import Folders
from corpus_assets.storage.manifest import Counts, Manifest, Part
from corpus_assets.storage.parts import Written, open_part
from corpus_assets.tables import FromTable


def build_from_table(job: Job, origin: FromTable, upstream: Folders) -> Manifest:
    def derive(part: Part) -> tuple[Written, int]:
        file = open_part(upstream.rows / part.name, part)
        # Counted from a column that the transform does not see, so the count check can fail.
        held = file.read([origin.records_column], use_threads=False).column(0)

        def groups() -> Iterator[pa.Table]:
            size, columns = origin.upstream_rows_per_group, list(origin.reads)
            for batch in file.iter_batches(size, columns=columns, use_threads=False):
                yield origin.transform(batch)
                job.advance(part.bytes * len(batch) // part.rows)

        return job.write_rows(part.split, part.number, groups()), pc.sum(held).as_py() or 0

    results = list(job.workers.map(derive, job.upstream.parts, per_job=4))
    counts = Counts(records=sum(records for _, records in results))
    return job.manifest([written for written, _ in results], counts)
