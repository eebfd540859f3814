"""Define the Dagster resources. Each only configures a plain object."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog, Pace
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration.reporting import LogObserver
from corpus_assets.orchestration.run_locks import run_lock
from corpus_assets.pipeline.build.builder import Builder
from corpus_assets.pipeline.build.cluster import Cluster, Idling
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.util.workers import Workers, available_cores


@dataclass(frozen=True)
class Launch:
    """A launch holds what `corpus build` gives its runs."""

    jobs: int | None = None
    observer: Observer | None = None  # without one, progress goes to the run's log
    idling: Idling = nullcontext
    pace: Pace | None = None


def resources_for(config: Config, launch: Launch) -> dict[str, dg.ResourceDefinition]:
    """Define the resources that the assets need, by their keys."""

    @dg.resource
    def corpus_inputs() -> Inputs:
        """Finds, fetches, fingerprints and unpacks the input files."""
        return Inputs.of(config)

    @dg.resource
    def corpus_lake() -> Lake:
        """Holds the tables and their manifests."""
        return Lake.of(config)

    @dg.resource(required_resource_keys={"corpus_lake"})
    def corpus_catalog(context: dg.InitResourceContext) -> Catalog:
        """Keeps the DuckDB views in step with the manifests."""
        return Catalog(config, context.resources.corpus_lake, launch.pace)

    @dg.resource(
        required_resource_keys={"corpus_inputs", "corpus_lake", "corpus_catalog"},
        config_schema={
            "jobs": dg.Field(
                dg.Noneable(int),
                launch.jobs,
                description="Threads for a partition. Default: all cores.",
            )
        },
    )
    def corpus_compute(context: dg.InitResourceContext) -> Iterator[Builder | Cluster]:
        """Builds partitions: with this machine's threads, or on the Dask cluster."""
        assert context.log
        told, threads = launch.observer or LogObserver(context.log), context.resource_config["jobs"]
        if config.settings.compute.dask:
            with Cluster(config, threads, told, launch.idling) as cluster:
                yield cluster
        else:
            with Workers(threads or available_cores()) as workers:
                inputs, catalog = context.resources.corpus_inputs, context.resources.corpus_catalog
                yield Builder(inputs, catalog.lake, catalog, workers, told)

    return {
        "corpus_inputs": corpus_inputs,
        "corpus_lake": corpus_lake,
        "corpus_catalog": corpus_catalog,
        "corpus_compute": corpus_compute,
        "corpus_claim": _corpus_claim,
    }


@dg.resource
def _corpus_claim(context: dg.InitResourceContext) -> Iterator[None]:
    """Lets the run be marked as failed if its process is killed."""
    if context.instance is None or context.instance.is_ephemeral or context.run is None:
        yield
        return
    with run_lock(Path(context.instance.root_directory), context.run.run_id):
        yield
