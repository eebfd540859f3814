"""Note in the lake which requests to forget it has carried out, and what is left of one."""

from collections.abc import Sequence

from pydantic import BaseModel

from corpus_assets.config import Config
from corpus_assets.config.forgotten import FORGOTTEN, Request, read_requests
from corpus_assets.errors import DataError
from corpus_assets.lake import paths
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import FORMAT_VERSION, Manifest
from corpus_assets.lake.manifest_files import read_versioned
from corpus_assets.lake.matching import Matching

_FILE = "_forgotten.json"


class Forgetting(BaseModel):
    """Hold how far the lake has come with forgetting. It holds nothing of the records."""

    format_version: int = FORMAT_VERSION
    done: list[str] = []  # the keys of requests
    # These are set while the requests with these keys are committed, so that a kill loses nothing.
    begun: list[str] = []
    manifests: dict[str, Manifest] = {}  # that are to be written, by path from the lake's root


def read_forgetting(lake: Lake) -> Forgetting:
    return read_versioned(lake.root / _FILE, Forgetting.model_validate) or Forgetting()


def write_forgetting(lake: Lake, state: Forgetting) -> None:
    """Replace the lake's note. Hold its `committing` lock."""
    paths.replace(lake.root / _FILE, state.model_dump_json(indent=1).encode())


def pending_requests(config: Config, lake: Lake) -> Sequence[Request]:
    """List the requests beside corpus.toml that this lake has not carried out."""
    requests = read_requests(config)
    done = read_forgetting(lake).done if requests else []
    return [request for request in requests if request.key not in done]


def refuse_pending(config: Config, lake: Lake) -> None:
    """Raise a DataError if the lake may still hold records that are to be forgotten."""
    state = read_forgetting(lake)
    if state.begun or any(request.key not in state.done for request in read_requests(config)):
        raise DataError(
            f"The lake may still hold records that {FORGOTTEN} lists. Run `corpus build`, which "
            "removes them."
        )


def what_stays_out(config: Config, lake: Lake) -> Matching:
    """Return what finds the records that no build may take in, or raise if some are unknown."""
    requests = read_requests(config)
    if lacking := set(read_forgetting(lake).done).difference(own.key for own in requests):
        raise DataError(
            f"{config.folder / FORGOTTEN} lacks {len(lacking):,} of the requests that this lake "
            "has carried out, so their records would come back. Restore the file. To withdraw "
            f"those requests, delete {lake.root / _FILE}."
        )
    return Matching(requests)
