"""Find the rows and rejects that some requests match, in every partition that the lake has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.config.forgotten import Request
from corpus_assets.domains import domains
from corpus_assets.errors import DataError
from corpus_assets.lake.kept import Kept
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.matching import Matching
from corpus_assets.lake.records import Places
from corpus_assets.spec.batches import DUPLICATE_OF
from corpus_assets.spec.tables import RAW
from corpus_assets.util.arrays import as_arrow
from corpus_assets.util.workers import Workers

_KEY = ("source", "month", "shard", "file", "record")
_ROWS_AT_ONCE = 1 << 16
RowKey = tuple[Any, ...]  # the values of `_KEY`


class Stored(NamedTuple):
    """Hold a manifest, its path from the lake's root, and the versions that have it."""

    name: str
    manifest: Manifest
    versions: range
    is_published: bool


@dataclass
class Hits:
    """Hold the rows and rejects of one partition that match."""

    rows: Places
    rejects: Places
    ids: set[int] = field(default_factory=set)
    keys: set[RowKey] = field(default_factory=set)
    examples: list[str] = field(default_factory=list)  # their URLs or players, or else places

    @property
    def count(self) -> int:
        return sum(map(len, self.rows))

    @property
    def reject_count(self) -> int:
        return sum(map(len, self.rejects))


class Found(NamedTuple):
    """Hold all that some requests match."""

    stored: list[Stored]
    hits: dict[str, Hits]  # by the name of a manifest that has any
    ids: set[int]
    matching: Matching


def stored_manifests(lake: Lake) -> list[Stored]:
    """List every manifest of a table that the lake has, published or kept."""
    start = len(str(lake.root / "_")) - 1

    def of_kept(kept: Kept, manifest: Manifest) -> Stored:
        return Stored(kept.name[start:], manifest, range(kept.first, kept.last + 1), False)

    found = [
        Stored(str(lake.manifest_path(m.address))[start:], m, range(m.first_version, 2**62), True)
        for m in lake.manifests()
    ]
    found += (of_kept(*pair) for pair in lake.read_kept(lake.kept()).items())
    return [own for own in found if own.manifest.table != RAW]


def find(lake: Lake, requests: Sequence[Request], workers: Workers) -> Found:
    """Match the records, the same records elsewhere, and the copies that dedup removed for them."""
    stored, ids = stored_manifests(lake), set[int]()
    while True:
        matching = Matching([*requests, Request(asked={}, ids=list(ids))])
        each = workers.map(partial(_hits, lake, matching), (own.manifest for own in stored))
        hits = {own.name: found for own, found in zip(stored, each, strict=True) if found}
        matched = {number for own in hits.values() for number in own.ids}
        matched.update(_copies(lake, stored, hits))
        if matched <= ids.union(matching.ids.tolist()):
            return Found(stored, hits, matched, matching)
        ids |= matched


def read_part(
    lake: Lake, manifest: Manifest, part: Part, columns: Sequence[str], is_reject: bool = False
) -> Iterator[pa.RecordBatch]:
    """Read some columns of a file. One that is missing holds nothing."""
    file = lake.part_file(manifest, part, is_reject)
    try:
        with file.open() as opened:
            yield from pq.ParquetFile(opened).iter_batches(_ROWS_AT_ONCE, columns=[*{*columns}])
    except FileNotFoundError:
        return
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{file} cannot be searched: {error}. Delete it, and try again.") from None


def key_of(manifest: Manifest, row: dict[str, Any]) -> RowKey:
    """Give the key of a row or of a key column's value. The manifest gives what that lacks."""
    return tuple(row[name] if name in row else getattr(manifest, name) for name in _KEY)


def _hits(lake: Lake, matching: Matching, manifest: Manifest) -> Hits | None:
    hits, source = Hits([], []), manifest.source
    compared = matching.columns(source, manifest.columns)
    id_column = domains().id_among(manifest.columns)
    place = [*_KEY[3:]] if {*_KEY[3:]} <= {*manifest.columns} else []
    for part in manifest.parts:
        flags = [np.zeros(0, np.bool_)]
        columns = [*compared, *place, *filter(None, [id_column])]
        for batch in read_part(lake, manifest, part, columns) if compared else ():
            flags.append(matching.flags(batch, source))
            rows = batch.filter(as_arrow(flags[-1]))
            if id_column and pa.types.is_integer(rows[id_column].type):
                hits.ids.update(rows[id_column].drop_null().to_numpy().astype(np.int64).tolist())
            hits.keys.update(
                key_of(manifest, r) for r in (rows.select(place).to_pylist() if place else ())
            )
            for row in rows.slice(0, 3 - len(hits.examples)).to_pylist() if place else ():
                values = " - ".join(str(row[n]) for n in compared if n != id_column and row[n])
                hits.examples.append(values or "{file}, record {record}".format(**row))
        hits.rows.append(np.flatnonzero(np.concatenate(flags)))
    for part in manifest.reject_parts:
        batches = read_part(lake, manifest, part, ["raw", "detail"], is_reject=True)
        flags = [np.zeros(0, np.bool_), *(matching.reject_flags(b, source) for b in batches)]
        hits.rejects.append(np.flatnonzero(np.concatenate(flags)))
    return hits if hits.count or hits.reject_count else None


def _copies(lake: Lake, stored: Sequence[Stored], hits: dict[str, Hits]) -> Iterator[int]:
    """Yield the ids of the rows that were removed as copies of a row that matches."""
    matched = [own for own in stored if own.name in hits]
    for _, manifest, versions, _ in stored:
        if DUPLICATE_OF not in manifest.columns or not (
            id_ := domains().id_among(manifest.columns)
        ):
            continue
        # A key names another row once its file has been edited, so the two need a common version.
        beside = (
            m
            for m in matched
            if m.versions.start < versions.stop and versions.start < m.versions.stop
        )
        keys = {key for own in beside for key in hits[own.name].keys}
        records = pa.array({key[-1] for key in keys}, pa.int64())
        for part in manifest.parts if keys else ():
            for batch in read_part(lake, manifest, part, [id_, DUPLICATE_OF]):
                if pa.types.is_struct(batch[DUPLICATE_OF].type):
                    near = batch.filter(pc.is_in(batch[DUPLICATE_OF].field("record"), records))
                    rows = near.to_pylist()
                    yield from (r[id_] for r in rows if key_of(manifest, r[DUPLICATE_OF]) in keys)
