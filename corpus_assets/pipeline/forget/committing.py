"""Carry out the requests to forget, in steps that a later call finishes after a kill.

1. The requests are written to forgotten.jsonl. From then on, loaders refuse the lake.
2. The new files are written beside the old ones, and the new manifests to `_forgotten.json`.
3. Those manifests replace the old ones, and every file that no manifest lists is deleted.
4. The published tables that read files get new digests, so that the later tables are built again.
"""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from corpus_assets.config import Config
from corpus_assets.config.forgotten import Request, read_requests, write_requests
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.unpacking import possible_inputs
from corpus_assets.lake import paths
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import publish, replace_manifests, sweep_all
from corpus_assets.lake.expiry import delete_unlisted
from corpus_assets.lake.forgetting import (
    Forgetting,
    pending_requests,
    read_forgetting,
    write_forgetting,
)
from corpus_assets.lake.kept import KEPT
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.staging import discard_idle, staged_sources
from corpus_assets.pipeline.build.versioning import record_version
from corpus_assets.pipeline.forget.finding import Found, find
from corpus_assets.pipeline.forget.replacing import replacements
from corpus_assets.spec.tables import RAW, REJECTS
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.workers import Workers, available_cores

PRESENT = ""  # stands beside the names of pins


@dataclass
class Receipt:
    """A receipt counts the rows that were removed, and names the files that they came from."""

    removed: dict[str, Counter[str]] = field(default_factory=dict)  # by pin, then by table
    emptied: dict[str, set[str]] = field(default_factory=dict)  # tables, by pin
    tables: set[str] = field(default_factory=set)  # all that changed in any version
    inputs: set[str] = field(default_factory=set)


def carry_out(config: Config, new: Request | None = None) -> Receipt:
    """Remove the records of a new request, and of any that this lake has not carried out."""
    lake, receipt = Lake.of(config), Receipt()
    if not (new or pending_requests(config, lake) or read_forgetting(lake).begun):
        return receipt
    catalog = Catalog(config, lake)
    with lake.committing(), Workers(available_cores()) as workers:
        _commit(catalog)
        if new:
            write_requests(config, [*read_requests(config), new])
        if pending := pending_requests(config, lake):
            receipt = _prepare(catalog, pending, workers)
            _commit(catalog)
    return receipt


def _prepare(catalog: Catalog, pending: Sequence[Request], workers: Workers) -> Receipt:
    config, lake = catalog.config, catalog.lake
    found, manifests = find(lake, pending, workers), dict[str, Manifest]()
    if ids := sorted(found.ids.difference(*(request.ids for request in pending))):
        last = pending[-1].model_copy(update={"ids": [*pending[-1].ids, *ids]})
        write_requests(
            config, [last if own is pending[-1] else own for own in read_requests(config)]
        )
    if found.hits:
        record_version(config, Inputs.of(config), lake)
        shutil.rmtree(scratch := lake.local / "_staging" / "forget", ignore_errors=True)
        manifests = replacements(config, lake, found, scratch, workers)
        names = {name for manifest in manifests.values() for name in lake.sizes(manifest)}
        paths.move([(scratch / n, lake.root / KEPT / n) for n in names if (scratch / n).exists()])
    begun = [request.key for request in pending]
    write_forgetting(
        lake, Forgetting(done=read_forgetting(lake).done, begun=begun, manifests=manifests)
    )
    return _receipt(lake, found, manifests)


def _commit(catalog: Catalog) -> None:
    lake = catalog.lake
    if not (state := read_forgetting(lake)).begun:
        return
    replace_manifests(catalog, state.manifests)
    write_forgetting(lake, state.model_copy(update={"manifests": {}}))
    for old in (m for m in lake.manifests() if m.forgotten and RAW in m.recipe.upstream):
        digest = digest_of([old.digest, [part.checksum for part in old.parts]])
        new = old.model_copy(update={"digest": digest, "forgotten": None})
        publish(catalog, new, lake.folders(old.address))
    sweep_all(catalog)
    delete_unlisted(lake, lake.kept())
    # A failure may quote any record. Only one that marks a published file as damaged has to stay.
    parts = {part.name.encode() for m in lake.manifests() for part in m.parts + m.reject_parts}
    for name in paths.names_below(lake.root / "_failures"):
        text = paths.path_named(name).read_bytes()
        if not any(part in text for part in parts):
            paths.delete([name])
    discard_idle(lake, staged_sources(lake), ())
    for folder in ("_staging/forget", "_mirror"):
        shutil.rmtree(lake.local / folder, ignore_errors=True)
    write_forgetting(lake, Forgetting(done=[*state.done, *state.begun]))


def _receipt(lake: Lake, found: Found, manifests: dict[str, Manifest]) -> Receipt:
    receipt, pins = Receipt(), lake.versions.pins()
    for name, old, versions, is_published in found.stored:
        if new := manifests.get(name):
            table = old.address.table_id
            receipt.tables.add(table)
            receipt.inputs.update(_inputs_of(old, found, name))
            for holder in [PRESENT] * is_published + [p for p, n in pins.items() if n in versions]:
                removed = receipt.removed.setdefault(holder, Counter())
                # A table that is made again, as by packing, may come out with more rows.
                removed[table] += max(old.counts.rows - new.counts.rows, 0)
                removed[f"{old.source}.{REJECTS}"] += max(
                    old.counts.rejects - new.counts.rejects, 0
                )
                if new.forgotten == "all":
                    receipt.emptied.setdefault(holder, set()).add(table)
    return receipt


def _inputs_of(manifest: Manifest, found: Found, name: str) -> list[str]:
    """Name the input files that a partition's matches may be from. A member names its archive."""
    if RAW not in manifest.recipe.upstream or not (hits := found.hits.get(name)):
        return []
    members = {str(key[3]) for key in hits.keys}
    if not manifest.files:  # The first releases did not list them.
        return sorted(members)
    possible = {name for member in members for name in possible_inputs(member)}
    holding = [name for name in manifest.files if name in possible]
    return manifest.files if hits.reject_count else holding or manifest.files
