"""Assemble the Dagster definitions of one corpus.toml."""

import os

import dagster as dg

from corpus_assets.config import Config, load_config
from corpus_assets.orchestration.assets import assets_of
from corpus_assets.orchestration.build_job import build_job
from corpus_assets.orchestration.jobs import source_jobs
from corpus_assets.orchestration.lake_sensor import lake_sensor
from corpus_assets.orchestration.partitions import graph_without_network
from corpus_assets.orchestration.resources import resources_for
from corpus_assets.orchestration.schedules import backfill_sensor, source_schedule


def corpus_definitions(config: str | os.PathLike[str] | None = None) -> dg.Definitions:
    """Return the definitions of a corpus.toml, to merge with `dagster.Definitions.merge`.

    The definitions name no executor, so that the other project can name its own.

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
    graph, build = graph_without_network(config), build_job(config)
    scheduled = [source for source in config.sources.values() if source.settings.schedule]
    return dg.Definitions(
        assets=assets_of(graph),
        jobs=[build, *(job for source in config.sources.values() for job in source_jobs(source))],
        schedules=[source_schedule(source, build) for source in scheduled],
        sensors=[lake_sensor(graph), *([backfill_sensor(config, build)] if scheduled else [])],
        resources=resources_for(config),
    )
