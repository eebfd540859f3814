"""Give Dagster the assets of CORPUS_CONFIG, or of corpus.toml in the current folder."""

import logging
import os

from corpus_assets.config import load_config
from corpus_assets.orchestration.home import UI_URL
from corpus_assets.orchestration.project import build_definitions

if UI_URL in os.environ:  # or each run would echo all its events to the terminal of `corpus ui`
    logging.disable(logging.DEBUG)

defs = build_definitions(load_config())
