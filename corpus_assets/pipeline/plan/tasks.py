"""Plan the tasks that would make some partitions fresh."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from corpus_assets.config import Config, Source
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE, Partition
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import LakeStatus
from corpus_assets.spec.methods import Dependency
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import unknown


@dataclass(frozen=True)
class Task:
    """A task materializes some assets of one source for one partition, upstream first."""

    source: Source
    partition: Partition
    assets: tuple[Table, ...]
    forced: frozenset[str]
    stage: int
    only_checked: frozenset[str]  # the assets whose rows are current, and whose checks are due

    @property
    def built(self) -> list[Table]:
        """List the assets that it has to build, and not only to check."""
        return [table for table in self.assets if table.name not in self.only_checked]

    @property
    def reads_files(self) -> bool:
        """Tell whether it needs the partition's input files."""
        return any(table.name == RAW or table.reads_files for table in self.built)

    @property
    def addresses(self) -> list[Address]:
        return [table.address(self.partition.id) for table in self.assets]

    def input_bytes(self, inputs: Inputs) -> int:
        """Measure the partition's share of the input files, by which tasks are compared."""
        size = sum(map(inputs.size, self.partition.files))
        return size // self.partition.cut.shards if self.partition.cut else size


def plan_tasks(status: LakeStatus, named: set[Address], force: bool) -> list[Task]:
    """Plan what is due of the named partitions and their upstream. Only the named are forced."""
    graph, config = status.graph, status.graph.config
    needed = graph.with_upstream(named)
    stages, places = stages_of(config), {name: place for place, name in enumerate(config.sources)}
    due, forced = defaultdict(list), named if force else set()
    for address, found in status.partitions.items():
        if address in forced or (address in needed and found.state != Freshness.FRESH):
            table = config.assets[address.table_id]
            group = stages[table.id], places[table.source], table.partitioned_by or ""
            due[*group, address.partition.key].append(address)
    tasks = []
    for (stage, *_, key), addresses in sorted(due.items()):
        assets = tuple(config.assets[address.table_id] for address in addresses)
        names = frozenset(address.table for address in addresses if address in forced)
        partition = graph.listing(assets[0]).partitions.get(key, WHOLE)
        current = frozenset(a.table for a in addresses if status.partitions[a].has_current_rows)
        tasks.append(
            Task(config.source(assets[0].source), partition, assets, names, stage, current - names)
        )
    return tasks


def stages_of(config: Config) -> dict[str, int]:
    """Number the assets so that each needs only earlier stages, or its own partition."""
    stages: dict[str, int] = {}

    def shares_a_task(table: Table, other: Dependency) -> bool:
        is_alike = table.partitioned_by and config.assets[other.id].partitioned_by
        return bool(is_alike) and other.partitions == "same" and other.source == table.source

    for table in config.assets.values():
        after = (stages[d.id] + (not shares_a_task(table, d)) for d in table.dependencies)
        stages[table.id] = max(after, default=0)
    return stages


def select_assets(config: Config, targets: Sequence[str]) -> list[Table]:
    """Find the assets that SOURCE and SOURCE.TABLE name. No target means all."""
    selected: list[Table] = []
    for target in targets or config.sources:
        name, _, asset = target.replace("/", ".").partition(".")
        valid = config.source(name).assets
        if asset and asset not in valid:
            raise ConfigError(f"{name}: {unknown('table', asset, valid)}")
        selected += [valid[asset]] if asset else valid.values()
    return selected


def select_partitions(graph: Graph, assets: Sequence[Table], wanted: Sequence[str]) -> set[Address]:
    """Find the partitions that are wanted by their key, month or shard. None wanted means all."""
    listings = {
        table.partitioned_by or table.source: graph.listing(table) for table in assets
    }.values()
    ids = (partition.id for listing in listings for partition in listing.with_waiting.values())
    valid = dict.fromkeys(name for key in ids for name in (key.key, *key.parts))
    for key in wanted:
        if key not in valid:
            raise ConfigError(unknown("partition", key, valid))
    chosen = set[Address]()
    for table in assets:
        listing = graph.listing(table)
        ids = (partition.id for partition in listing.partitions.values())
        own = [key for key in ids if not wanted or not {key.key, *key.parts}.isdisjoint(wanted)]
        if table.partitioned_by:
            chosen.update(map(table.address, own))
        elif own or not (wanted or listing.source.has_files):
            chosen.add(table.address(WHOLE.id))
    return chosen
