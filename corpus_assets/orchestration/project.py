"""Assemble the Dagster definitions of one corpus.toml."""

import os

import dagster as dg

from corpus_assets.config import Config, load_config
from corpus_assets.orchestration.assets import assets_of
from corpus_assets.orchestration.automation import backfill_sensor, source_jobs, source_schedule
from corpus_assets.orchestration.history import lake_sensor
from corpus_assets.orchestration.partitions import graph_without_network
from corpus_assets.orchestration.resources import Launch, resources_for


def corpus_definitions(config: str | os.PathLike[str] | None = None) -> dg.Definitions:
    """Return the definitions of a corpus.toml, to merge with `dagster.Definitions.merge`.

    They name no executor, so that the other project can.

    Without a path, CORPUS_CONFIG is used, and then corpus.toml in the current folder.
    """
    return _definitions(load_config(config))


def build_definitions(config: Config) -> dg.Definitions:
    """Return the definitions of a project that stands alone, with the in-process executor."""
    # A step uses all cores by itself, and a process for each would add seconds to every one.
    return dg.Definitions.merge(
        _definitions(config), dg.Definitions(executor=dg.in_process_executor)
    )


def _definitions(config: Config) -> dg.Definitions:
    graph = graph_without_network(config)
    jobs = {name: source_jobs(source) for name, source in config.sources.items()}
    scheduled = [source for source in config.sources.values() if source.settings.schedule]
    all_jobs = [job for of_source in jobs.values() for job in of_source]
    return dg.Definitions(
        assets=assets_of(graph, config.assets.values(), is_final=False),
        jobs=all_jobs,
        schedules=[source_schedule(config, source, jobs[source.name][0]) for source in scheduled],
        sensors=[
            lake_sensor(config, graph),
            *([backfill_sensor(config, all_jobs)] if scheduled else []),
        ],
        resources=resources_for(config, Launch()),
    )
