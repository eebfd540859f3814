"""Find the assets, partitions and tasks that one build covers."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.status import LakeStatus, status_of
from corpus_assets.pipeline.plan.tasks import Task, plan_tasks, select_assets, select_partitions
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table


@dataclass(frozen=True)
class Scope:
    """A scope holds what a build was asked for. No targets or no partitions means all."""

    config: Config
    inputs: Inputs
    lake: Lake
    targets: Sequence[str] = ()  # sources, or SOURCE.TABLE
    partitions: Sequence[str] = ()
    force: bool = False
    only: Set[Address] | None = None  # If this is set, no other partition is built.

    @cached_property
    def assets(self) -> list[Table]:
        return select_assets(self.config, self.targets)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(table.source for table in self.assets))

    def status(self, within: Graph | None = None) -> LakeStatus:
        """Compare the lake as it is now with corpus.toml."""
        return status_of(self.config, self.inputs, self.lake, self.sources, within)

    def named(self, status: LakeStatus) -> set[Address]:
        """Return the partitions that were asked for, without their upstream."""
        return select_partitions(status.graph, self.assets, self.partitions)

    def tasks(self, status: LakeStatus) -> list[Task]:
        """Plan what is due, in the order of stages."""
        if self.only is not None:
            found = status.partitions.items()
            status = status._replace(partitions={at: own for at, own in found if at in self.only})
        return plan_tasks(status, self.named(status), self.force)
