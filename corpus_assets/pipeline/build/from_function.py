"""Build a table by calling a user's function on each batch of another."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.row_streams import Output, remaining_batches, write_outputs
from corpus_assets.spec.methods import FromFunction
from corpus_assets.spec.partitions import NO_SPLIT
from corpus_assets.util.arrow_types import conformed, storable
from corpus_assets.util.tracebacks import running

_BATCH_ROWS = 4096


def build_from_function(job: Job, method: FromFunction) -> Manifest:
    """Call the function on the job's threads, and write what it returns in the upstream's order."""
    empty_results = list[pa.Schema]()

    def call(read: tuple[Part, int, pa.Table] | None) -> Output | None:
        if read is None:
            return None
        part, _, batch = read
        rows = _called(job, batch, part.split)
        if not (len(rows) or empty_results):
            empty_results.append(rows.schema)
        return Output(rows, part.split, Counts(records=len(rows)))

    batches = remaining_batches(job, method.upstream_schema, _BATCH_ROWS)
    write_outputs(job, job.workers.map(call, batches, per_job=2))
    if not job.upstream[0].counts.rows:
        # The function need not cope with an empty batch. If it does, that gives its columns.
        with suppress(DataError):
            nothing = method.upstream_schema.empty_table()
            empty_results.append(_called(job, nothing, job.upstream[0].row_parts[0].split).schema)
    manifest = job.manifest(if_empty=next(filter(None, empty_results), None))
    return manifest.model_copy(update={"rows_read": job.upstream[0].counts.rows})


def _called(job: Job, given: pa.Table, split: str) -> pa.Table:
    name, function = job.table.side_files[0].name, job.prepared
    batch = pa.record_batch([values.combine_chunks() for values in given.columns], given.schema)
    with running(name, function):
        result = function(batch)
    if not isinstance(result, pa.RecordBatch | pa.Table):
        raise DataError(
            f"{name} has to return an Arrow batch or table, and gave {type(result).__name__}."
        )
    try:
        rows = conformed(pa.table(result), storable(result.schema))
    except DataError as error:
        raise DataError(f"what {name} gave cannot be stored: {error}") from None
    return _labelled(rows, job.labels(split), name)


def _labelled(rows: pa.Table, labels: dict[str, str], function: str) -> pa.Table:
    """Add the `split`, `month` and `shard` that the function did not pass on."""
    places = {name.lower(): place for place, name in enumerate(rows.column_names)}
    split = labels.pop("split") if labels["split"] == NO_SPLIT else labels["split"]
    if "split" in places and {*pc.unique(rows.column(places["split"])).to_pylist()} - {split}:
        raise DataError(f"{function} changed `split`. A query can do that, and a function cannot.")
    for name, label in labels.items():
        field = pa.field(name, pa.string(), nullable=False)
        if name not in places:
            rows = rows.append_column(field, pa.repeat(label, len(rows)))
        elif name == "split":
            rows = rows.set_column(places[name], field, pa.repeat(label, len(rows)))
    return rows
