"""Build `duplicate_groups` out of core.

Documents are numbered in the order in which they survive: the other splits, what the sources in
`after` have kept, and then train, each by partition and row. DuckDB finds those that share a
bucket, and the signatures wait in a file.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.lake.manifest import Counts, Manifest, Part, Slice
from corpus_assets.lake.parts import Written
from corpus_assets.lake.removals import read_removals, removal_parts, removals_among
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.spec.batches import UPSTREAM_ROW
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.text.dedup.keys import ROW_KEY
from corpus_assets.text.dedup.survivors import bucket_keys, choose_survivors
from corpus_assets.text.options import DedupOptions
from corpus_assets.util.arrays import Array, as_arrow, booleans, is_present, numbers_of
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.scratch import ArrowFiles, RecordFile, spilling_database, write_zeros

_PAIRS_AT_ONCE = 1 << 17
_REASONS = ["near", "exact", "contaminated"]
_NEAR, _EXACT, _CONTAMINATED = range(len(_REASONS))
# Each document meets the first of its bucket and the one before it, so a huge bucket stays linear.
_ADD_PAIRS = """
INSERT INTO pairs
SELECT id, unnest(CASE WHEN first = before THEN [first] ELSE [first, before] END) FROM (
    SELECT id, first_value(id) OVER bucket AS first, lag(id) OVER bucket AS before
    FROM keys WINDOW bucket AS (PARTITION BY {} ORDER BY id)
) WHERE before IS NOT NULL"""
_ORDERED_PAIRS = "SELECT DISTINCT * FROM pairs WHERE id < {} OR id >= {} ORDER BY ALL"


class _SignaturePart(NamedTuple):
    """Name one part of one partition's signatures."""

    manifest: Manifest
    place: int  # among its parts
    first: int  # the number of its first document
    # For a source in `after`: its `duplicate_groups`, and the part of that about this part.
    theirs: Manifest | None
    their_part: Part | None

    @property
    def part(self) -> Part:
        return self.manifest.parts[self.place]


@dataclass(frozen=True)
class _Grouping:
    job: Job
    options: DedupOptions
    parts: list[_SignaturePart]
    folder: Path
    entries: RecordFile
    survivors: Array  # by document: how far before it its survivor is, or 0

    def enter(self, signed: _SignaturePart) -> list[str]:
        """Write a part's entries and keys, and return the names of the files that it is from."""
        files, first, writer = dict[str, int](), signed.first, None
        removals = read_removals(self.job.lake, signed.theirs, signed.their_part, set())
        for batch in self.job.lake.batches(signed.manifest, signed.part, signed.manifest.columns):
            entries, names = np.empty(len(batch), self.entries.dtype), batch["file"]
            codes = [files.setdefault(name, len(files)) for name in names.dictionary.to_pylist()]
            entries["file"] = np.array(codes)[numbers_of(names.indices)]
            entries["signature"] = (
                numbers_of(batch["signature"]).view(np.uint16).reshape(len(batch), -1)
            )
            for name in ("text_hash", "record"):
                entries[name] = numbers_of(batch[name])
            self.entries.put(first, entries)
            columns = {"id": first + np.arange(len(batch)), "text_hash": entries["text_hash"]}
            columns |= bucket_keys(self.options, batch)
            keys = pa.record_batch({name: as_arrow(values) for name, values in columns.items()})
            writer = writer or pa.ipc.new_file(str(self.folder / f"{first}.keys"), keys.schema)
            # What overlaps a benchmark or went from its own source can be no survivor.
            is_gone, row = is_present(_overlaps(batch)).copy(), first - signed.first
            gone = removals_among(removals, row, len(batch))[UPSTREAM_ROW].to_numpy()
            is_gone[gone - row] = True
            writer.write_batch(keys.filter(booleans(~is_gone)))
            first += len(batch)
        if writer:
            writer.close()
        self.job.advance(signed.part.bytes)
        return list(files)

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Yield the pairs of a document and an earlier one that shares a bucket, in order."""
        if not (paths := [os.fspath(path) for path in self.folder.glob("*.keys")]):
            return
        with pa.OSFile(paths[0]) as file:
            number, *buckets = pa.ipc.open_file(file).schema
        with spilling_database(self.folder / "spill", self.job.workers.jobs) as database:
            database.execute("CREATE TABLE pairs (id BIGINT, candidate BIGINT)")
            for bucket in buckets:
                database.register("keys", ArrowFiles(paths, pa.schema([number, bucket])))
                database.execute(_ADD_PAIRS.format(bucket.name))
                self.job.advance(0)
            others = [(s.first, s.first + s.part.rows) for s in self.parts if s.theirs] or [(0, 0)]
            ordered = database.sql(_ORDERED_PAIRS.format(others[0][0], others[-1][1]))
            for batch in ordered.to_arrow_reader(_PAIRS_AT_ONCE):
                yield numbers_of(batch["id"]), numbers_of(batch["candidate"])

    def choose(self, documents: Array, candidates: Array) -> None:
        is_open = self.survivors[documents] == 0
        pairs = np.stack([documents, candidates - self.survivors[candidates]])[:, is_open]
        numbers, places = np.unique(pairs, return_inverse=True)
        signatures = np.ascontiguousarray(self.entries.take(numbers)["signature"])
        chosen = np.arange(len(numbers))
        later, earlier = places.reshape(pairs.shape)
        choose_survivors(self.options, signatures, later, earlier, chosen)
        self.survivors[numbers] += numbers - numbers[chosen]

    def removals(self, index: int, files: "_Files") -> Iterator[pa.Table]:
        signed, row = self.parts[index], 0
        reads = [name for name in ("split", "overlaps") if name in signed.manifest.columns]
        for batch in self.job.lake.batches(signed.manifest, signed.part, reads):
            overlaps, first = _overlaps(batch), signed.first + row
            distances, is_tainted = self.survivors[first : first + len(batch)], is_present(overlaps)
            gone = np.flatnonzero((distances > 0) | is_tainted)
            both = first + np.concatenate([gone, gone - distances[gone]])
            numbers, places = np.unique(both, return_inverse=True)
            entries = self.entries.take(numbers)[["text_hash", "record", "file"]][places]
            keys, (own, theirs) = files.keys(both, entries), np.split(entries["text_hash"], 2)
            reasons = np.where(
                is_tainted[gone], _CONTAMINATED, np.where(own == theirs, _EXACT, _NEAR)
            )
            if len(gone):
                yield pa.table(
                    {
                        "document": keys[: len(gone)],
                        "duplicate_of": pc.coalesce(overlaps.take(gone), keys[len(gone) :]),
                        "reason": pa.array(_REASONS).take(reasons),
                        UPSTREAM_ROW: as_arrow((row + gone).astype(np.int32)),
                    }
                )
            row += len(batch)


class _Files:
    """Hold all of each document's key but its record, once for each input file."""

    def __init__(self, parts: list[_SignaturePart], names: list[list[str]]) -> None:
        self._first_documents = np.array([signed.first for signed in parts])
        self._first_files = np.cumsum([0, *map(len, names)])
        rows = [
            (signed.manifest.source, signed.part.split, *signed.manifest.address.partition, name)
            for signed, of_part in zip(parts, names, strict=True)
            for name in of_part
        ]
        self._fields = [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]

    def keys(self, numbers: Array, entries: Array) -> pa.Array:
        parts = np.searchsorted(self._first_documents, numbers, "right") - 1
        files = as_arrow(self._first_files[parts] + entries["file"])
        fields = [*(values.take(files) for values in self._fields), as_arrow(entries["record"])]
        return pa.StructArray.from_arrays(fields, fields=list(ROW_KEY))


def _overlaps(signatures: pa.RecordBatch) -> pa.Array:
    has_any = "overlaps" in signatures.schema.names
    return signatures["overlaps"] if has_any else pa.nulls(len(signatures), ROW_KEY)


def _numbered_parts(job: Job) -> list[_SignaturePart]:
    groups = {m.source: m for m in job.upstream if m.table == job.table.name}
    parts = list[_SignaturePart]()
    for manifest in (m for m in job.upstream if m.table != job.table.name):
        theirs = groups.get(manifest.source)
        gone = removal_parts(job.lake, theirs, manifest) if theirs else []
        parts += (
            _SignaturePart(manifest, place, 0, theirs, gone[place] if theirs else None)
            for place in range(len(manifest.parts))
        )
    parts.sort(key=lambda signed: 1 if signed.theirs else 2 * (signed.part.split == TRAIN))
    firsts = accumulate((signed.part.rows for signed in parts), initial=0)
    return [signed._replace(first=first) for signed, first in zip(parts, firsts, strict=False)]


def build_groups(options: DedupOptions, job: Job) -> Manifest:
    """Group the duplicates among all signatures, and write a row for each document to remove."""
    parts = _numbered_parts(job)
    total = sum(signed.part.rows for signed in parts)
    own = [manifest for manifest in job.upstream if manifest.source == job.table.source]
    folder = job.staged.rows.with_name("grouping")
    folder.mkdir(parents=True)
    signature = ("signature", np.uint16, (options.bands * options.band_size,))
    entry = np.dtype([signature, ("text_hash", np.int64), ("record", np.int64), ("file", np.int32)])
    with RecordFile(folder / "entries", entry) as entries:
        write_zeros(folder / "survivors", 8 * total + 8)
        survivors = np.memmap(folder / "survivors", np.int64, "r+")
        grouping = _Grouping(job, options, parts, folder, entries, survivors)
        try:
            files = _Files(parts, list(job.workers.map(grouping.enter, parts)))
            for pairs in grouping.pairs():
                grouping.choose(*pairs)

            def write(index: int) -> Written | None:
                if parts[index].theirs:
                    return None
                first = next(groups := grouping.removals(index, files), None)
                return first and job.write_rows(TRAIN, index, chain([first], groups))

            written = list(job.workers.map(write, range(len(parts))))
        finally:
            job.workers.abandon()  # before the file closes
    tainted = sum(manifest.counts.other.get("overlapping", 0) for manifest in own)
    records = sum(manifest.counts.rows for manifest in own)
    counts = Counts(records=records, filtered=records - int(np.count_nonzero(survivors)) - tainted)
    job.journal.steps.append(Step(written=list(filter(None, written)), counts=counts))
    return job.manifest().model_copy(update={"slices": _slices(own, parts, written)})


def _slices(
    signatures: list[Manifest], parts: list[_SignaturePart], written: list[Written | None]
) -> dict[str, Slice]:
    found: dict[str, dict[int, tuple[int, str]]] = defaultdict(dict)
    filled = ((signed, file) for signed, file in zip(parts, written, strict=True) if file)
    for number, (signed, file) in enumerate(filled):
        found[signed.manifest.address.partition.key][signed.place] = number, file.row_digest
    slices = {}
    for manifest in signatures:
        own = found[key := manifest.address.partition.key]
        slices[key] = Slice(
            upstream=manifest.digest,
            digest=digest_of([(place, own[place][1]) for place in sorted(own)]),
            parts=[own[place][0] if place in own else None for place in range(len(manifest.parts))],
        )
    return slices
