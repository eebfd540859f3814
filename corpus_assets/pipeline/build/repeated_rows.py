"""Compare a partition's new rows with those that are kept from deleted input files."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.inputs.listing import Listing
from corpus_assets.inputs.unpacking import possible_inputs
from corpus_assets.lake.lake import Folders
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.row_samples import (
    Hashed,
    Overlap,
    Sample,
    Total,
    hashed_rows,
    overlaps,
    samples_of,
)
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.spec.partitions import PartitionId
from corpus_assets.util.messages import listed

_LEAST_HITS = 8  # Fewer rows in common do not show that a file is a piece of another.


def replaced_by_rows(
    tools: Tools,
    listing: Listing,
    draft: Manifest,
    staged: Folders[Path],
    superseded: Collection[PartitionId],
) -> list[PartitionId]:
    """List the partitions of deleted files that have just the same rows as some staged files.

    Raise a DataError if staged files repeat most of any other deleted file's rows.
    """
    own, id_column = draft.address, listing.source.reader.id_column
    published = tools.lake.manifest(own)
    if published and published.recipe.upstream == draft.recipe.upstream:
        return []
    olds = (
        tools.lake.manifest(own._replace(partition=key))
        for key in listing.deleted
        if key.month == own.partition.month and key != own.partition and key not in superseded
    )
    samples = {
        old.address.partition: _samples(
            tools, old, listing.deleted[old.address.partition], id_column
        )
        for old in olds
        if old and tools.lake.has_files(old)
    }
    if not (every := [sample for some in samples.values() for sample in some]):
        return []

    def read_staged(columns: list[str]) -> Iterator[pa.RecordBatch]:
        for path, _ in staged.row_files(draft):
            with pq.ParquetFile(path, read_dictionary=["file"]) as file:
                for group in range(file.num_row_groups):
                    tools.workers.stop_if_abandoned()
                    yield from file.read_row_group(group, columns, use_threads=False).to_batches()

    found = overlaps(every, hashed_rows(read_staged, draft.columns, id_column))
    by_sample = {id(one.sample): one for one in found}
    replaced, repeated = list[PartitionId](), list[Overlap]()
    for key, some in samples.items():
        own_overlaps = [by_sample[id(sample)] for sample in some if id(sample) in by_sample]
        is_kept_only = key.key in listing.partitions and not listing.partitions[key.key].files
        if is_kept_only and own_overlaps and _has_same_rows(some, own_overlaps):
            replaced.append(key)
        else:
            repeated += filter(_is_repeated, own_overlaps)
    if repeated and published and tools.lake.has_files(published):
        # Files that overlapped while both were there are the user's own choice.
        before = overlaps([one.sample for one in repeated], _rows(tools, published, id_column))
        known = {one.sample.file for one in before if _is_repeated(one)}
        repeated = [one for one in repeated if one.sample.file not in known]
    if repeated:
        new = listed(dict.fromkeys(name for one in repeated for name in one.files))
        old = listed(dict.fromkeys(one.sample.file for one in repeated))
        raise DataError(
            f"{new} repeats rows that are kept from the deleted {old}, so they would come twice. "
            "`corpus build --prune` drops the deleted file's rows and reads the new file. If "
            "`path` names the deleted file, or a folder that is now empty, take that out first."
        )
    return replaced


def _has_same_rows(samples: Sequence[Sample], found: Sequence[Overlap]) -> bool:
    new = {name: total for one in found for name, total in one.files.items()}
    return reduce(Total.plus, new.values()) == reduce(Total.plus, (s.total for s in samples))


def _is_repeated(overlap: Overlap) -> bool:
    """Tell whether new files have most of an old file's rows, or consist mostly of its rows."""
    share = overlap.hits / len(overlap.sample.hashes)
    new_rows = sum(total.rows for total in overlap.files.values())
    is_piece = overlap.hits >= _LEAST_HITS and share * overlap.sample.total.rows > new_rows / 2
    return share > 1 / 2 or is_piece


def _samples(
    tools: Tools, old: Manifest, deleted: Sequence[str], id_column: str | None
) -> list[Sample]:
    """Sample the rows of a partition's deleted files, which are read only the first time."""

    def take() -> list[list[object]]:
        names = set(deleted)
        runs = _rows(tools, old, id_column)
        rows = (run for run in runs if not names.isdisjoint(possible_inputs(run[0])))
        return [sample.as_json() for sample in samples_of(rows)]

    key = [old.digest, deleted, id_column or duckdb.__version__]
    return [Sample.from_json(*own) for own in tools.inputs.cache.remembered("samples", key, take)]


def _rows(tools: Tools, manifest: Manifest, id_column: str | None) -> Hashed:
    def read(columns: list[str]) -> Iterator[pa.RecordBatch]:
        for part in manifest.parts:
            tools.workers.stop_if_abandoned()
            yield from tools.lake.batches(manifest, part, columns, is_verified=False)

    return hashed_rows(read, manifest.columns, id_column)
