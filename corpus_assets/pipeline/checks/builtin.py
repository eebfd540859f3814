"""Define our checks on a partition. They read its files back, in staging or in the lake."""

import re
from collections.abc import Iterator

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Source
from corpus_assets.lake.staging import spill_folder
from corpus_assets.pipeline.checks.context import Check, CheckContext
from corpus_assets.pipeline.checks.outliers import outlier_problems
from corpus_assets.pipeline.checks.published_lists import (
    CHECKSUMS,
    COUNTS,
    has_published_lists,
    miscount,
)
from corpus_assets.pipeline.checks.read_back import alteration, miscounts, reading
from corpus_assets.pipeline.checks.repeats import repeats_in
from corpus_assets.pipeline.checks.unstored import UNSTORED_CHECKS
from corpus_assets.spec.columns import columns_of, reject_columns, schema_of
from corpus_assets.spec.methods import Branched, FromFunction, FromQuery
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.arrow_types import mapped_type
from corpus_assets.util.scratch import spilling_database

_TOLERATED_REJECTS = 100
_MOST_NOTES = 5
_MOST_DROPPED = 0.9
_EXPECTS_NONE = re.compile(r"count\(\*?\)\s*==?\s*0", re.IGNORECASE)
_SUBQUERY = re.compile(r"\b(?:in|exists)\s*\(\s*(?:select|from)\b", re.IGNORECASE)


def built_in_checks(source: Source, table: Table) -> list[Check]:
    """List our checks of one asset, in the order in which they run."""
    is_published = has_published_lists(source)
    if table.name == RAW:
        return [PUBLISHED_CHECKSUM] if is_published else []
    if not table.is_stored:
        return list(UNSTORED_CHECKS)
    checks = [_CHECKS[name] for name in table.method.checks]
    checks += [REPEATS] * bool(table.checks.unique)
    checks += [DROP_RATE] * bool(table.checks.drop_counters)
    checks += [NOT_EMPTY] * isinstance(table.method, FromQuery | FromFunction | Branched)
    return [check for check in checks if check != PUBLISHED_COUNT or is_published]


def _schema(subject: CheckContext) -> Iterator[str]:
    manifest, folders = subject.manifest, subject.folders
    dimensions = manifest.address.partition.dimensions
    own = manifest.stored_schema  # as the table was declared, or as its function gave it
    for files, columns in [
        (folders.row_files(manifest), columns_of(own) if own else subject.table.stored_columns),
        (folders.reject_files(manifest), reject_columns(dimensions)),
    ]:
        expected = _described(schema_of(columns))
        as_declared = {
            f"{c.name} {kind}": f"{c.name} {c.type}" for c in columns for kind in c.narrower
        }
        for path, _ in files:
            with reading(path) as file:
                found = [as_declared.get(c, c) for c in _described(pq.read_schema(file))]
            if found != expected:
                lacks = ", ".join(column for column in expected if column not in found)
                extra = ", ".join(column for column in found if column not in expected)
                yield (
                    f"{path} has other columns than declared, or in another order. Lacking: "
                    f"{lacks or 'none'}. Unexpected: {extra or 'none'}."
                )


def _described(schema: pa.Schema) -> list[str]:
    # Parquet names the entries of a map after its column, and building the type anew drops that.
    return [f"{field.name} {mapped_type(field.type, lambda kind: kind)}" for field in schema]


def _counts(subject: CheckContext) -> Iterator[str]:
    yield from miscounts(subject.manifest, subject.folders, subject.workers)
    if recount := subject.table.checks.recount:
        yield from recount(subject)


def _checksums(subject: CheckContext) -> Iterator[str]:
    files = subject.folders.files(subject.manifest)
    return filter(None, subject.workers.map(alteration, files, per_job=4))


def _reject_rate(subject: CheckContext) -> Iterator[str]:
    counts, harmless = subject.manifest.counts, subject.listing.source.reader.harmless_rejects
    malformed = sum(count for reason, count in counts.rejected.items() if reason not in harmless)
    limit = subject.listing.source.settings.max_reject_rate
    if malformed and malformed == counts.records:
        yield f"every record is malformed: {_rejects_in_brief(subject)}"
    elif malformed > _TOLERATED_REJECTS and malformed > limit * counts.records:
        yield (
            f"{malformed / counts.records:.1%} of {counts.records:,} records are malformed, which "
            f"is over max_reject_rate = {limit}: {_rejects_in_brief(subject)} To keep the others, "
            "raise max_reject_rate."
        )


def _drop_rate(subject: CheckContext) -> Iterator[str]:
    counts, start = subject.manifest.counts, subject.table.checks.drop_counters
    reasons = {n.removeprefix(start): c for n, c in counts.other.items() if n.startswith(start)}
    if (dropped := sum(reasons.values())) > _MOST_DROPPED * counts.records:
        commonest = max(sorted(reasons), key=reasons.__getitem__)
        yield (
            f"{dropped:,} of {counts.records:,} records were dropped, which is over "
            f"{_MOST_DROPPED:.0%}. The commonest reason is {commonest}, for {reasons[commonest]:,}."
        )


def _emptiness(subject: CheckContext) -> Iterator[str]:
    own, table = subject.manifest, subject.table
    read = own.counts.records if own.rows_read is None else own.rows_read
    if own.counts.rows or not read:
        return
    if any(_EXPECTS_NONE.search(check.expect or "") for check in table.checks.users):
        return
    settings, partitions = own.recipe.settings, subject.lake.manifests(own.source, own.table)
    if not any(
        m.counts.rows and m.address != own.address and m.recipe.settings == settings
        for m in partitions
    ):
        yield f"it read {read:,} rows, and gave none." + (
            " If the table in a subquery lacks a column, SQL takes the outer table's of that name."
            if _SUBQUERY.search(str(settings.get("sql")))
            else ""
        )


def _published_count(subject: CheckContext) -> Iterator[str]:
    listing, own = subject.listing, subject.manifest
    partition = listing.with_waiting[own.address.partition.key]
    if problem := miscount(subject.inputs, subject.lake, listing, partition, own):
        yield problem


def _clean_input(subject: CheckContext) -> Iterator[str]:
    manifest = subject.manifest
    notes = list(manifest.warnings)
    if manifest.counts.rejects:
        notes.insert(0, f"rejected {_rejects_in_brief(subject)}")
    if notes:
        more = len(notes) - _MOST_NOTES
        yield " ".join(notes[:_MOST_NOTES]) + (f" And {more:,} more." if more > 0 else "")


def _unlike_neighbours(subject: CheckContext) -> Iterator[str]:
    if found := list(outlier_problems(subject.listing, subject.manifest, subject.lake.manifest)):
        yield " And ".join(found)


def _repeats(subject: CheckContext) -> Iterator[str]:
    unique, lake, own = subject.table.checks.unique, subject.lake, subject.manifest
    assert unique
    others = {
        name: part.bytes
        for other in lake.manifests(own.source, own.table)
        if other.address != own.address
        and other.address.partition.key in subject.listing.partitions
        for name, part in zip(lake.file_names(other)[0], other.parts, strict=True)
    }
    files = [str(path) for path, _ in subject.folders.row_files(own)]
    try:
        with spilling_database(spill_folder(lake, own.address), subject.workers.jobs) as database:
            lake.serve_to(database, others)
            if problem := repeats_in(unique, files, others, database):
                yield problem
    except (duckdb.Error, OSError) as error:
        yield f"repeats could not be looked for: {error}"


def _rejects_in_brief(subject: CheckContext) -> str:
    reasons = subject.manifest.counts.rejected
    tally = ", ".join(f"{count:,} {reason}" for reason, count in sorted(reasons.items()))
    path, _ = subject.folders.reject_files(subject.manifest)[0]
    try:
        with path.open("rb") as file:
            first = next(pq.ParquetFile(file).iter_batches(1)).to_pylist()[0]
        return "{}. The first is record {record:,} of {file}: {detail}.".format(tally, **first)
    except (OSError, KeyError, StopIteration, pa.ArrowException):
        return f"{tally}."  # the other checks report the damage


PUBLISHED_CHECKSUM = Check(
    "published_checksum", f"Each file has the SHA-256 that {CHECKSUMS} gives for it."
)
PUBLISHED_COUNT = Check(
    "published_count", f"The file holds as many records as {COUNTS} says.", _published_count
)
REPEATS = Check(
    "repeats",
    "None of its rows occurs twice, here or in the partitions built so far.",
    _repeats,
    blocking=False,
)
DROP_RATE = Check(
    "drop_rate",
    f"At most {_MOST_DROPPED:.0%} of its records are dropped.",
    _drop_rate,
    blocking=False,
)
NOT_EMPTY = Check(
    DROP_RATE.name, "Some rows come of those that the table reads.", _emptiness, blocking=False
)
# By the names that build methods use.
_CHECKS = {
    "schema": Check("schema", "Every file has the declared columns and types.", _schema),
    "counts": Check(
        "counts", "Records read = rows + rejects + filtered, with the files read back.", _counts
    ),
    "checksums": Check(
        "checksums", "Every file is, byte for byte, the one that was written.", _checksums
    ),
    "reject_rate": Check(
        "reject_rate",
        f"Some record is sound, and malformed ones number at most {_TOLERATED_REJECTS} or stay "
        "within max_reject_rate.",
        _reject_rate,
    ),
    "published_count": PUBLISHED_COUNT,
    "like_neighbours": Check(
        "like_neighbours",
        "Its size and its reject rate are not far from those of the partitions beside it.",
        _unlike_neighbours,
        blocking=False,
    ),
    "clean_input": Check(
        "clean_input",
        "No record was rejected, and nothing else about the input needs a look.",
        _clean_input,
        blocking=False,
    ),
}
