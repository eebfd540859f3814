"""Sample the rows that each input file gave, to find them again among another file's rows."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from corpus_assets.spec.columns import PROVENANCE
from corpus_assets.util.arrays import Array, numbers_of
from corpus_assets.util.arrow_types import is_bytes, is_text
from corpus_assets.util.hashing import scrambled
from corpus_assets.util.sql import identifier, literal

# An archive or a group of many files has fewer samples of each, to keep to the limit for all.
_MOST_OF_A_FILE, _LEAST_OF_A_FILE, _MOST_OF_ALL = 1024, 16, 1 << 16
_LABELS = {"split", "month", "shard", *(column.name for column in PROVENANCE)}

Hashed = Iterable[tuple[str, Array]]  # runs of rows: their `file`, and a hash of each row


class Total(NamedTuple):
    """A total is equal for the same rows in any order: their number, and their hashes' sum."""

    rows: int = 0
    sum: int = 0

    def plus(self, other: "Total") -> "Total":
        return Total(self.rows + other.rows, (self.sum + other.sum) % 2**64)

    @classmethod
    def of(cls, hashes: Array) -> "Total":
        return cls(len(hashes), int(hashes.sum()))


class Sample(NamedTuple):
    """A sample holds the smallest distinct hashes of a file's rows, which are as good as random."""

    file: str
    total: Total
    hashes: Array

    def as_json(self) -> list[object]:
        return [self.file, *self.total, b64encode(self.hashes.tobytes()).decode()]

    @classmethod
    def from_json(cls, file: str, rows: int, total: int, hashes: str) -> "Sample":
        return cls(file, Total(rows, total), np.frombuffer(b64decode(hashes), np.uint64))


class Overlap(NamedTuple):
    """Say how many of a sample's hashes some rows have, and which files those rows are from."""

    sample: Sample
    hits: int
    files: dict[str, Total]


def hashed_rows(
    read: Callable[[list[str]], Iterable[pa.RecordBatch]],
    columns: Sequence[str],
    id_column: str | None,
) -> Iterator[tuple[str, Array]]:
    """Hash each row's id, or without ids all its own columns. `read` gives the named columns."""
    names = [id_column] if id_column else sorted(set(columns) - _LABELS)
    with duckdb.connect(config={"threads": 1}) as database:
        for batch in filter(len, read([*names, "file"])) if names else ():
            if id_column:
                values = numbers_of(batch[id_column]).view(np.uint64)
            else:
                cells = ", ".join(_cell_hash(batch.schema.field(name)) for name in names)
                query = f"SELECT coalesce(list_bit_xor([{cells}]), 0) AS hashes FROM batch"
                values = database.register("batch", batch).sql(query).fetchnumpy()["hashes"]
            hashes, files = scrambled(np.asarray(values)), batch["file"].dictionary_encode()
            codes = numbers_of(files.indices)
            starts = [0, *(np.flatnonzero(np.diff(codes)) + 1)]
            for start, run in zip(starts, np.split(hashes, starts[1:]), strict=True):
                yield files.dictionary[codes[start]].as_py(), run


def _cell_hash(field: pa.Field) -> str:
    """Hash a cell so that a new key or a wider type, caused by some other row, changes nothing."""
    value = name = identifier(field.name)
    if pa.types.is_struct(field.type):
        value = f"json_merge_patch('{{}}', to_json({name}))"  # This drops the nulls.
    if not (is_text(field.type) or is_bytes(field.type)):
        value = rf"regexp_replace({value}::VARCHAR, '\.0\b', '', 'g')"
    return f"if({name} IS NULL, NULL, hash(xor(hash({literal(field.name)}), hash({value}))))"


def samples_of(rows: Hashed) -> list[Sample]:
    """Take a sample of each file's rows."""
    samples, size, held = dict[str, Sample](), _MOST_OF_A_FILE, 0
    for file, hashes in rows:
        _, total, before = samples.get(file) or Sample(file, Total(), hashes[:0])
        small = hashes[hashes < before[-1]] if len(before) == size else hashes
        kept = np.union1d(before, small)[:size].copy()
        samples[file] = Sample(file, total.plus(Total.of(hashes)), kept)
        held += len(kept) - len(before)
        if held > _MOST_OF_ALL and size > _LEAST_OF_A_FILE:
            size //= 2
            samples = {f: s._replace(hashes=s.hashes[:size].copy()) for f, s in samples.items()}
            held = sum(len(sample.hashes) for sample in samples.values())
    return list(samples.values())


def overlaps(samples: Sequence[Sample], rows: Hashed) -> list[Overlap]:
    """Look for the samples' hashes among some rows, and list the samples that have any there."""
    wanted = np.unique(np.concatenate([sample.hashes for sample in samples]))
    found_in, numbers, totals = np.full(len(wanted), -1), dict[str, int](), dict[str, Total]()
    for file, hashes in rows:
        totals[file] = totals.get(file, Total()).plus(Total.of(hashes))
        places = np.searchsorted(wanted, small := hashes[hashes <= wanted[-1]])
        found_in[places[wanted[places] == small]] = numbers.setdefault(file, len(numbers))
    names, found = list(numbers), []
    for sample in samples:
        own = found_in[np.searchsorted(wanted, sample.hashes)]
        if len(hit := own[own >= 0]):
            files = {names[number]: totals[names[number]] for number in np.unique(hit)}
            found.append(Overlap(sample, len(hit), files))
    return found
