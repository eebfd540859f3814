"""Build the first table of a branch from the rows of its upstream that it chooses."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.lake.schemas import select_partition
from corpus_assets.lake.staging import spill_folder
from corpus_assets.pipeline.build.holdout import Holdout
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.row_streams import Output, remaining_batches, write_outputs
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import Branched
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.arrays import as_arrow, booleans
from corpus_assets.util.arrow_types import conformed
from corpus_assets.util.hashing import seeded_hashes
from corpus_assets.util.scratch import spilling_database
from corpus_assets.util.sql import reason_of

_KEYS_ARE_UNIQUE = """
SELECT count(*) = 0 FROM (
    SELECT 1 FROM ({}) GROUP BY file, record HAVING count(*) > 1 OR file IS NULL OR record IS NULL
)"""


def build_branch(job: Job, method: Branched) -> Manifest:
    """Filter, sample and hold out the upstream's rows, and give them the branch's columns."""
    settings, upstream = job.table.settings, job.upstream[0]
    schema, keeps_keys = schema_of(job.table.stored_columns), _has_unique_keys(job, method)
    holdout = Holdout(job, job.source.settings.holdout, method.id_column, method.held_out)

    def choose(read: tuple[Part, int, pa.Table] | None) -> Output | None:
        if read is None:
            return None
        part, before, given = read
        labels = job.labels(part.split)
        _refuse_other_labels(given, labels, upstream)
        columns = {name: given[theirs] for name, theirs in method.upstream_names.items()}
        columns |= {name: pa.repeat(label, len(given)) for name, label in labels.items()}
        if not keeps_keys:
            columns["file"] = pa.repeat(upstream.address.table_id, len(given))
            columns["record"] = as_arrow(before + 1 + np.arange(len(given)))
        rows = pa.table(columns)
        rows = rows.filter(booleans(job.where.mask(given))) if job.where else rows
        filtered, completed = len(given) - len(rows), method.shape.complete(rows)
        rows = job.without_forgotten(conformed(completed.rows, schema))
        if settings["sample"] < 1:
            draws = seeded_hashes(rows[method.id_column].to_numpy(), settings["seed"])
            rows = rows.filter(booleans(draws < np.uint64(settings["sample"] * 2.0**64)))
        filtered += completed.filtered + len(completed.rows) - len(rows)
        if holdout.claims and part.split == TRAIN:
            place = schema.get_field_index("split")
            rows = rows.set_column(place, schema.field(place), holdout.splits(rows, TRAIN))
        counts = Counts(records=len(given), filtered=filtered, other=dict(completed.counters))
        return Output(rows, part.split, counts)

    batches = remaining_batches(job, method.upstream_schema)
    write_outputs(job, job.workers.map(choose, batches, per_job=2), method.rows_per_group)
    return job.manifest()


def _has_unique_keys(job: Job, method: Branched) -> bool:
    """Tell whether `file` and `record` tell this partition's rows apart, as dedup needs."""
    upstream, keys = job.upstream[0], {"file", "record"}
    if not keys <= set(upstream.columns).intersection(method.upstream_names):
        return False
    if method.has_unique_keys:
        return True
    try:
        with spilling_database(
            spill_folder(job.lake, job.table.address(job.partition.id)), job.workers.jobs
        ) as database:
            rows, _ = select_partition(database, job.source.config, job.lake, upstream)
            return bool(database.sql(_KEYS_ARE_UNIQUE.format(rows)).fetchall()[0][0])
    except duckdb.Error as error:
        for part in upstream.parts:
            job.lake.verified_part(upstream, part)
        raise DataError(f"{upstream.address} cannot be read: {reason_of(error)}") from None


def _refuse_other_labels(rows: pa.Table, labels: dict[str, str], upstream: Manifest) -> None:
    for name in set(labels).intersection(rows.column_names) if upstream.arrow_schema else ():
        if pc.unique(rows[name]).to_pylist() != [labels[name]]:
            raise DataError(
                f"`{name}` in {upstream.address.table_id} is not the partition's, which a branch "
                "keeps under that name. Give that column another name."
            )
