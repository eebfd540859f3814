"""Give Dagster the assets of CORPUS_CONFIG, or of corpus.toml in the current folder."""

import logging
import os

from corpus_assets.config import load_config
from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.home import UI_URL
from corpus_assets.orchestration.project import build_definitions
from corpus_assets.orchestration.reloading import reload_once_mended

if UI_URL in os.environ:  # Each run would echo all its events to the terminal of `corpus ui`.
    logging.disable(logging.DEBUG)

try:
    defs = build_definitions(load_config())
except CorpusError:
    reload_once_mended()
    raise
