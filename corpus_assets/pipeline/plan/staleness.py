"""Decide from the manifests alone which partitions are fresh."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache

from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Partition
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Hold, Manifest, Recipe
from corpus_assets.pipeline.plan.check_records import CheckStates, check_failure
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.losses import deleted_held_files
from corpus_assets.pipeline.plan.reasons import FORGOTTEN_ROWS, input_changes, recipe_changes
from corpus_assets.pipeline.plan.recipes import is_outdated, recipe_for
from corpus_assets.pipeline.plan.upgrades import effective_recipe
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed


class Freshness(StrEnum):
    """A partition is in one of these states, which `corpus status` counts."""

    FRESH = "fresh"
    STALE = "stale"
    MISSING = "missing"
    FAILED = "failed"


@dataclass(frozen=True)
class PartitionStatus:
    """Hold the state of one partition, and why it is in that state."""

    state: Freshness
    manifest: Manifest | None  # what is published, whatever the state
    failure: str | None = None
    reasons: Sequence[str] = ()  # why it is stale
    has_current_rows: bool = False  # If so, at most its checks have to run.
    warnings: Sequence[str] = ()  # from `drop_rate`, and from users' checks that do not block
    is_outdated: bool = False  # made by an earlier reader, from files that are not at hand


def partition_statuses(
    inputs: Inputs, lake: Lake, graph: Graph, tables: Iterable[Table]
) -> dict[Address, PartitionStatus]:
    """Judge the partitions of these tables and of their upstream, upstream first.

    What follows an unfresh partition is stale, until a build shows otherwise.
    """
    found = dict[Address, PartitionStatus]()
    inputs = replace(inputs, remembered={})  # Hash each side file once, not per partition.
    manifests = {m.address: m for source in graph.listings for m in lake.manifests(source)}
    blocked = dict[Address, list[str]]()
    for hold in lake.holds() if lake.at is None and not lake.shows_held else ():
        # A commit that was killed may have left replaced partitions published.
        manifests = {address: m for address, m in manifests.items() if not hold.keeps(m)}
        blocked |= dict.fromkeys(hold.awaited, _blocking_reasons(inputs, lake, graph, hold))
    failures, stored = cache(lake.failures), cache(lake.stored_names)
    for table in graph.config.with_upstream(tables):
        for partition in graph.partitions(table):
            address = table.address(partition.id)
            manifest, failure = manifests.get(address), failures(table.source)(address)
            if failure is not None:
                found[address] = PartitionStatus(Freshness.FAILED, manifest, failure)
            elif manifest and all(map(stored(table.source).issuperset, lake.file_names(manifest))):
                recipe = effective_recipe(inputs, lake, table, manifest)
                reasons = _reasons(inputs, graph, partition, manifest, recipe, found)
                reasons += blocked.get(address, [])
                judged = _judged(manifest, reasons, CheckStates.of(inputs, table, manifest))
                is_older = not reasons and recipe.code_version < table.version
                found[address] = replace(judged, is_outdated=is_older)
            else:
                found[address] = PartitionStatus(Freshness.MISSING, manifest)
    return found


def _blocking_reasons(inputs: Inputs, lake: Lake, graph: Graph, hold: Hold) -> list[str]:
    """Say why a hold's successors cannot take its place, so that a build reports it."""
    listing = graph.listings.get(hold.manifests[0].source)
    is_first = (
        listing and listing.source.has_files and listing.source.first_table.id == hold.table_id
    )
    deleted = deleted_held_files(inputs, lake, listing) if listing and is_first else []
    return [f"it replaces a partition with the deleted {listed(deleted)}"] if deleted else []


def _judged(manifest: Manifest, reasons: list[str], checks: CheckStates) -> PartitionStatus:
    if reasons:
        return PartitionStatus(Freshness.STALE, manifest, reasons=reasons)
    reasons = [f"its check `{check.name}` has not run on it yet" for check in checks.pending]
    state = Freshness.FAILED if checks.failure else Freshness.STALE if reasons else Freshness.FRESH
    warnings = [check_failure(c.name, problem) for c, problem in checks.problems if not c.blocking]
    drop_rate = manifest.checks.get("drop_rate")
    warnings += [drop_rate.problem] if drop_rate and drop_rate.problem else []
    return PartitionStatus(state, manifest, checks.failure, reasons, True, warnings)


def _reasons(
    inputs: Inputs,
    graph: Graph,
    partition: Partition,
    manifest: Manifest,
    old: Recipe,
    found: Mapping[Address, PartitionStatus],
) -> list[str]:
    table = graph.config.assets[manifest.address.table_id]
    if table.name == RAW:
        return input_changes(inputs, graph.listing(table), partition, manifest)
    if manifest.forgotten:
        return [FORGOTTEN_ROWS]
    upstream = {other: found[other] for other in graph.upstream_of(manifest.address)}
    unready = {a: s for a, s in upstream.items() if not s.has_current_rows or s.failure}
    read = [] if unready else [status.manifest for status in upstream.values() if status.manifest]
    new = recipe_for(inputs, graph.config.source(table.source), table, partition, read)
    if not unready and (old == new or is_outdated(inputs, table, old, new, read)):
        return []
    reasons = recipe_changes(table, old, new)
    for address, status in unready.items():
        is_about_files = address.table == RAW and status.reasons
        reasons += status.reasons if is_about_files else [f"{address.table_id} is {status.state}"]
    for other in () if unready else table.dependencies:
        if old.upstream.get(name := other.alias or other.table) != new.upstream[name]:
            reasons.append(
                "its input files changed"
                if other.table == RAW
                else f"the rows of {other.id} changed"
            )
    return list(dict.fromkeys(reasons)) or ["it reads other tables than it did"]
