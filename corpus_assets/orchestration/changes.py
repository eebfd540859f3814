"""Tell quickly whether anything has changed that the lake's sensor would have to report."""

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.config.loading import read_config_text
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.programs import program_version
from corpus_assets.lake import paths
from corpus_assets.lake.lake import Lake
from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.freshness import UP_TO_DATE
from corpus_assets.orchestration.keys import asset_key, code_version
from corpus_assets.pipeline.plan.readability import compared_files


def state_of(config: Config, inputs: Inputs, lake: Lake, instance: dg.DagsterInstance) -> object:
    """Describe corpus.toml, the inputs, the lake and Dagster's history. No manifest is read."""
    found: list[object] = [read_config_text(config.path), lake.holds_path.exists()]
    notes = (inputs.cache.folder / topic for topic in ("seen", "held", "listings"))
    for folder in (lake.root / "_manifests", lake.root / "_failures", *notes):
        found.append(paths.versions_below(folder))
    for source in config.sources.values():
        listing = inputs.list(source) if source.has_files else None
        found.append(listing and [*listing.with_waiting])
        found.append(listing and [(name, inputs.stat(name)) for name in sorted(listing.names)])
        found.append(sorted(lake.stored_names(source.name)))
    for table in config.assets.values():
        key, program = asset_key(table), table.method.program
        latest = instance.fetch_materializations(key, limit=1).records
        found += [
            code_version(config, inputs, table),
            [side_files.checksum(inputs, file) for file in compared_files(table)],
            program and program_version(inputs, program),
            [record.storage_id for record in latest],
            undocumented.last_run_id(instance, key),
            undocumented.latest_result(instance, dg.AssetCheckKey(key, UP_TO_DATE))[0],
        ]
    return found
