"""Make the records that Dagster's public calls take, and whose classes it does not export.

They are read from the form in which Dagster stores them, which it keeps readable across releases.
"""

import json
from typing import Any

import dagster as dg

OUR_LOCATION = "corpus_assets.definitions"  # as `corpus ui` and workspace.yaml name it


def job_origin(job: str, location: str = OUR_LOCATION) -> Any:
    """Say in which code location a job is found. The UI re-executes only runs that have this."""
    place = {"__class__": "RegisteredRepositoryLocationOrigin", "location_name": location}
    repository = {
        "__class__": "ExternalRepositoryOrigin",
        "repository_location_origin": place,
        "repository_name": "__repository__",
    }
    return _read("ExternalPipelineOrigin", external_repository_origin=repository, pipeline_name=job)


def check_target(materialization: dg.EventLogRecord | None) -> Any:
    """Say which materialization a check has judged. Without this, its result counts as outdated."""
    return materialization and _read(
        "AssetCheckEvaluationTargetMaterializationData",
        storage_id=materialization.storage_id,
        run_id=materialization.run_id,
        timestamp=materialization.timestamp,
    )


def _read(name: str, **fields: object) -> Any:
    return dg.deserialize_value(json.dumps({"__class__": name, **fields}))
