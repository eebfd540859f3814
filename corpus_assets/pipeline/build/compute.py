"""Say where partitions are built, on this machine or on Dask, and how many at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.build.cluster import Cluster
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.util.processes import worker_processes
from corpus_assets.util.workers import Workers, available_cores, available_memory

_BYTES_PER_PARTITION = 3 << 29  # 1.5 times the most memory that a partition was seen to need
_LEAST_ON_A_CLUSTER = 8  # partitions at once, since more workers may join


@dataclass(frozen=True)
class Compute:
    """Compute hands out builders, which report to one observer and can be interrupted together."""

    inputs: Inputs
    catalog: Catalog
    observer: Observer
    jobs: int | None = None
    interrupted: Event = field(default_factory=Event)

    @property
    def config(self) -> Config:
        return self.catalog.config

    @property
    def is_local(self) -> bool:
        return not self.config.settings.compute.dask

    @property
    def threads(self) -> int:
        """Count the threads that all partitions on this machine share."""
        return self.jobs or available_cores()

    def most_at_once(self) -> int:
        """Work out how many partitions may be at work at once. It asks the cluster, if any."""
        given = self.config.settings.compute.max_runs
        if self.is_local:
            return min(given or max(available_memory() // _BYTES_PER_PARTITION, 1), self.threads)
        with Cluster(self.config, self.jobs, self.observer, self.interrupted) as cluster:
            return given or max(cluster.threads, _LEAST_ON_A_CLUSTER)

    @contextmanager
    def builder(self, threads: int | None = None) -> Iterator[Builder | Cluster]:
        """Open a builder for one partition, which on this machine has some or all threads."""
        if self.is_local:
            workers = Workers(threads or self.threads, self.interrupted)
            with worker_processes(self.threads), workers:
                yield Builder(self.inputs, self.catalog.lake, self.catalog, workers, self.observer)
        else:
            with Cluster(self.config, self.jobs, self.observer, self.interrupted) as cluster:
                yield cluster
