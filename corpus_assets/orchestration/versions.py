"""Give Dagster the code and data versions by which it marks a partition as unsynced."""

from collections.abc import Mapping

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.hashing import digest_of

DATA_VERSION, CODE_VERSION = "dagster/data_version", "dagster/code_version"


def code_version(config: Config, inputs: Inputs, table: Table) -> str:
    """Name a table's version, with a hash of its settings, its query and its user's functions."""
    if table.name == RAW:
        return str(table.version)
    settings = config.source(table.source).settings
    functions = [side_files.checksum(inputs, file) for file in table.side_files if file.is_code]
    holdout = [list(settings.holdout.items()), settings.holdout_by] if table.reads_files else None
    return f"{table.version}-{digest_of([table.settings, functions, holdout])[:12]}"


def tags_of(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    """Return the tags of a materialization, which hold its versions."""
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}


def upstream_tags(latest: Mapping[dg.AssetKey, dg.EventLogRecord | None]) -> dict[str, str]:
    """Write the tags that record these materializations as the inputs of another."""
    tags = {}
    for key, record in latest.items():
        name = key.to_user_string()
        tags[f"dagster/input_data_version/{name}"] = tags_of(record).get(DATA_VERSION, "NULL")
        tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
    return tags
