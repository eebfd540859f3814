"""Build some of what is due in a scratch folder, to compare it with the lake."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.inputs.copies import with_copies
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.drafts import DraftLake
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.build.drafting import draft_partition
from corpus_assets.pipeline.plan.status import LakeStatus, status_of
from corpus_assets.pipeline.plan.tasks import select_partitions
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.workers import Workers, available_cores


class Preview(NamedTuple):
    """A preview is the lake with some partitions as a build would make them."""

    served: Served
    table_id: str  # the last table on the way to the one that was asked for
    partitions: list[PartitionId]
    tables_left_out: list[str]
    partitions_left_out: list[str]


@contextmanager
def previewing(config: Config, table: Table, wanted: Sequence[str]) -> Iterator[Preview]:
    """Draft a table's first stale partition, or the wanted ones, as far as they can go alone."""
    inputs, lake = Inputs.of(config), Lake.of(config)
    status = status_of(config, inputs, lake, [table.source])
    needed = status.graph.with_upstream(select_partitions(status.graph, [table], ()))
    due = [at for at, own in status.partitions.items() if at in needed and not own.has_current_rows]
    stale = list(dict.fromkeys(at.partition for at in due if at.partition.parts))
    chosen = [key for key in stale if {key.key, *key.parts} & {*wanted}] if wanted else stale[:1]
    select_partitions(status.graph, config.with_upstream([table]), wanted)  # refuses a wrong key
    drafted = _within_reach(status, due, chosen)
    _refuse_moved_records(status, inputs, lake, drafted)
    on_the_way = [own.id for own in config.with_upstream([table], only_rows=True)]
    reached = [name for name in on_the_way if any(at.table_id == name for at in drafted)]
    reached = [name for name in reached if config.assets[name].name != RAW]
    if due and not reached and (chosen or not stale):
        waiting = next((at for at in due if not at.partition.parts), due[-1])
        raise DataError(
            f"{table.id} cannot be previewed, since {waiting.table_id} is made from all partitions "
            "of another table. Build it, and then use `corpus diff` without --preview."
        )
    last = reached[-1] if reached else table.id
    needed = status.graph.with_upstream(at for at in drafted if at.table_id == last)
    drafted = [address for address in drafted if address in needed]
    with TemporaryDirectory() as scratch, Workers(available_cores()) as workers:
        drafts = DraftLake.over(lake, Path(scratch))
        for address in drafted:
            try:
                draft_partition(inputs, drafts, status.graph, address, workers)
            except DataError as error:
                raise DataError(f"{address} would fail: {error}") from None
        done = {address.table_id for address in drafted}
        yield Preview(
            Served(config, drafts),
            last,
            [address.partition for address in drafted if address.table_id == last],
            list(
                dict.fromkeys(a.table_id for a in due if a.table_id not in done and a.table != RAW)
            ),
            [key.key for key in stale if key not in chosen],
        )


def _refuse_moved_records(
    status: LakeStatus, inputs: Inputs, lake: Lake, drafted: list[Address]
) -> None:
    """Refuse if records change their partition, since they would look added or removed."""
    for address in (own for own in drafted if own.table == RAW):
        partitions = status.graph.listings[address.source].partitions
        own, listed = partitions[address.partition.key], partitions.values()
        raws = lake.manifests(address.source, RAW)
        read = {m.address: {f.name for f in m.inputs} for m in raws}
        staying = set[str]().union(*read.values()) & {name for p in listed for name in p.files}
        differing = {*own.files} if own.cut else {*own.files} ^ read.get(address, set())
        unread = {*own.files}.difference(*read.values())
        gone = [f for m in raws if m.address != address for f in m.inputs if inputs.is_gone(f.name)]
        if moved := differing & staying or {f.name for f in with_copies(inputs, gone, unread)}:
            raise DataError(
                f"{min(moved)} is {'cut anew' if own.cut else 'in another partition now'}, so a "
                "new partition holds other records than an old one. Build it, and then use "
                "`corpus diff` without --preview."
            )


def _within_reach(
    status: LakeStatus, due: list[Address], chosen: list[PartitionId]
) -> list[Address]:
    """List the due partitions that need no other due one than those with the chosen keys."""
    found, unbuilt = list[Address](), set(due)
    for address in due:
        read = status.graph.upstream_of(address)
        # An unpartitioned table is drafted only if all that it reads is fresh.
        is_whole = not address.partition.parts and unbuilt.union(found).isdisjoint(read)
        if (address.partition in chosen or is_whole) and unbuilt.isdisjoint(read):
            found.append(address)
            unbuilt.remove(address)
    return found
