"""Check a table that is not stored, by reading it as a user would."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.lake.unstored import UnstoredPartition, unstored_partition
from corpus_assets.pipeline.checks.context import Check, CheckContext
from corpus_assets.pipeline.checks.read_back import alteration
from corpus_assets.spec.columns import schema_of

_SAMPLED_ROWS = 16


def _opened(subject: CheckContext) -> UnstoredPartition:
    return unstored_partition(subject.graph.config, subject.lake, subject.manifest)


def _schema(subject: CheckContext) -> Iterator[str]:
    partition = _opened(subject)
    replay, stored = partition.replay, partition.stored
    own = schema_of(column for column in partition.table.stored_columns if not column.is_label)
    if lacking := sorted({*replay.reads(own.names)}.difference(stored.columns)):
        yield f"{stored.address} lacks {', '.join(lacking)}, which it is made from."
        return
    if part := next((part for part in stored.parts if part.rows), None):
        reads = replay.reads(own.names)
        rows = next(subject.lake.batches(stored, part, reads, _SAMPLED_ROWS, True, False))
        for field, made in zip(own, replay.columns(rows, own.names).values(), strict=True):
            kind = made.type.value_type if pa.types.is_dictionary(made.type) else made.type
            if kind != field.type:
                yield f"{field.name} comes out as {kind}, and is declared as {field.type}."


def _counts(subject: CheckContext) -> Iterator[str]:
    partition, parts = _opened(subject), subject.manifest.unstored_parts
    first = schema_of(partition.table.columns[:1])
    found = subject.workers.map(
        lambda place: sum(map(len, partition.batches(place, first))), range(len(parts)), per_job=4
    )
    for part, count in zip(parts, found, strict=True):
        if count != part.rows:
            yield f"its part {part.name} gives {count:,} rows, and its manifest says {part.rows:,}."


def _checksums(subject: CheckContext) -> Iterator[str]:
    stored = _opened(subject).stored
    files = subject.lake.folders(stored.address).row_files(stored)
    return filter(None, subject.workers.map(alteration, files, per_job=4))


def _check(name: str, description: str, problems: Callable[[CheckContext], Iterator[str]]) -> Check:
    def guarded(subject: CheckContext) -> Iterator[str]:
        try:
            yield from problems(subject)
        except (DataError, OSError, pa.ArrowException) as error:
            yield str(error)

    return Check(name, description, guarded)


UNSTORED_CHECKS = (
    _check("schema", "Its rows come out with the declared columns and types.", _schema),
    _check("counts", "Making its rows again gives as many as were counted.", _counts),
    _check("checksums", "Every file that it is made from is the one that was written.", _checksums),
)
