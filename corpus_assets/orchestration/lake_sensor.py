"""Define the sensor that keeps the UI in step with the lake, the input files and corpus.toml."""

import json

import dagster as dg

from corpus_assets.config import load_config
from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.lake_sync import EVERYTHING, fail_killed_runs, sync_with_lake
from corpus_assets.orchestration.reloading import ask_for_reload, fingerprint, needs_reload
from corpus_assets.orchestration.undocumented import location_of
from corpus_assets.pipeline.plan.graph import Graph

_SECONDS_BETWEEN_TICKS, _SECONDS_OF_REPORTING = 15, 15


def lake_sensor(loaded: Graph) -> dg.SensorDefinition:
    """Define the sensor, for the definitions that were made of this graph."""
    as_loaded = fingerprint(loaded)

    @dg.sensor(
        minimum_interval_seconds=_SECONDS_BETWEEN_TICKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def corpus_lake_sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Shows what is stale, failed or gone, reports builds elsewhere, and fails killed runs."""
        fail_killed_runs(context.instance)
        synced, location = json.loads(context.cursor or "{}"), location_of(context)
        try:
            config = load_config(loaded.config.path)
            has_changed = sync_with_lake(
                config, context.instance, synced, _SECONDS_OF_REPORTING, location
            )
        except CorpusError as error:
            raise dg.Failure(str(error)) from None
        if is_outdated := has_changed and needs_reload(config, as_loaded):
            synced.pop(EVERYTHING, None)  # so that the next tick asks again, if need be
        context.update_cursor(json.dumps(synced))
        if is_outdated:
            ask_for_reload()
        return dg.SkipReason("Dagster has been compared with the lake.")

    return corpus_lake_sensor
