"""Telling a Dagster instance about partitions that were built without it.

That is a build under another DAGSTER_HOME, or any build before the instance's database was deleted.
"""

from collections.abc import Iterator

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.orchestration.reporting import asset_key, metadata_of
from corpus_assets.storage.lake import Lake

_SENSOR_SECONDS = 30


def unreported(config: Config, instance: dg.DagsterInstance) -> Iterator[dg.AssetMaterialization]:
    lake = Lake(config.lake)
    for source in config.sources.values():
        for name in source.asset_names:
            key = asset_key(source.name, name)
            known = instance.get_materialized_partitions(key)
            if not source.is_partitioned(name) and instance.get_latest_materialization_event(key):
                continue
            for manifest in lake.manifests(source.name, name):
                if manifest.address.partition.key not in known:
                    yield dg.AssetMaterialization(
                        key,
                        description="Found in the lake.",
                        partition=manifest.address.partition.key or None,
                        metadata=metadata_of(manifest),
                    )


def catch_up(config: Config, instance: dg.DagsterInstance) -> None:
    for event in unreported(config, instance):
        instance.report_runless_asset_event(event)


def lake_sensor(config: Config) -> dg.SensorDefinition:
    @dg.sensor(
        minimum_interval_seconds=_SENSOR_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def corpus_lake_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Reports partitions that the lake holds and this instance has not seen built."""
        return dg.SensorResult(asset_events=list(unreported(config, context.instance)))

    return corpus_lake_sensor
