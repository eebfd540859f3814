"""Define the Dagster resources. Their defaults come from corpus.toml, and none shapes any row."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self

import dagster as dg
from pydantic import Field

from corpus_assets.config import Config, is_url
from corpus_assets.config.operations import Compute as ComputeSettings
from corpus_assets.config.operations import Fetch
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog, Pace
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.run_locks import run_lock
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.pipeline.forget.committing import carry_out

RESOURCE_KEYS = {f"corpus_{name}" for name in ("inputs", "lake", "catalog", "compute", "claim")}


class InputsResource(dg.ConfigurableResource[Any]):
    """Say how input files are downloaded, and where they are kept."""

    cache: str = Field(description="The folder for downloads.")
    connections_per_host: int = Field(description="Downloads at once from one server.")
    timeout_seconds: float = Field(description="How long a server may be silent.")
    retries: int = Field(description="Tries in a row that get no further.")


class LakeResource(dg.ConfigurableResource[Any]):
    """Say where the tables and their manifests are."""

    location: str = Field(description="A folder, or s3://BUCKET/PREFIX.")


class CatalogResource(dg.ConfigurableResource[Any]):
    """Say how closely catalog.duckdb follows the manifests."""

    may_lag: bool = Field(
        default=True,
        description="Let it lack the newest partitions until `corpus_build` ends, which is faster.",
    )


class ComputeResource(dg.ConfigurableResource[Any]):
    """Say where partitions are built, and how many at once."""

    jobs: int | None = Field(
        default=None, description="Threads in all, or on Dask for a task. Default: all cores."
    )
    dask: str | None = Field(default=None, description="A Dask scheduler, as tcp://HOST:8786.")
    max_runs: int | None = Field(
        default=None, description="Partitions that `corpus_build` has at work at once."
    )


class ClaimResource(dg.ConfigurableResource[Any]):
    """Hold a lock while the run lasts, so that it can be marked as failed if it is killed."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        instance, run = context.instance, context.run
        assert instance is not None
        with run_lock(undocumented.home_of(instance), run.run_id) if run else nullcontext():
            yield self


def resources_for(config: Config) -> dict[str, dg.ConfigurableResource[Any]]:
    """Define the resources by their keys, with the settings of a corpus.toml."""
    settings = config.settings
    return {
        "corpus_inputs": InputsResource(cache=str(config.cache), **settings.fetch.model_dump()),
        "corpus_lake": LakeResource(location=str(config.lake)),
        "corpus_catalog": CatalogResource(),
        "corpus_compute": ComputeResource(**settings.compute.model_dump()),
        "corpus_claim": ClaimResource(),
    }


def compute_for(
    config: Config, resources: Any, observer: Observer, is_long: bool = False
) -> Compute:
    """Apply a run's resources to a config, and return what builds partitions with them."""
    inputs, location = resources.corpus_inputs, resources.corpus_lake.location
    given = resources.corpus_compute
    if given.jobs is not None and given.jobs < 1:
        raise dg.Failure(f"corpus_compute: `jobs` has to be 1 or more, not {given.jobs}.")
    sections = {
        "fetch": Fetch(**inputs.model_dump(exclude={"cache"})),
        "compute": ComputeSettings(**given.model_dump(exclude={"jobs"}, exclude_none=True)),
    }
    places = (
        location if is_url(location) else config.folder / location,
        config.folder / inputs.cache,
    )
    if places != (config.lake, config.cache) or any(
        section.model_dump() != getattr(config.settings, name).model_dump()
        for name, section in sections.items()
    ):
        settings = config.settings.model_copy(update=sections)
        config = replace(config, lake=places[0], cache=places[1], settings=settings)
    carry_out(config)  # forgotten.jsonl may have come from another machine.
    pace = Pace() if is_long and resources.corpus_catalog.may_lag else None
    catalog = Catalog(config, Lake.of(config), pace)
    return Compute(Inputs.of(config), catalog, observer, given.jobs)
