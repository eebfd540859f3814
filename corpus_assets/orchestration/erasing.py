"""Erase Dagster's history of the project once records are forgotten, as its previews quote rows.

The lake's sensor and `corpus build` then restore the materializations from the manifests.
"""

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.freshness import UP_TO_DATE
from corpus_assets.orchestration.home import note_erased
from corpus_assets.orchestration.keys import BUILD_JOB, asset_key

_PAGE = 500


def erase_history(config: Config, instance: dg.DagsterInstance) -> None:
    """Delete the runs and events of the project's assets, and the free pages that held them."""
    lake = Lake.of(config)
    versions = filter(None, map(lake.versions.get, lake.versions.numbers()))
    names = {*config.assets, *(name for version in versions for name in version.partitions)}
    sources = {name.partition(".")[0] for name in names}
    assets = {*map(asset_key, config.assets.values())}
    # Only in a shared instance may the tables of an unknown source be those of another project.
    is_shared = not undocumented.home_of(instance).resolve().is_relative_to(config.folder.resolve())
    known = (key for key in instance.get_asset_keys() if key.path[0] in sources or not is_shared)
    assets.update(key for key in known if ".".join(key.path) in names or _was_ours(instance, key))
    run_ids = {run_id for asset in assets for run_id in _runs_of(instance, asset)}
    own_jobs = (BUILD_JOB, undocumented.FOUND_IN_LAKE_JOB, *(f"build_{name}" for name in sources))
    for run in instance.get_runs():
        is_ours = run.job_name.partition("__")[0] in own_jobs or run.run_id in run_ids
        if run.is_finished and (is_ours or not assets.isdisjoint(run.asset_selection or ())):
            undocumented.delete_logs(instance, run.run_id)
            instance.delete_run(run.run_id)
    instance.wipe_assets(list(assets))
    undocumented.erase_events(instance, assets)
    note_erased(config)


def _was_ours(instance: dg.DagsterInstance, asset: dg.AssetKey) -> bool:
    """Tell whether an asset was one of our tables, which corpus.toml may no longer declare."""
    if (event := instance.get_latest_materialization_event(asset)) and event.asset_materialization:
        return "built_at" in event.asset_materialization.metadata
    # A table that has only ever failed has no materialization, but its check quotes the failure.
    return undocumented.latest_result(instance, dg.AssetCheckKey(asset, UP_TO_DATE))[0] > 0


def _runs_of(instance: dg.DagsterInstance, asset: dg.AssetKey) -> set[str]:
    found, cursor, has_more = set[str](), None, True
    while has_more:
        records, cursor, has_more = instance.fetch_materializations(asset, _PAGE, cursor)
        found.update(record.run_id for record in records)
    return found
