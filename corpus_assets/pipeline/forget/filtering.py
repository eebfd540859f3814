"""Write a partition again without some of its rows. Only the parts that change are written."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.lake.drafts import DraftLake
from corpus_assets.lake.manifest import CheckRecord, Manifest, Part, Tallies, added_up
from corpus_assets.lake.parts import write_part
from corpus_assets.lake.records import Places
from corpus_assets.spec.columns import PROVENANCE, Column, columns_of
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array, as_arrow, numbers_of

_UNQUOTED = "It quoted rows, which were dropped when records were forgotten."
# By a part's place: a column of row numbers, and which of the rows that it counts are gone.
Renumbering = Mapping[int, tuple[str, Array]]


def without_rows(
    lake: DraftLake,
    manifest: Manifest,
    table: Table | None,
    rows: Places,
    rejects: Sequence[Array] = (),
    renumbering: Renumbering | None = None,
) -> Manifest:
    """Return a partition without some rows and rejects, which then count as filtered.

    It keeps its digest, so that the version's later tables are still known to be made from it.
    """
    charts = [c for c in (table.display.charts if table else ()) if c.name in manifest.tallies]
    tallies, reasons = list[Tallies](), Counter[str]()

    def note_rows(gone: pa.Table) -> None:
        tallies.append({c.name: {bar: -n for bar, n in c.tally(gone).items()} for c in charts})

    def note_rejects(gone: pa.Table) -> None:
        reasons.update(gone["reason"].to_pylist())

    like, parts = table.stored_columns if table else PROVENANCE, list(manifest.row_parts)
    for place, gone in enumerate(rows):
        change = (renumbering or {}).get(place)
        if manifest.unstored_parts:
            parts[place] = _counted_without(parts[place], gone)
        elif len(gone) or (change and len(change[1]) and parts[place].rows):
            parts[place] = _rewritten(lake, manifest, parts[place], like, gone, note_rows, change)
    reject_parts = list(manifest.reject_parts)
    for place, gone in ((place, gone) for place, gone in enumerate(rejects) if len(gone)):
        part = reject_parts[place]
        reject_parts[place] = _rewritten(lake, manifest, part, PROVENANCE, gone, note_rejects)
    removed, counts = sum(map(len, rows)), manifest.counts
    changes = {
        "rows": counts.rows - removed,
        "rejected": dict(Counter(counts.rejected) - reasons),
        "filtered": counts.filtered + removed + reasons.total(),
    }
    totals = added_up([manifest.tallies, *tallies])
    return manifest.model_copy(
        update={
            "unstored_parts" if manifest.unstored_parts else "parts": parts,
            "reject_parts": [part for part in reject_parts if part.rows],
            "counts": counts.model_copy(update=changes),
            "tallies": {c: {b: n for b, n in own.items() if n > 0} for c, own in totals.items()},
            **without_quotes(manifest),
            "forgotten": manifest.forgotten or "some",
        }
    )


def emptied(lake: DraftLake, manifest: Manifest) -> Manifest:
    """Return a partition without any rows, for one that cannot say which records it holds."""
    rows = [np.arange(part.rows) for part in manifest.row_parts]
    rejects = [np.arange(part.rows) for part in manifest.reject_parts]
    changes = {"tallies": {}, "forgotten": "all"}
    return without_rows(lake, manifest, None, rows, rejects).model_copy(update=changes)


def without_quotes(manifest: Manifest) -> dict[str, object]:
    """Give a manifest's warnings and checks without their texts, which may quote any row."""
    checks = {
        name: CheckRecord(fingerprint=own.fingerprint, problem=own.problem and _UNQUOTED)
        for name, own in manifest.checks.items()
    }
    return {"checks": checks, "warnings": []}


def _counted_without(part: Part, gone: Array) -> Part:
    groups = np.searchsorted(np.cumsum(part.row_groups), gone, "right")
    sizes = np.array(part.row_groups, np.int64) - np.bincount(
        groups, minlength=len(part.row_groups)
    )
    return part.model_copy(update={"row_groups": [size for size in sizes.tolist() if size]})


def _rewritten(
    lake: DraftLake,
    manifest: Manifest,
    part: Part,
    like: Sequence[Column],
    gone: Array,
    note_gone: Callable[[pa.Table], None],
    renumbering: tuple[str, Array] | None = None,
) -> Part:
    is_reject, folders = part in manifest.reject_parts, lake.own_folders(manifest.address)
    path = cast(Path, folders.rejects if is_reject else folders.rows) / "rewritten"
    try:
        file = lake.part_file(manifest, part, is_reject).open()
        parquet = pq.ParquetFile(file)
    except FileNotFoundError:  # A missing file holds nothing, and stays missing.
        return _counted_without(part, gone)

    def groups() -> Iterator[pa.Table]:
        first = 0
        for number in range(parquet.num_row_groups):
            rows = parquet.read_row_group(number, use_threads=False)
            is_gone, first = np.isin(np.arange(first, first + len(rows)), gone), first + len(rows)
            if is_gone.any():
                note_gone(rows.filter(as_arrow(is_gone)))
            rows = rows.filter(as_arrow(~is_gone))
            yield _renumbered(rows, *renumbering) if renumbering and len(rows) else rows

    with file:
        schema = parquet.schema_arrow
        pairs = zip(columns_of(schema, like), schema.types, strict=True)
        columns = [replace(column, type=kind, is_label=False) for column, kind in pairs]
        has_own_types = bool(manifest.arrow_schema) and not is_reject
        new = write_part(path, columns, {"split": part.split}, groups(), (), has_own_types).part
    name = f"{part.split}-{new.checksum[:16]}-{part.number:05d}.parquet"
    path.replace(path.with_name(name))
    # The size in memory decides a loader's order, so it changes no more than the rows do.
    memory_bytes = part.memory_bytes * new.rows // max(part.rows, 1)
    return new.model_copy(update={"name": name, "memory_bytes": memory_bytes})


def _renumbered(rows: pa.Table, name: str, gone: Array) -> pa.Table:
    """Lower each row number by how many of the rows before it are gone."""
    values = rows[name].combine_chunks()
    numbers = numbers_of(values.flatten() if pa.types.is_list(values.type) else values)
    lowered = as_arrow((numbers - np.searchsorted(gone, numbers)).astype(numbers.dtype))
    if pa.types.is_list(values.type):
        ends = numbers_of(values.offsets)
        lowered = pa.ListArray.from_arrays(as_arrow(ends - ends[0]), lowered, values.type)
    return rows.set_column(rows.column_names.index(name), rows.schema.field(name), lowered)
