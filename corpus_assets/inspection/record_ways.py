"""Follow records through the tables: which hold them, and why any dropped them."""

from collections.abc import Iterator
from typing import Any

from corpus_assets.domains import domains
from corpus_assets.errors import CorpusError
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.matching import Matching
from corpus_assets.lake.records import Records, Search
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.forget.finding import read_part
from corpus_assets.spec.tables import Table

_SHOWN = ("file", "record", "reason", "value", "limit", "duplicate_of")
_ONLY_OF_REMOVALS = _SHOWN[2:]
_UNPACKED = (("too_long_dropped", "too_long"), ("_without_tokens", "no_tokens"))
_MOST_PLACES = 20  # of one record in one part


def ids_matching(served: Served, matching: Matching) -> list[int]:
    """List the ids of the records that match, in the order in which the tables hold them."""
    records, found = Records(served), dict[int, None]()
    # Every other table takes its rows from one of these.
    firsts = (t for t in served.config.tables.values() if t.reads_files or t.origin.is_custom)
    for manifest in (m for table in firsts for m in served.manifests(table.id).values()):
        id_column = domains().id_among(manifest.columns)
        columns = matching.columns(manifest.source, manifest.columns)
        for part in manifest.parts if id_column and columns else ():
            for batch in records.batches(manifest, part, [*{*columns, str(id_column)}]):
                own = batch[id_column].to_numpy(zero_copy_only=False)
                found |= dict.fromkeys(map(int, own[matching.flags(batch, manifest.source)]))
    return list(found)


def way_of(served: Served, record_id: int) -> tuple[list[dict[str, Any]], list[str]]:
    """Describe each place that holds a record, and say which tables could not be searched."""
    search, found, notes = Search(served, [record_id]), list[dict[str, Any]](), []
    for table in served.config.tables.values():
        try:
            found += _places_in(search, table)
        except CorpusError as error:
            notes.append(f"{table.id} was not searched: {error}")
    return found, notes


def _places_in(search: Search, table: Table) -> Iterator[dict[str, Any]]:
    tables = search.served.config.tables.values()
    is_removals = any(d.lists_removals and d.id == table.id for t in tables for d in t.dependencies)
    for key, manifest in search.served.manifests(table.id).items():
        if not search.can_search(table, manifest.columns):
            continue
        shown = [
            n
            for n in _SHOWN
            if n in manifest.columns and (is_removals or n not in _ONLY_OF_REMOVALS)
        ]
        found = search.places(table.id, key)
        if search.numbered_table(table) == table and not any(map(len, found)):
            yield from _left_unpacked(search, table, manifest)
        for part, places in zip(manifest.row_parts, found, strict=True):
            common = {"table": table.id, "partition": key.key, "split": part.split}
            if len(places) and shown and len(places) <= _MOST_PLACES:
                for batch in search.batches(manifest, part, shown, places):
                    yield from (common | {"rows": 1} | row for row in batch.to_pylist())
            elif len(places):
                yield common | {"rows": len(places)}


def _left_unpacked(search: Search, table: Table, manifest: Manifest) -> Iterator[dict[str, Any]]:
    """Say why a partition of tokens lacks a record, if the table that it packs has the record."""
    key, lake = manifest.address.partition, search.served.lake
    upstream, place = search.packed_into(table, key), ["file", "record"]
    # Beside its rejects, the partition has only the numbers of the records that it left out.
    counted = [name for name, count in manifest.counts.other.items() if count]
    causes = [why for end, why in _UNPACKED if any(name.endswith(end) for name in counted)]
    others = " or ".join(causes + ["packed_with_forgotten"] * bool(manifest.counts.filtered))
    found = search.places(upstream.address.table_id, key)
    for part, places in zip(upstream.row_parts, found, strict=True):
        batches = search.batches(upstream, part, place, places) if len(places) else ()
        for row in (row for batch in batches for row in batch.to_pylist()):
            rejects = (
                reject
                for own in manifest.reject_parts
                for batch in read_part(lake, manifest, own, [*place, "reason"], is_reject=True)
                for reject in batch.to_pylist()
            )
            why = next((r["reason"] for r in rejects if r.items() >= row.items()), others)
            common = {"table": table.id, "partition": key.key, "split": part.split}
            yield common | {"rows": 0} | row | {"reason": why}
